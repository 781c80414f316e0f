import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import marcnet
from marcnet.behaviors.w_msr import WMSR
from marcnet.core.context import Context
from marcnet.core.inbox import Inbox, Layout
from marcnet.testing import check_behavior


def step(own, values, f, unusable=(), pinned=(), faulty=()):
    state, rows = np.array(own, float, ndmin=1), np.arange(len(values))
    law = WMSR(
        f=f, pinned=np.isin(rows, pinned), context=Context(truly_faulty=np.isin(rows, faulty))
    )
    law.setup(state)
    payload = np.array(values, float).reshape(len(rows), -1)
    inbox = Inbox(rows, Layout(len(state), {}), payload, rows * 0, ~np.isin(rows, unusable), state)
    return law.step(state, inbox).tolist(), law.weights.tolist()


@pytest.mark.parametrize("f", [1, 3, 2**31])
def test_many_components_are_each_trimmed_as_one_is(f):
    values = np.random.default_rng(0).integers(-2, 3, (9, 500))  # with many ties
    moved, weights = step(np.zeros(500), values, f, unusable=[4], pinned=[2])
    singly = [step(0, column, f, unusable=[4], pinned=[2]) for column in values.T]
    assert moved == pytest.approx([each[0][0] for each in singly], abs=1e-15)
    assert weights == pytest.approx(np.mean([each[1] for each in singly], axis=0))


@pytest.mark.parametrize("f", [0, 2, "oracle"])
def test_keeps_the_contract(f):
    check_behavior(WMSR, f=f)


@pytest.mark.parametrize(
    ("own", "values", "f", "expected"),
    [
        (4, [0, 2, 9, 20], 1, (4 + 2 + 9) / 3),
        (4, [0, 2, 9, 20], 0, 7),
        (4, [0, 2, 9, 20], 3, 4),  # fewer than f on a side: all of them go
        (0, [1, 2, 9], 1, 1),  # nothing below, so only one is dropped
        (0, [6, 6, 6], 1, 4),  # of equal extremes, only f go
        (3, [3, 3, 7, 9], 1, 4),  # values equal to one's own always stay
        (3, [1, 1, 3, 8, 8], 1, (3 + 1 + 3 + 8) / 4),
    ],
)
def test_steps_computed_by_hand(own, values, f, expected):
    assert step(own, values, f)[0] == pytest.approx([expected])


def test_each_component_is_trimmed_by_itself():
    state, weights = step([0, 0], [[2, 8], [6, 4]], 1)
    assert (state, weights) == ([1, 2], [0.25, 0.25])


def test_an_unusable_row_neither_counts_nor_shields_an_extreme():
    assert step(0, [2, 50, 99], 1, unusable=[2]) == ([1], [0.5, 0, 0])


def test_a_pinned_neighbor_stays_and_does_not_shield_an_extreme():
    assert step(0, [50, 90], 1, pinned=[1]) == ([45], [0, 0.5])


def test_the_oracle_drops_as_many_as_are_faulty():
    assert step(0, [2, 50, 99], "oracle", faulty=[0, 1])[0] == [1]


numbers = st.integers(-3, 3).map(float) | st.floats(-1e6, 1e6)


@settings(max_examples=300)
@given(st.lists(numbers, min_size=2, max_size=8), st.lists(numbers, max_size=3), st.integers(0, 2))
def test_a_step_stays_within_the_honest_values(honest, lies, spare):
    (state,), _ = step(honest[0], lies + honest[1:], len(lies) + spare)
    assert min(honest) - 1e-9 <= state <= max(honest) + 1e-9


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 1000),
    f=st.integers(1, 2),
    fault=st.sampled_from(["random", "two-faced", "mimic"]),
)
def test_a_robust_graph_agrees_without_leaving_the_honest_range(write, seed, f, fault):
    # A complete graph of 4f + 1 nodes is (2f + 1)-robust.
    changes = {
        "seed": seed,
        "graph.generator": {"kind": "complete", "n": 4 * f + 1},
        "defaults.behavior": {"kind": "w-msr", "f": f},
        "faults": {"fault": {"kind": fault, "low": -9, "high": 9}, "count": f},
    }
    run = marcnet.sim(write('run = { mode = "lockstep", rounds = 60 }'), changes)
    honest = run.states[:, ~run.topology.faulty, 0]
    assert (np.diff(honest.max(axis=1)) <= 1e-12).all()
    assert (np.diff(honest.min(axis=1)) >= -1e-12).all()
    assert np.ptp(honest[-1]) < 1e-4
