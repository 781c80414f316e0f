"""`sim`, a sweep's trial, a reloaded folder, `up` and a naive judge give one verdict."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import marcnet
from tests.results import naive

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MORTAL = """
import numpy as np
from marcnet.behaviors.average import Average

class Mortal(Average):
    batch_safe = True
    doomed: list[str] = []
    at: int = 0

    def step(self, state, inbox):
        if self.round == self.at and np.isin(self.name, self.doomed).any():
            raise ValueError("doomed")
        return super().step(state, inbox)

    def metrics(self):
        return {"luck": self.rng.random()}
"""
KEYS = ("agreed", "valid", "settled_round", "spread", "survivors")
FAULTS = ["random", "two-faced", "crash", {"kind": "constant", "value": 3.0, "start": 9}]


@st.composite
def experiments(draw, modes=("lockstep", "async")):
    size, rounds = draw(st.integers(2, 6)), draw(st.integers(10, 50))
    agent, round = st.integers(0, size - 1), st.integers(0, rounds + 3)
    ring = [[i, (i + 1) % size] for i in range(size)]
    chords = draw(st.lists(st.lists(agent, min_size=2, max_size=2), max_size=8))
    mode = draw(st.sampled_from(modes))
    changes = st.sampled_from(["leave", "join", "restart"])
    experiment = {
        "seed": draw(st.integers(0, 99)),
        "run": {"mode": mode, "rounds": rounds, "expiry": 3},
        "graph": {"edges": ring + chords},
        "links": {
            "loss": draw(st.sampled_from([0, 0.3])),
            "noise": draw(st.sampled_from([0, 0.04])),
        },
        "defaults": {
            "initial": {"size": draw(st.integers(1, 2))},
            "restarts": draw(st.integers(0, 1)),
            "behavior": {
                "kind": "mortal.py:Mortal",
                "doomed": list(map(str, draw(st.lists(agent, max_size=size)))),
                "at": draw(round),
            },
        },
        "events": [
            {"round": at, change: who}
            for at, change, who in draw(st.lists(st.tuples(round, changes, agent), max_size=3))
        ],
    }
    if draw(st.integers(0, 3)) == 0:
        experiment["run"]["episode"] = draw(st.integers(7, 30))
    if draw(st.booleans()):
        experiment["agents.0.fault"] = draw(st.sampled_from(FAULTS))
    if mode == "async" and size > 4 and draw(st.booleans()) and not experiment["events"]:
        experiment["agents.1.rate"] = draw(st.sampled_from([37, 250]))
    return experiment


def verdict_of(run):
    return {key: run.summary[key] for key in KEYS}


def without_outcome(run):
    (run.folder / "outcome.json").unlink()
    return marcnet.load(run.folder)


def assert_tells_no_lie(told, truth):
    for key, value in told.items():
        assert value == pytest.approx(truth[key]) or (value is None and key in KEYS[:3]), key


@pytest.fixture
def file(write):
    write(MORTAL, "mortal.py")
    return write("")


def fresh():
    return Path(tempfile.mkdtemp(dir="."))


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(experiments(), st.integers(0, 2), st.sampled_from([2, 7, 100]))
def test_every_way_to_a_verdict_gives_the_same(file, experiment, trial, every):
    whole = marcnet.sim(file, experiment, fresh(), trial=trial)
    rates = dict.fromkeys(whole.names, 100) | {"1": experiment.get("agents.1.rate", 100)}
    truth = naive.verdict(whole, 100, rates)
    assert verdict_of(whole) == pytest.approx(truth)
    metrics = whole.summary["metrics"]
    reloaded = without_outcome(whole)
    assert verdict_of(reloaded) == pytest.approx(truth)
    assert reloaded.summary["metrics"] == pytest.approx(metrics)

    thinned = experiment | {"run.record_every": every}
    thin = marcnet.sim(file, thinned, fresh(), trial=trial)
    assert verdict_of(thin) == pytest.approx(truth)
    assert thin.summary["metrics"] == pytest.approx(metrics)
    assert_tells_no_lie(verdict_of(without_outcome(thin)), truth)

    trials = marcnet.sweep(file, 3, set=thinned, out=fresh(), workers=1).trials()
    row = {
        key: None if math.isnan(x := float(column[trial])) else x for key, column in trials.items()
    }
    assert {key: row[key] for key in KEYS} == pytest.approx(
        {k: None if v is None else float(v) for k, v in truth.items()}
    )
    assert row.get("metrics.luck") == pytest.approx(metrics.get("luck"))


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(experiments(["lockstep"]), st.sampled_from([1, 7]))
def test_lockstep_processes_give_it_too(file, experiment, every):
    simulated = marcnet.sim(file, experiment, fresh())
    truth = naive.verdict(simulated, 100, {})
    patient = {"run.record_every": every, "run.deadline": 1 if simulated.failed else 30}
    real = marcnet.up(file, experiment | patient, fresh())
    logged = ~np.isnan(real.states)
    assert real.states[logged] == pytest.approx(simulated.states[real.rounds][logged])
    assert real.summary["metrics"] == pytest.approx(simulated.summary["metrics"])
    for told in (verdict_of(real), verdict_of(without_outcome(real))):
        assert_tells_no_lie(told, truth)
        assert every > 1 or told == pytest.approx(truth)
