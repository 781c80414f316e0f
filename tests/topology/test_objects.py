"""What Python callers pass in place of a file, and the edge data that reaches a law."""

from collections.abc import Callable

import networkx as nx
import numpy as np
import pytest

import marcnet

pytestmark = pytest.mark.usefixtures("workdir")

RUN = {"mode": "lockstep", "rounds": 3}


class Weighted(marcnet.Behavior):
    batch_safe = True

    gain: float = 1.0

    def step(self, state, inbox):
        pulls = self.edges["weight"][:, None] * (inbox.values - state)
        return state + self.gain * pulls.sum(axis=0)


def experiment(graph, behavior=Weighted):
    return {"seed": 1, "run": RUN, "graph": graph, "defaults": {"behavior": behavior}}


def assert_follows(run, weights):
    """`weights[i, j]` is on the link from j to i."""
    step = np.eye(len(weights)) + weights - np.diag(weights.sum(axis=1))
    np.testing.assert_allclose(run.states[3], np.linalg.matrix_power(step, 3) @ run.states[0])


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_a_dict_a_networkx_graph_and_an_instance_need_no_file(command):
    club = nx.karate_club_graph().subgraph(range(9))
    given = experiment(club, Weighted(gain=0.01))
    run = command(given)
    assert_follows(run, 0.01 * nx.to_numpy_array(club, range(9)))
    assert given["graph"] is club and marcnet.replay(run).difference is None
    assert marcnet.check(given)["hears"]["8"] == ["0", "2"]


def test_weights_come_alike_from_every_source(write):
    edges = [(0, 1, 0.1), (1, 2, 0.2), (2, 0, 0.3), (0, 2, 0.4)]
    network = nx.DiGraph()
    network.add_weighted_edges_from(reversed(edges), color="red")
    weights = nx.to_numpy_array(network, range(3)).T
    write("sender,receiver,weight\n" + "".join(f"{s},{r},{w}\n" for s, r, w in edges), "e.csv")
    np.save("m.npy", weights)
    for graph in (
        network,
        {"edges": edges},
        {"edges": [(s, r, {"weight": w}) for s, r, w in edges]},
        {"file": "e.csv"},
        {"file": "m.npy", "rows": "receivers"},
    ):
        assert_follows(marcnet.sim(experiment(graph)), weights)


class Lookup(marcnet.Behavior):
    batch_safe = True

    column: str = "offset"

    def step(self, state, inbox):
        return self.edges[self.column].sum(axis=0) + self.edges.get("bias", 10).sum(axis=0)


def test_lists_on_edges_and_defaults_serve_a_batch():
    edges = [
        (0, 1, {"offset": [1, 2]}),
        (1, 2, {"offset": [3, 4], "bias": 20}),
        (2, 0, {"offset": [5, 6]}),
    ]
    run = marcnet.sim(experiment({"edges": edges}, Lookup), {"defaults.initial": [0, 0]})
    assert marcnet.load(run.folder).states[1].tolist() == [[15, 16], [11, 12], [23, 24]]
    assert marcnet.replay(run.folder).difference is None


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        ([(0, 1, {"wieght": 1})], "no numbers named 'weight'; did you mean 'wieght'"),
        ([(0, 1, 1), (1, 2)], "agent 2, but the link from 1 has no 'weight'"),
        ([(0, 1, {"weight": 1}), (1, 0, {"weight": [1, 2]})], "another length from 1 to 0"),
    ],
)
def test_missing_edge_data_is_refused_before_the_run(workdir, edges, cause):
    with pytest.raises(marcnet.InputError, match=cause):
        marcnet.sim(experiment({"edges": edges}))
    assert not (workdir / "runs").exists()


def test_a_column_that_is_chosen_as_the_law_runs_is_named_then():
    run = marcnet.sim(experiment(nx.cycle_graph(3), Lookup(column="cost")))
    assert run.failed and "no numbers named 'cost'" in run.summary["agents"]["0"]["error"]


def test_a_law_may_guard_its_read_or_have_edges_of_its_own():
    class Guarded(marcnet.Behavior):
        def step(self, state, inbox):
            return self.edges["weight"] if "weight" in self.edges else state * 0

    class Own(marcnet.Behavior):
        def setup(self, state):
            self.edges = {"weight": 0}

        def step(self, state, inbox):
            return state * self.edges["weight"]

    for law in (Guarded, Own):
        run = marcnet.sim(experiment(nx.cycle_graph(3), law))
        assert not run.states[-1].any() and marcnet.replay(run).difference is None


class Applies(marcnet.Behavior):
    rule: Callable = abs

    def __init__(self, **parameters):
        super().__init__(**parameters)
        self.seen = []

    def step(self, state, inbox):
        return self.rule(state)


def test_an_instance_carries_functions_and_a_fault_its_window():
    class Stuck(marcnet.Fault):
        def step(self, state, inbox):
            return state

    given = experiment(nx.complete_graph(2), Applies(rule=lambda x: 2 * x))
    run = marcnet.up(given, {"defaults.initial": 1, "agents.1.fault": Stuck(start=2)})
    assert run.states[..., 0].tolist() == [[1, 1], [2, 2], [4, 2], [8, 2]]


def test_what_cannot_stand_for_a_file_is_refused():
    class Needy(Weighted):
        def __init__(self, gain):
            self.gain = gain

    for given, cause in (
        (nx.cycle_graph(3), "not a Graph"),
        (experiment(nx.cycle_graph(3), Weighted(gian=1)), "did you mean 'gain'"),
        (experiment(nx.cycle_graph(3), Needy(1)), "typed fields"),
        (experiment(nx.Graph([(1, "1")])), "the same name"),
    ):
        with pytest.raises(marcnet.InputError, match=cause):
            marcnet.sim(given)
