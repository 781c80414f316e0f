"""What `trust` promises with at most f faulty neighbors, and how f reaches each agent."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import marcnet
from marcnet.behaviors.trust import LISTEN, Trust
from marcnet.core.arrays import wrap
from marcnet.core.inbox import Inbox, Layout
from marcnet.testing import check_behavior

COMPLETE = """
seed = 1
run = { mode = "lockstep", rounds = 400 }
graph.generator = { kind = "complete", n = 10 }
"""
NOISE = {"links.noise": 0.01, "defaults.process_noise": 0.01}
LIES = ("pull", "wild", "lead", "still")


def lie(kind, step, estimate, size, rng):
    """What a fault sends to one agent, whose estimate it knows."""
    late = max(0, step - LISTEN)
    if kind == "wild":
        return rng.choice([-1e100, -3, 0.5, 3, 1e100], estimate.shape)
    return {"pull": 0.5 + size * late, "lead": estimate + size * (late > 0), "still": size}[kind]


def excursion(seed, f, lies, size, components, absence, circle, clipped=True):
    """How far honest agents on a random graph get outside their range, with f liars each."""
    rng, honest = np.random.default_rng(seed), 5
    states = start = rng.random((honest, components)) * 3 + 2  # under half a turn, across ±π
    senders = [np.flatnonzero(rng.random(honest) < 0.8) for _ in range(honest)]
    laws = [
        Trust(f=f * clipped, pinned=np.zeros(len(heard) + f, bool), batch=(), circle=circle)
        for heard in senders
    ]
    for law, state in zip(laws, states, strict=True):
        law.setup(state)
    history, layout = [states], Layout(components, {})
    for step in range(80):
        stepped = []
        for law, state, heard in zip(laws, states, senders, strict=True):
            values = np.empty((len(heard) + f, components))
            values[f:] = history[max(0, step - rng.integers(3))][heard]  # up to two rounds late
            for row in range(f):
                values[row] = lie(lies[row], step, state, size, rng)
            values, usable = wrap(values) if circle else values, rng.random(len(values)) >= absence
            own = state + 9 * (not circle)  # what fills an expired row must not count either
            inbox = Inbox(heard, layout, values, usable * 0, usable, own, circle=circle)
            stepped.append(law.step(state, inbox))
        history.append(states := np.array(stepped))
    history = np.array(history)
    return np.max([history - start.max(axis=0), start.min(axis=0) - history])


@settings(max_examples=100)
@given(
    seed=st.integers(0, 10**6),
    f=st.integers(1, 3),
    lies=st.lists(st.sampled_from(LIES), min_size=3, max_size=3),
    size=st.sampled_from([-1e9, -1, -0.03, 0.001, 0.1, 7]),
    components=st.integers(1, 3),
    absence=st.sampled_from([0, 0.02, 0.1]),
    circle=st.booleans(),
)
def test_whatever_f_neighbors_send_no_estimate_leaves_the_honest_range(
    seed, f, lies, size, components, absence, circle
):
    assert excursion(seed, f, lies, size, components, absence, circle) <= 1e-12


def test_the_same_lies_lead_the_law_away_when_f_is_0():
    assert excursion(1, 3, ["pull"] * 3, 0.1, 1, 0, False, clipped=False) > 0.1


@pytest.mark.parametrize("f", [1, 5])
def test_keeps_the_contract(f):
    check_behavior(Trust, f=f)


def test_an_agent_goes_as_far_as_the_second_furthest_neighbor_in_each_component():
    law, state = Trust(f=1, pinned=np.zeros(3, bool), batch=()), np.zeros(2)
    law.setup(state)
    values, everyone = np.array([[1.0, -9], [2, -3], [7, 5]]), np.ones(3, bool)
    inbox = Inbox(range(3), Layout(2, {}), values, everyone * 0, everyone, state)
    for _ in range(LISTEN + 1):
        state = law.step(state, inbox)
    assert state.any()
    assert state == pytest.approx(law.gain * law.weights @ [[1, -3], [2, -3], [2, 0]])


@pytest.mark.parametrize(
    "agent",
    [
        {"fault": "pull"},
        {"fault": {"kind": "pull", "speed": 0.003, "offset": 0.5}},
        {"fault": {"kind": "pull", "two_faced": True}},
        {"initial": 5.0, "fault": {"kind": "constant", "stop": 1}},
    ],
)
def test_the_default_withstands_two_of_ten_with_noise(write, agent):
    changes = NOISE | {"agents.0": agent, "agents.1": agent}
    assert marcnet.sweep(write(COMPLETE), 100, set=changes, workers=1).cells[0]["valid"] >= 0.98


def test_faults_that_fall_silent_and_return_do_not_restart_the_drift(write):
    blinks = {"kind": "crash", "start": 150, "period": 200, "duty": 0.3}
    fault = [{"kind": "pull", "speed": 0.001, "offset": 0.5}, blinks]
    changes = NOISE | {"run.rounds": 3000, "faults": {"fault": fault, "count": 2}}
    assert marcnet.sweep(write(COMPLETE), 50, set=changes, workers=1).cells[0]["valid"] == 1


@pytest.mark.parametrize(
    ("generator", "counts"),
    [
        ({"kind": "erdos_renyi", "n": 9, "p": 0.6}, {0, 1}),
        ({"kind": "hearing", "n": 14, "k": 8}, {1, 2}),
    ],
)
def test_each_member_of_a_batch_has_the_f_of_its_own_graph(write, generator, counts):
    file, graph = write(COMPLETE), {"generator": generator, "redraw": True}
    changes = NOISE | {"graph": graph, "agents.0.fault": "pull", "defaults.initial": {"size": 2}}
    runs = [marcnet.sim(file, changes, f"run{trial}", trial=trial) for trial in range(8)]
    assert {run.topology.tolerated_faults for run in runs[:4]} == counts
    spreads = marcnet.sweep(file, 8, set=changes, workers=1).trials()["spread"]
    assert spreads == pytest.approx([run.summary["spread"] for run in runs], rel=1e-6)


def test_processes_get_the_same_f_as_the_simulator(write):
    changes = {"graph.generator.n": 5, "run.rounds": 60, "agents.0.fault": "pull"}
    real, virtual = (run(write(COMPLETE), changes) for run in (marcnet.up, marcnet.sim))
    assert real.states == pytest.approx(virtual.states)
    assert json.loads((real.folder / "run.json").read_text())["topology"]["tolerated_faults"] == 1
    assert marcnet.replay(real).difference is None


def test_a_run_stored_without_the_count_replays_with_f_0(write):
    run = marcnet.sim(write(COMPLETE), {"defaults.behavior.f": 0})
    manifest = json.loads((path := run.folder / "run.json").read_text())
    del manifest["topology"]["roles"][0]["behavior"]["parameters"]["f"]
    path.write_text(json.dumps(manifest))
    assert marcnet.replay(run.folder).difference is not None
    del manifest["topology"]["tolerated_faults"]
    path.write_text(json.dumps(manifest))
    assert marcnet.replay(run.folder).difference is None


def test_a_replay_under_trust_works_out_f_for_a_run_of_another_law(write):
    run = marcnet.sim(write(COMPLETE), {"defaults.behavior": "average"})
    assert marcnet.replay(run, "trust").run.topology.tolerated_faults == 2


@pytest.mark.parametrize("f", [-1, 1.5, "oracle"])
def test_an_f_that_is_no_count_is_refused(write, f):
    with pytest.raises(marcnet.InputError, match=r"defaults\.behavior\.f"):
        marcnet.sim(write(COMPLETE), {"defaults.behavior.f": f})
