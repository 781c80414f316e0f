"""A user's class is treated the same by every command."""

import gzip
import logging
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import marcnet

HOLD = "def step(self, state, inbox): return state"
both = pytest.mark.parametrize("runtime", [marcnet.sim, marcnet.up], ids=["sim", "up"])


def one_trial(file, settings, **options):
    return marcnet.sweep(file, 1, set=settings, **options)


every = pytest.mark.parametrize("runtime", [marcnet.sim, marcnet.up, one_trial])

PUSH_SUM = """
    def setup(self, state):
        self.mass = np.r_[state, 1.0]

    def message(self, state):
        self.mass = self.mass / (len(self.receivers) + 1)
        return marcnet.Message(state, mass=self.mass)

    def step(self, state, inbox):
        self.mass = self.mass + inbox.fields["mass"].sum(axis=0)
        return self.mass[:-1] / self.mass[-1]
"""
IN_FIELDS = """
    def setup(self, state):
        self.estimate = state

    def message(self, state):
        return marcnet.Message(state, x=self.estimate, tag=7)

    def step(self, state, inbox):
        self.estimate = (self.estimate + inbox.fields["x"].sum(axis=0)) / (len(inbox) + 1)
        self.tags = inbox.fields["tag"]
        return self.estimate

    def results(self):
        return {"tags": getattr(self, "tags", 0)}
"""
DIARY = """
    def note(self, hook):
        with open(f"diary-{self.name}", "a") as file:
            file.write(f"{hook}{self.round} ")

    def setup(self, state): self.note("setup")
    def step(self, state, inbox): self.note("step"); return state
    def message(self, state): self.note("message"); return state
    def metrics(self): self.note("metrics"); return {}
    def results(self): self.note("results"); return {}
    def close(self): self.note("close")
"""


@both
def test_push_sum_keeps_its_mass(four, law, runtime):
    edges = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 0], [0, 2], [0, 3], [4, 1]]
    run = runtime(four, law(PUSH_SUM) | {"seed": 3, "run.rounds": 200, "graph.edges": edges})
    assert run.states[0].mean() == pytest.approx(0.57747, abs=5e-6)
    assert run.states[-1] == pytest.approx(run.states[0].mean())


@both
def test_an_event_triggers_first_message_is_sent(four, law, runtime):
    settings = law(f"""
        {HOLD}
        def setup(self, state): self.sent = False
        def message(self, state):
            message, self.sent = None if self.sent else state, True
            return message
    """)
    assert {link["received"] for link in runtime(four, settings).summary["links"]} == {1}


@every
def test_hooks_are_called_in_the_manuals_order_however_thin_the_log(four, law, runtime):
    events = [{"round": 2, "restart": 1}, {"round": 2, "leave": 2}]
    runtime(four, law(DIARY) | {"run.rounds": 2, "run.record_every": 5, "events": events})
    start, end = "setup0 message0 metrics0 step1 message1 metrics1 ", "results2 close2 "
    second = "step2 message2 metrics2 "
    assert Path("diary-0").read_text() == start + second + end
    assert Path("diary-1").read_text() == start + "close1 setup1 " + second + end
    assert Path("diary-2").read_text() == start + end


@pytest.mark.parametrize(
    "quiet",
    [{"events": [{"round": 3, "join": 0}]}, {"agents.0.fault": {"kind": "crash", "stop": 3}}],
)
def test_an_agent_that_begins_in_silence_loses_no_mass_to_it(four, law, quiet):
    body = PUSH_SUM + "\n    def metrics(self): return {'weight': self.mass[-1]}"
    run = marcnet.sim(four, law(body) | quiet | {"links.loss": 1})
    assert run.agent(0).metrics["weight"][3] == 1 / 4


@every
@pytest.mark.filterwarnings("ignore:in 1 of 1 trials")
@pytest.mark.parametrize("hook", ["setup", "step", "message", "metrics", "results"])
def test_close_is_called_once_whichever_hook_raises(four, law, runtime, hook):
    body = DIARY.replace(f'self.note("{hook}")', "1 / 0")
    assert runtime(four, law(body) | {"run.rounds": 2}).failed
    assert Path("diary-0").read_text().count("close") == 1


@both
def test_an_agent_whose_step_raised_takes_no_other(four, law, runtime):
    settings = law("""
        def step(self, state, inbox):
            if self.name == "2" and self.round == 7:
                time.sleep(0.1)
                raise ValueError
            return state
    """)
    agents = runtime(four, settings).summary["agents"]
    assert (agents["2"]["status"], agents["2"]["rounds"], agents["1"]["rounds"]) == ("died", 6, 100)


