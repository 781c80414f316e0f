"""Topology files: what is refused and how, `--set`, and where plug-ins come from."""

import os

import numpy as np
import pytest

import marcnet
from marcnet.topology.experiment import Experiment
from tests.commands import FIG1

PAIR = "[run]\nrounds = 20\n[graph]\nedges = [[0, 1], [1, 0]]\n"
MIDPOINT = """
    import marcnet

    class Midpoint(marcnet.Behavior):
        gain: float = 0.5

        def step(self, state, inbox):
            middle = (inbox.values.min(axis=0) + inbox.values.max(axis=0)) / 2
            return state + self.gain * (middle - state)

    class Clash(Midpoint):
        rounds: int = 5

    class Wave(marcnet.Fault):
        period: float = 50
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PAIR + "[links]\nnoise = ,", ["not valid TOML", "line 6"]),
        (PAIR + "[defaults]\nbehavior = average", ["straight quotes"]),
        (PAIR + "[links]\nnoize = 1", ["links.noize", "'noise'"]),
        (PAIR + "[default]\nrate = 1", ["default", "'defaults'"]),
        (PAIR + '[defaults]\nbehaviour = "trust"', ["defaults.behaviour", "'behavior'"]),
        (PAIR + '[defaults]\nbehavior = "averge"', ["defaults.behavior", "'average'"]),
        (PAIR + '[defaults]\nbehavior = "random"', ['write fault = "random"']),
        (PAIR + '[defaults]\nbehavior = { kind = "w-msr", ff = 1 }', ["behavior.ff", "'f'"]),
        (PAIR + '[agents.7]\nfault = "random"', ["agents.7", "no agent '7'"]),
        (PAIR + "[links]\nloss = 20", ["links.loss", "<= 1"]),
        (PAIR + "[links]\nnoise = nan", ["links.noise"]),
        (PAIR + "[agents.0]\ninitial = [1, 2]\n[agents.1]\ninitial = 1", ["agents.1", "same size"]),
        (PAIR + '[defaults]\nbehavior = "absent.py:Law"', ["defaults.behavior", "absent.py"]),
        (PAIR + '[defaults]\nbehavior = "broken.py:Law"', ["broken.py", "line 2", "no_such"]),
        (PAIR + '[defaults]\nbehavior = "law.py:Midpint"', ["'Midpoint'"]),
        (PAIR + "[[events]]\nround = 3\ndown = [[0, 0]]", ["events[0].down", "no link"]),
        (PAIR.replace("rounds = 20", 'mode = "lock-step"'), ["run.mode", "'lockstep'"]),
        (PAIR.replace("20", "20\nduration = 1"), ["run", "not both"]),
        (PAIR + '[defaults]\nbehavior = { kind = "law.py:Midpoint", gain = inf }', ["finite"]),
        (PAIR + '[defaults]\nbehavior = "law.py:Clash"', ["'rounds'", "rename"]),
        (PAIR + '[defaults]\nfault = "law.py:Wave"', ["'period'", "rename"]),
        ("", ["graph", "needs one of"]),
    ],
)
def test_bad_input_names_the_file_the_key_and_the_fix(write, workdir, text, expected):
    write("\nimport no_such", "broken.py")
    write(MIDPOINT, "law.py")
    path = write(text)
    with pytest.raises(marcnet.InputError) as refusal:
        marcnet.sim(path)
    for part in [str(path), *expected]:
        assert part in str(refusal.value)
    assert not (workdir / "runs").exists()


@pytest.mark.parametrize("command", ["up", "sim", "sweep", "check"])
def test_bad_input_exits_2_with_one_line_before_anything_starts(cli, workdir, command):
    result = cli(command, FIG1, "--json", "--set", "links.los=0.1")
    assert (result.status, result.stdout) == (2, "")
    assert result.stderr == f"marcnet: {FIG1}: links.los: unknown key; did you mean 'loss'?\n"
    assert not (workdir / "runs").exists()


def test_a_file_saved_on_windows_is_the_same_topology(workdir):
    path = workdir / "fig1.toml"
    path.write_text(FIG1.read_text(), encoding="utf-8-sig", newline="\r\n")
    short = ["run.rounds=5"]
    assert np.array_equal(marcnet.sim(path, short).states, marcnet.sim(FIG1, short).states)


def test_set_takes_toml_values_and_bare_words_and_reaches_into_a_behavior():
    settings = ["run.duration=2", "defaults.behavior=w-msr", "defaults.behavior.f=2"]
    topology = Experiment(
        FIG1, [*settings, "agents.2.fault=none", "agents.5.initial=[1, 2]"]
    ).topology()
    role = topology.role(topology.graph.index["2"])
    assert (role.behavior.kind, role.behavior.parameters) == ("w-msr", {"f": 2})
    assert (role.faulty, role.rounds, topology.size) == (False, 400, 2)


def test_a_seed_that_is_left_out_is_drawn_and_recorded(write):
    path = write(PAIR)
    first, second = marcnet.sim(path), marcnet.sim(path)
    assert first.manifest.seed != second.manifest.seed
    assert np.array_equal(marcnet.sim(path, {"seed": first.manifest.seed}).states, first.states)


@pytest.mark.parametrize("name", ["laws/law.py:Midpoint", "law:Midpoint", "midpoint"])
def test_a_users_class_comes_from_a_file_a_module_or_an_entry_point(write, cli, name):
    write(MIDPOINT, "experiment/laws/law.py")
    packages = write(MIDPOINT, "packages/law.py").parent
    write("Name: law\nVersion: 1", "packages/law-1.dist-info/METADATA")
    write(
        "[marcnet.behaviors]\nmidpoint = law:Midpoint", "packages/law-1.dist-info/entry_points.txt"
    )
    path = write(
        f"""
        run = {{ mode = "lockstep", rounds = 1 }}
        graph.edges = [[0, 1]]
        defaults.behavior = {{ kind = "{name}", gain = 0.25 }}
        agents = {{ 0.initial = 8, 1.initial = 0 }}
        """,
        "experiment/pair.toml",
    )
    result = cli("up", path, "--json", env=os.environ | {"PYTHONPATH": str(packages)})
    assert result.json["agents"]["1"]["state"] == [2.0]


def test_every_example_is_printed_as_it_is(cli):
    assert cli("example", "fig1").stdout == FIG1.read_text()
    assert "did you mean 'fig1'" in cli("example", "fig2").stderr


def test_a_setting_outlasts_a_later_one_for_the_table_that_holds_it():
    topology = Experiment(FIG1, ["agents.0.fault.start=500", "agents.0.fault=walk"]).topology()
    (phase,) = topology.role(0).phases
    assert (phase.fault.kind, phase.window.start) == ("walk", 500)


def test_each_direction_of_an_undirected_link_may_have_its_own_override(write):
    overrides = [{"from": 0, "to": 1, "loss": 0.5}, {"from": 1, "to": 0, "loss": 0.1}]
    settings = {"graph.directed": False, "links.override": overrides}
    topology = Experiment(write(PAIR), settings).topology()
    assert [topology.effects[each].loss for each in topology.effect_of] == [0.1, 0.5]


def test_check_says_what_a_run_would_refuse(cli):
    result = cli("check", FIG1.with_name("fig1-ddpg.toml"))
    assert result.status == 0 and "marcnet train" in result.stderr
