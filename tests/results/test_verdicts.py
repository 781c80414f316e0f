"""Verdicts whose right value is known by hand."""

import csv
import os
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import marcnet
from marcnet.core.tail import Tail
from tests.commands import FIG1, booted, logged_round, wait_until

HOLD = "def step(self, state, inbox): return state"


def words(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def without_outcome(run):
    (run.folder / "outcome.json").unlink()
    return marcnet.load(run.folder).summary


def test_thinning_changes_no_rate(workdir):
    settings = {"run.mode": "lockstep", "case": "three-random"}
    sweep = marcnet.sweep(FIG1, 300, {"run.record_every": [1, 10, 100]}, settings)
    assert [round(100 * cell["agreed"]) for cell in sweep.cells] == [81, 81, 81]


def test_a_thinned_log_says_what_it_cannot_tell(four, cli):
    run = marcnet.sim(four, {"run.record_every": 100})
    assert (run.summary["agreed"], run.summary["settled_round"]) == (True, 1)
    summary = without_outcome(run)
    assert (summary["agreed"], summary["valid"], summary["settled_round"]) == (None, None, None)
    assert "cannot tell whether they agreed" in cli("summary", run.folder).stdout


def test_processes_keep_enough_of_a_thinned_run_to_judge_it(four):
    run = marcnet.up(four, {"run.record_every": 100})
    assert (run.summary["agreed"], run.summary["valid"]) == (True, True)
    assert run.summary["settled_round"] is None
    assert run.rounds.tolist() == [0, 100]


@pytest.mark.parametrize(
    ("final", "since", "agreed", "valid"),
    [
        ([0.5, 0.55], 90, True, True),
        ([0.5, 0.55], 91, False, False),
        ([1.0, 1.04], 10, True, True),
        ([1.0, 1.06], 10, True, False),
        ([0.5, 1e999], 10, False, False),
    ],
)
def test_a_run_of_100_rounds_that_began_at_0_and_1(four, law, final, since, agreed, valid):
    jump = f"return state if self.round < {since} else [{final}[int(self.name)]]"
    settings = law(f"def step(self, state, inbox): {jump}", "inf = np.inf")
    settings |= {"graph.generator.n": 2, "agents.0.initial": 0, "agents.1.initial": 1}
    summary = marcnet.sim(four, settings).summary
    assert (summary["agreed"], summary["valid"]) == (agreed, valid)


@pytest.mark.parametrize("command", ["sim", "up"])
@pytest.mark.parametrize("how", ["leave", "raise", "exit"])
def test_with_nobody_left_there_is_no_agreement(four, law, cli, command, how):
    action = {"leave": "pass", "raise": "raise ValueError", "exit": "sys.exit()"}[how]
    settings = law(f"""
        def step(self, state, inbox):
            if self.round == 50: {action}
            return [0.5]
    """)
    if how == "leave":
        settings["events"] = "[{round=50,leave=[0,1,2,3]}]"
    result = cli(command, four, *words(settings), "--out", "run")
    assert result.status == (how != "leave")
    assert "No agreement: no honest agent was left" in result.stdout
    assert without_outcome(marcnet.load("run"))["agreed"] is False


def test_agents_that_were_all_killed_have_not_agreed(four, law):
    kill = "if self.round == 50: time.sleep(0.3); os.kill(os.getpid(), 9)"
    run = marcnet.up(four, law(f"def step(self, state, inbox):\n {kill}\n return [0.5]"))
    for summary in (run.summary, without_outcome(run)):
        assert (summary["agreed"], summary["survivors"]) == (False, 0)
    assert [event["kind"] for event in run.events].count("died") == 4


def test_a_verdict_on_survivors_says_how_many_they_are(four, cli):
    result = cli("sim", four, "--set", "events=[{round=50,leave=[0]}]")
    assert "Agreed from round 1" in result.stdout and "3 of 4 honest agents" in result.stdout


def test_an_async_run_settles_in_the_same_round_without_its_outcome(workdir):
    run = marcnet.sim(FIG1, {"agents.5.rate": 40, "agents.6.rate": 40, "agents.7.rate": 90})
    assert run.summary["settled_round"] == without_outcome(run)["settled_round"] > 0


def test_an_agent_that_never_joins_widens_neither_the_range_nor_the_tolerance(four):
    settings = {"agents.3.initial": 100, "agents.0.fault": {"kind": "constant", "value": 50}}
    summary = marcnet.sim(four, settings | {"events": [{"round": 500, "join": [3]}]}).summary
    assert (summary["agreed"], summary["valid"], summary["tolerance"]) == (True, False, 0.1)


@pytest.mark.parametrize("goal", ["first", "last"])
def test_validity_is_judged_by_the_last_episodes_range(four, law, goal):
    settings = law(f"""
        def setup(self, state):

            return [5.0] if self.round == 0 else None

        def step(self, state, inbox):
            return [5.0] if "{goal}" == "first" else (state + inbox.values.sum(axis=0)) / 4
    """)
    summary = marcnet.sim(four, settings | {"run.episode": 50}).summary
    assert (summary["agreed"], summary["valid"]) == (True, goal == "last")


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, 0.1),
        ({"defaults.initial": {"low": 0, "high": 0.05}}, 0.005),
        ({"defaults.initial": {"low": -500, "high": 500, "size": 3}}, 100),
        ({f"agents.{i}.initial": 10.0 * i for i in range(4)}, 3),
        ({"agents.0": {"initial": 99, "fault": "constant"}}, 0.1),
        ({"run.space": "circle"}, 0.1),
        ({"run.tolerance": 7}, 7),
    ],
)
def test_the_default_tolerance_is_a_tenth_of_the_initial_range(four, settings, tolerance):
    summary = marcnet.sim(four, settings | {"links.loss": 1}).summary
    assert summary["tolerance"] == tolerance
    assert summary["agreed"] == summary["met_at_start"] == (tolerance == 7)