def test_one_member_that_raises_dies_alone(four, law):
    settings = law("""
        batch_safe = True
        def step(self, state, inbox):
            if self.round == 7 and np.any(self.name == "2"):
                raise ValueError
            return state
    """)
    agents = marcnet.sim(four, settings).summary["agents"]
    assert [agent["rounds"] for agent in agents.values()] == [100, 100, 6, 100]


def test_a_thousand_restarts(four, law):
    settings = law(f"{HOLD}\ndef setup(self, state): raise OSError('no sensor')")
    agent = marcnet.sim(four, settings | {"defaults.restarts": 1000}).summary["agents"]["0"]
    assert (agent["status"], agent["restarts"]) == ("died", 1000)
    assert agent["error"].endswith("no sensor\n")


@pytest.mark.parametrize(
    ("body", "round"),
    [
        ("def step(self, x, inbox): return x + 0.5 * (inbox.values.mean() - x)", 1),
        ("def step(self, x, inbox): return x * 0 + x.max() + 1 if self.round > 80 else x", 81),
        ("def step(self, x, inbox): return x * 0 + x.flat[0]", 1),
        ("def step(self, x, inbox): return x + 1 if self.round > 9 and x > 0 else x", 10),
        ("def step(self, x, inbox): return x + np.random.rand()", 1),
        ("def step(self, x, inbox): return x + len(self.receivers)", 1),
        (f"{HOLD}\ndef metrics(self): return {{'all': self.rng.random().sum()}}", 0),
        (f"{HOLD}\ndef message(self, x): return x - x.mean()", 0),
    ],
)
def test_a_false_batch_safe_is_refused_with_its_round(four, law, body, round):
    settings = law(f"batch_safe = True\n{body}")
    if round == 81:
        settings["agents.3.initial"] = 2
        settings["agents.3.behavior"] = settings["defaults.behavior"]
    refusal = pytest.raises(marcnet.InputError, match=f"batch_safe, but in round {round} .*cause")
    with refusal:
        marcnet.sweep(four, 20, set=settings)
    with pytest.raises(marcnet.InputError, match=f"in round {round} "):
        marcnet.sim(four, settings, "run")
    assert not list(Path("run").iterdir())


def test_a_large_sweep_is_checked_too(four, law):
    settings = law(
        "batch_safe = True\ndef step(self, x, inbox): return x * 0 + inbox.values.mean()"
    )
    with pytest.raises(marcnet.InputError, match="without its `axis`"):
        marcnet.sweep(four, 5000, set=settings)


@pytest.mark.parametrize(("mean", "could"), [("mean(axis=0)", True), ("mean()", False)])
def test_a_slow_sweep_says_whether_it_could_be_batched(four, law, mean, could):
    settings = law(f"def step(self, x, inbox): return (x + inbox.values.{mean}) / 2")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        marcnet.sweep(four, 250, set=settings)
    assert any("could be batched" in str(each.message) for each in caught) == could


@pytest.mark.parametrize(
    ("above", "draw"),
    [
        ("from numpy.random import rand", "rand()"),
        ("import random", "random.random()"),
        ("RNG = np.random.default_rng(1)", "RNG.random()"),
        ("import torch", "float(torch.rand(1))"),
    ],
)
def test_global_generators_are_seeded_apart(four, law, above, draw):
    settings = law(f"def step(self, state, inbox): return [{draw}]", above) | {"run.rounds": 3}
    first, again = (marcnet.up(four, settings).states[-1, :, 0].tolist() for _ in range(2))
    assert len(set(first)) == 4 and first == again
    one, two = (marcnet.sweep(four, 4, set=settings, workers=n).trials()["spread"] for n in (1, 2))
    assert len(set(one)) == 4 and one.tolist() == two.tolist()


def test_a_simulation_leaves_the_callers_generator_as_it_was(four, law):
    np.random.seed(5)
    marcnet.sim(four, law("def step(self, state, inbox): return [np.random.rand()]"))
    assert np.random.rand() == np.random.RandomState(5).rand()


@pytest.mark.parametrize("ending", ["pass", "raise ValueError"])
def test_files_that_were_never_flushed_are_whole(four, law, ending):
    above = "import gzip\nSHARED = open('shared', 'a')\nSHARED.write('head ')"
    body = f"""
        def setup(self, state):
            self.plain, self.packed = open(self.name, "w"), gzip.open(f"{{self.name}}.gz", "wt")

        def step(self, state, inbox):
            for file in (self.plain, self.packed, SHARED):
                file.write("x")
            if self.round == 100: {ending}
            return state
    """
    marcnet.up(four, law(body, above))
    assert Path("3").read_text() == gzip.decompress(Path("3.gz").read_bytes()).decode() == "x" * 100
    assert Path("shared").read_text().count("x") == 400


