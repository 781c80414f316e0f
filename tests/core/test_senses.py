"""`sense`: its result reaches `step` and the log, and replay needs no sensor."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import marcnet
from marcnet.core import senses
from tests.commands import wait_until

THERMOMETER = """
    def sense(self):
        with open("sensor") as device:
            return {"level": float(device.read()) + self.rng.random(), "raw": np.arange(self.round)}

    def step(self, state, inbox):
        return inbox.values.mean(axis=0) + inbox.sensed["level"] + self.rng.random()
"""


@pytest.mark.parametrize(
    ("command", "mode"), [("sim", "lockstep"), ("up", "lockstep"), ("up", "async")]
)
def test_a_run_replays_without_its_sensor(four, law, write, command, mode):
    sensor, settings = write("20", "sensor"), law(THERMOMETER) | {"run.mode": mode}
    settings |= {"run.rounds": 10, "events": [{"round": 4, "restart": 1}]}
    run = getattr(marcnet, command)(four, settings)
    sensed = run.sensed("1")
    assert list(sensed) == list(range(1, 11)) and sensed[3]["raw"].tolist() == [0, 1, 2]
    trace, levels = run.agent("0"), [each["level"] for each in run.sensed("0").values()]
    draws = trace.state[1:, 0] - trace.received[1:].mean(axis=1)[:, 0] - levels
    assert min(levels) > 20 and ((draws > 0) & (draws < 1)).all()
    sensor.unlink()
    replayed = marcnet.replay(run.folder)
    assert (replayed.steps, replayed.difference) == (40, None)
    if mode == "lockstep":
        write("20", "sensor")
        np.testing.assert_allclose(marcnet.sim(four, settings).states, run.states)


def test_a_fault_may_spoil_the_sensor_for_a_while(four, law, write):
    settings = law("def sense(self): return 1.0\ndef step(self, x, inbox): return inbox.sensed")
    law("def sense(self): return self.inner.sense() + 5", base="marcnet.Fault", name="fault.py")
    fault = {"kind": "fault.py:Law", "start": 2, "stop": 4}
    run = marcnet.sim(four, settings | {"agents.0.fault": fault, "run.rounds": 5})
    assert run.states[1:, 0, 0].tolist() == [1, 6, 6, 1, 1]


def test_a_class_with_a_sensor_is_never_batched(four, law):
    body = "batch_safe = True\ndef sense(self): return self.name\n"
    settings = law(f"{body}def step(self, x, inbox): return float(inbox.sensed)")
    assert marcnet.sim(four, settings).states[-1, :, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("command", ["sim", "up"])
@pytest.mark.parametrize(
    ("result", "message"),
    [("1 / 0", "ZeroDivisionError"), ("object()", "Law.sense returned what cannot be logged")],
)
def test_a_bad_sensor_ends_its_agent(four, law, command, result, message):
    body = f"def sense(self): return {result} if self.name == '2' else 0\n"
    settings = law(f"{body}def step(self, x, inbox): return x") | {"run.rounds": 3}
    ((name, fate),) = getattr(marcnet, command)(four, settings).outcome.fates.items()
    assert (name, fate.status) == ("2", "died") and message in fate.error


def test_replay_says_when_the_log_has_no_reading(four, law):
    run = marcnet.sim(four, law("def step(self, x, inbox): return x"))
    law("def sense(self): return 0\ndef step(self, x, inbox): return x")
    assert "had none in the run" in marcnet.replay(run.folder).difference.error


SLOW = """
    def sense(self):
        while self.name == "0" and self.round == 2 and not os.path.exists("go"):
            time.sleep(0.01)

    def step(self, state, inbox):
        if self.name == "1" and self.round == 40:
            open("far", "w").close()
        return state + 1
"""


def test_links_are_served_while_a_sensor_takes_its_time(four, law, start, workdir):
    settings = law(SLOW) | {"run.mode": "async", "run.rate": 100, "defaults.initial": 0}
    words = [word for pair in settings.items() for word in ("--set", "{}={}".format(*pair))]
    command = start("up", four, *words, "--set", "run.deadline=3", "--out", "run")
    wait_until((workdir / "far").exists)
    (workdir / "go").touch()
    assert command.wait().status == 0, command.stderr
    run = marcnet.load("run")
    assert run.agent("0").received[2, 0, 0] >= 39  # what came while it waited
    assert not [event for event in run.events if event["kind"] == "silent"]


def test_a_sensor_that_hangs_is_named(four, law):
    run = marcnet.up(four, law(SLOW) | {"run.deadline": 0.2, "run.rounds": 5})
    assert "Law.sense has not returned for 2 s" in run.outcome.fates["0"].error
    assert run.last_rounds.tolist() == [1, 5, 5, 5]


@given(
    arrays.arrays(
        arrays.floating_dtypes() | arrays.integer_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    st.text(),
)
def test_a_reading_comes_back_from_the_log_as_it_was(array, text):
    back = senses.decode(senses.encode({"array": array.T, "more": [text, None, np.int8(3)]}))
    np.testing.assert_array_equal(back["array"], array.T, strict=True)
    assert back["more"] == [text, None, 3]