@pytest.mark.parametrize("command", ["sim", "sweep"])
def test_a_tolerance_that_the_initial_states_meet_is_called_out(four, cli, command):
    assert "within the tolerance already" in cli(command, four, "--set", "run.tolerance=2").stdout
    assert (
        "within the tolerance already"
        not in cli(command, four, "--set", "run.tolerance=1e-3").stdout
    )


def test_agents_that_were_told_to_stop_make_an_interrupted_run(four, start):
    command = start("up", four, "--set=run.rate=50", "--set=run.rounds=9999", "--json", "--out=run")
    agents = booted("run")
    wait_until(lambda: logged_round("run", 0) > 0)
    for agent in agents.values():
        os.kill(agent["pid"], signal.SIGTERM)
    assert (command.wait().status, command.json["interrupted"]) == (130, True)


def test_an_unfinished_sweep_says_so_in_every_form(four, cli):
    sweep = marcnet.sweep(four, 2600, {"links.loss": [0, 0.5]}, {"run.rounds": 3})
    assert sweep.complete and "unfinished" not in cli("summary", sweep.folder).stdout
    for part in sorted(sweep.folder.glob("parts/*"))[1:]:
        part.unlink()
    text, sweep = cli("summary", sweep.folder).stdout, marcnet.load(sweep.folder)
    assert "unfinished: it has 867 of its 5,200 trials" in text
    assert "867 of 2600" in text and "0 of 2600" in sweep.to_latex()
    assert not sweep.summary["complete"] and "planned_trials" in sweep.to_csv()


def test_a_sweep_whose_agents_exit_counts_them_and_fails(four, law, cli):
    settings = law("def step(self, state, inbox): sys.exit()")
    result = cli("sweep", four, "--trials=4", *words(settings))
    assert result.status == 1
    assert "In 4 of 4 trials an agent died" in result.stdout and "SystemExit" in result.stderr


METRICS = f"""
    {HOLD}
    def metrics(self):
        return {{"agreed": 0.75, "trials": 9, "loss": 0.1 if self.name == "0" else np.nan}}
"""


def test_a_metric_neither_takes_a_column_nor_hides_its_nans(four, law, cli):
    result = cli("sweep", four, "--trials=4", "--format=csv", *words(law(METRICS)))
    (row,) = csv.DictReader(result.stdout.splitlines())
    assert (row["agreed"], row["metrics.agreed"], row["trials"]) == ("0.0", "0.75", "4")
    assert (row["loss"], row["nan_share.loss"]) == ("nan", "0.75")


@pytest.mark.parametrize("command", ["sim", "up"])
def test_a_run_shows_its_nan_metrics_too(four, law, cli, command):
    assert "loss NaN in 75% of agents" in cli(command, four, *words(law(METRICS))).stdout


def test_an_agent_that_ends_early_is_scored_on_its_last_tenth_everywhere(four, law):
    settings = law("""
        def step(self, state, inbox):
            self.done = self.round == 50
            return state

        def metrics(self):
            return {"round": self.round}
    """) | {"run.record_every": 7}
    expected = {"round": np.mean(range(46, 51))}
    assert marcnet.sweep(four, 2, set=settings).cells[0]["metrics"] == expected
    for runtime in (marcnet.sim, marcnet.up):
        assert runtime(four, settings).summary["metrics"] == expected


@given(st.integers(1, 9000), st.booleans())
def test_the_tail_is_the_last_tenth(last, planned):
    tail = Tail(last if planned else None)
    for round in range(last + 1):
        tail.add(round, {"round": float(round)})
    exact = (last * 9 // 10 + 1 + last) / 2
    assert tail.means(last)["round"] == pytest.approx(
        exact, rel=0 if planned or last < 4500 else 1e-3
    )


def test_the_verdict_names_expired_values_and_fired_deadlines(four, law, cli):
    # Three agents hear 0, whose last value is of round 9: it is too old from step 61 to 100.
    assert "expired 120 time(s)" in cli("sim", four, "--set=events=[{round=10,leave=0}]").stdout
    dies = law("def step(self, state, inbox): return state / 1 if self.round < 5 else 1 / 0")
    result = cli("up", four, f"--set=agents.0.behavior={dies['defaults.behavior']}")
    assert "gave up waiting for a neighbor 3 time(s)" in result.stdout