def test_agents_log_at_the_callers_level(four, law, capfd, caplog):
    caplog.set_level(logging.INFO)
    say = "logging.getLogger('mine').info('said'); logging.getLogger('mine').debug('unsaid')"
    marcnet.up(four, law(f"{HOLD}\ndef setup(self, state): {say}", "import logging"))
    assert re.findall(r"\w*said", capfd.readouterr().err) == ["said"] * 4


def test_a_native_call_is_not_cut_short_and_its_agent_not_given_up(four, law):
    settings = law(
        """
        def step(self, state, inbox):
            return [ctypes.CDLL(None).usleep(900_000) if self.name == "0" else 0]
        """,
        "import ctypes",
    )
    run = marcnet.up(four, settings | {"run.rounds": 2, "run.deadline": 0.6})
    assert run.states[1:, 0, 0].tolist() == [0, 0]  # an interrupted call returns -1
    assert run.summary["deadlines_fired"] == 0


@both
@pytest.mark.parametrize(
    "fault",
    [{"kind": "constant", "value": 1000}, "random", "drift", "two-faced", "echo", "corrupt"],
)
def test_a_fault_lies_in_a_field_as_it_does_in_the_value(four, law, runtime, fault):
    settings = {"agents.0.fault": fault, "run.rounds": 60}
    plain = marcnet.sim(four, settings).states[:, 1:]
    run = runtime(four, settings | law("    bookkeeping = ('tag',)\n" + IN_FIELDS))
    if fault == "corrupt":  # it draws an error for each field
        assert run.states[-1, 1:].min() > 3
    else:
        assert run.states[:, 1:] == pytest.approx(plain)
    assert run.results(1)["tags"].tolist() == [7, 7, 7]
    assert marcnet.replay(run).difference is None


@pytest.mark.parametrize("extended", [False, True])
def test_link_noise_reaches_fields_on_request_but_never_bookkeeping(four, law, extended):
    settings = {"links": {"noise": 0.1, "noise_on_fields": extended}}
    run = marcnet.sim(four, settings | law("    bookkeeping = ('tag',)\n" + IN_FIELDS))
    assert (run.summary["spread"] > 1e-3) == extended
    assert run.results(1)["tags"].tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("body", "settings", "fix"),
    [
        ("async def step(self, state, inbox): return state", {}, "without `async`"),
        (f"{HOLD}\ndef message(self, state): yield state", {}, "not yield it"),
        (f"gain: float\n{HOLD}", {}, "gain: Law has no default for it; set it"),
        (f"gain = 0.5\n{HOLD}", {"defaults.behavior.gain": 0.2}, "write `gain: float = …`"),
        (f"history = []\n{HOLD}", {}, "make `self.history` in `setup`"),
        (f"_seen: dict = {{}}\n{HOLD}", {}, "make `self._seen` in `setup`"),
        (f"total = np.zeros(3)\n{HOLD}", {}, "make `self.total` in `setup`"),
        (f"bookkeeping = 'tag'\n{HOLD}", {}, "is a tuple"),
        (f"{HOLD}\ndef validate(self): raise ValueError('gain is odd')", {}, "gain is odd"),
        (f"{HOLD}\ndef state_size(self): sys.exit()", {}, "SystemExit"),
    ],
)
def test_a_mistake_in_a_class_is_refused_before_the_run(four, law, body, settings, fix):
    with pytest.raises(marcnet.InputError, match=re.escape(fix)):
        marcnet.sim(four, law(body) | settings)
    assert not Path("runs").exists()


def test_typed_attributes_are_each_agents_own(four, law):
    settings = law("""
        mass: np.ndarray
        seen: list[list[int]] = [[]]
        total: np.ndarray = np.zeros(1)

        def setup(self, state):
            self.mass = state

        def step(self, state, inbox):
            self.seen[0].append(1)
            self.total += 1
            return self.total + len(self.seen[0])
    """)
    assert marcnet.sim(four, settings).states[-1].tolist() == [[200]] * 4


@every
@pytest.mark.filterwarnings("ignore:in 1 of 1 trials")
@pytest.mark.parametrize("value", ["'high'", "None", "[1, 2]"])
def test_a_metric_that_is_not_a_number_is_named(four, law, runtime, value):
    result = runtime(four, law(f"{HOLD}\ndef metrics(self): return {{'ok': 1, 'mood': {value}}}"))
    error = result.summary["error"] or result.summary["agents"]["0"]["error"]
    assert f"Law.metrics: 'mood' is {value}, not one number" in error


def test_a_breakpoint_under_up_points_to_sim(four, law):
    run = marcnet.up(four, law("def step(self, state, inbox): breakpoint()"))
    assert "use `marcnet sim`" in run.summary["agents"]["0"]["error"]
