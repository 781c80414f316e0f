"""Links with a range, every message on request, and silence that means "unchanged"."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import marcnet
from marcnet.core.backlog import Backlog
from marcnet.core.inbox import Layout
from marcnet.core.proximity import Proximity
from marcnet.transport import frames
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.positions import Trail

pytestmark = pytest.mark.usefixtures("workdir")


class Walker(marcnet.Behavior):
    """Walks along x0 at the speed x1, and counts in x2 whom it hears."""

    batch_safe = True

    def step(self, state, inbox):
        return np.stack([state[0] + state[1], state[1], inbox.count + 0 * state[2]])


class Boaster(marcnet.Fault):
    silent: bool = False

    def message(self, state):
        return None if self.silent and self.round else self.forged(state, 0 * state)


def walkers(**run):
    starts = {0: [0, 0, 0], 1: [-3, 0.5, 0], 2: [0.5, 0.25, 0], 3: [4, -0.5, 0]}
    return {
        "seed": 1,
        "run": {"mode": "lockstep", "rounds": 16, **run},
        "graph": nx.complete_graph(4),
        "links": {"range": 1.1, "position": [0]},
        "defaults": {"behavior": Walker, "initial": [0, 0, 0]},
        "agents": {name: {"initial": start} for name, start in starts.items()},
    }


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_a_link_works_while_its_ends_truly_are_in_range(command):
    run = command(walkers(), {"agents.3.fault": Boaster})  # which always claims to be at 0
    places = np.array([0, -3, 0.5, 4]) + np.arange(16)[:, None] * [0, 0.5, 0.25, -0.5]
    near = abs(places[:, :, None] - places[:, None]) <= 1.1
    np.testing.assert_array_equal(run.states[1:, :, 2], near.sum(axis=2) - 1)
    seen = [
        (e["kind"], e["round"]) for e in run.events if (e["agent"], e["neighbor"]) == ("0", "3")
    ]
    assert seen == [("out-of-range", 1), ("in-range", 7), ("out-of-range", 12)]
    (link,) = (each for each in run.summary["links"] if (each["from"], each["to"]) == ("3", "0"))
    assert (link["received"], link["lost"]) == (5, 11)
    assert marcnet.replay(run).difference is None


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_a_silent_neighbor_leaves_the_range_too(command):
    run = command(walkers(), {"agents.2.fault": Boaster(silent=True)})
    assert run.agent(0).usable[1:6, 1].tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_the_range_holds_in_async_mode(command):
    still = {f"agents.{name}.initial": [x, 0, 0] for name, x in enumerate([0, 1, 2, 9])}
    run = command(walkers(mode="async", rate=200), still)
    assert run.states[-1, :, 2].tolist() == [1, 2, 1, 0]


def test_a_sweep_has_the_ranges_of_sim():
    drawn = walkers(measure=lambda run: {"heard": run.states[:, :, 2].sum()})
    drawn |= {"agents": {}, "defaults": {"behavior": Walker, "initial": {"size": 3}}}
    heard = marcnet.sweep(drawn, 4, workers=1).trials()["measures.heard"]
    alone = [marcnet.sim(drawn, trial=trial).summary["measures"]["heard"] for trial in range(4)]
    assert heard.tolist() == alone and len(set(alone)) == 4


def cars(write):
    return write("""
        run = { mode = "lockstep", rate = 20, rounds = 120, space = "circle" }
        graph = { edges = [["a", "b"]], directed = false }
        links.range = 1.3
        defaults.behavior = { kind = "reference" }
        agents.a = { initial = 3.14, car = { start = [-0.5, 0, 0] } }
        agents.b = { initial = 0, car = { start = [0.5, 0, 0] } }
    """)


def test_cars_are_in_range_by_their_poses(write):
    run = marcnet.sim(cars(write))
    a, b = (run.agent(name) for name in "ab")
    apart = np.hypot(*(a.metrics[f"car.{axis}"] - b.metrics[f"car.{axis}"] for axis in "xy"))
    assert apart[1] < 1.3 < apart[-1]
    np.testing.assert_array_equal(a.usable[1:, 0], apart[1:] <= 1.3)


def test_a_frame_without_a_position_stands_at_its_value():
    neighbor = Neighbor("me", Layout(2, {}), None, True)
    neighbor.trail = trail = Trail(Proximity(1.0, (1,)), 8)
    plain = frames.Frame(1, 7, 0, 0, np.array([5.0, 6.0]).tobytes())
    placed = frames.placed(frames.Frame(1, 7, 1, 0, plain.value), np.array([9.0]))
    assert all(neighbor.accept(frames.encode(frame), 0.0, 0) for frame in (plain, placed))
    assert [trail.at(0).tolist(), trail.at(1).tolist()] == [[6], [9]]
    assert frames.decode(frames.encode(placed)).value == plain.value  # as a released peer reads it


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"run.space": "circle"}, "links.range: the states are headings"),
        ({"links.position": [0, 3]}, "links.position: a state of size 3 has no component 3"),
        ({"links.position": [0, 0]}, "twice"),
        ({"links.range": 0}, "links.range"),
        ({"links.rnage": 1}, "did you mean 'range'"),
    ],
)
def test_a_range_without_a_position_is_refused(settings, cause):
    with pytest.raises(marcnet.InputError, match=cause):
        marcnet.sim(walkers(), settings)


class Collector(marcnet.Behavior):
    """Sends 2^round up to round 20, so its sum shows which messages it got, and how often."""

    batch_safe = True
    backlog = 32

    def setup(self, state):
        return 0 * state

    def message(self, state):
        return 0 * state + (2.0**self.round if self.round < 20 else 0)

    def step(self, state, inbox):
        return state + sum((e.usable[:, None] * e.values).sum(axis=0) for e in inbox.arrivals)


def collectors(mode, law=Collector):
    return {
        "seed": 1,
        "run": {"mode": mode, "rate": 200, "rounds": 80},
        "graph": nx.cycle_graph(3),
        "links": {"jitter": 0.03, "reorder": 0.2, "duplicate": 0.2},
        "defaults": {"behavior": law},
    }


@pytest.mark.parametrize("mode", ["lockstep", "async"])
@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_every_message_comes_once(command, mode):
    run = command(
        collectors(mode), {"agents.0.rate": 100, "run.rounds": 160} if mode == "async" else {}
    )
    assert run.states[-1].ravel().tolist() == [2 * (2**20 - 1)] * 3
    assert not any(link["superseded"] for link in run.summary["links"])
    assert marcnet.replay(run).difference is None


def test_messages_beyond_the_bound_are_counted():
    class Small(Collector):
        backlog = 1

    with pytest.warns(UserWarning, match="more than backlog = 1"):
        run = marcnet.sim(collectors("lockstep", Small))
    assert (run.states[-1] < 2 * (2**20 - 1)).all()
    assert all(link["superseded"] for link in run.summary["links"])


@pytest.mark.filterwarnings("ignore:a neighbor had more")
@given(
    st.lists(st.lists(st.integers(-1, 3), min_size=4, max_size=4), max_size=9), st.integers(1, 3)
)
def test_a_backlog_is_a_queue_for_each_link(lags, most):
    backlog = Backlog(most, 1, (2, 2))
    for now, lag in enumerate(np.reshape(lags, (-1, 2, 2))):
        backlog.put(np.full((2, 1, 2), now), lag, lag >= 0)
        payloads, arrived = backlog.take(None)
        for link, (row, column) in enumerate(np.ndindex(2, 2)):
            due = [sent for sent in range(now + 1) if 0 <= lags[sent][link] == now - sent]
            assert payloads[arrived[:, row, column], row, 0, column].tolist() == due[-most:]


def test_replay_with_another_law_needs_the_messages_that_it_asks_for():
    class Newest(Collector):
        backlog = 0

        def step(self, state, inbox):
            return state

    with pytest.raises(marcnet.InputError, match=r"sets backlog, but .* superseded"):
        marcnet.replay(marcnet.sim(collectors("lockstep", Newest)), Collector)
    orderly = marcnet.sim(collectors("lockstep", Newest), {"links": {}})
    assert (marcnet.replay(orderly, Collector).run.states[-1] == 2 * (2**20 - 1)).all()


def test_arrivals_need_a_bound():
    class Unbounded(Collector):
        backlog = 0

    run = marcnet.sim(collectors("lockstep", Unbounded))
    assert "such as `backlog = 16`" in run.summary["agents"]["0"]["error"]


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_silence_can_mean_unchanged(command):
    class Once(marcnet.Behavior):
        def message(self, state):
            return None if self.round else state

        def step(self, state, inbox):
            return 0 * state + inbox.count

    class Patient(Once):
        silence_means_unchanged = True

    given = {"run": {"mode": "lockstep", "rounds": 60}, "graph": nx.complete_graph(2)}
    run = command(given, {"agents.0.behavior": Once, "agents.1.behavior": Patient})
    assert run.states[-1].ravel().tolist() == [0, 1]
