from itertools import product

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import marcnet
from marcnet.topology import robustness_bound
from marcnet.topology.experiment import Experiment
from marcnet.topology.generators import generate
from marcnet.topology.graph import Graph
from marcnet.topology.robustness_bound import known_robustness
from marcnet.topology.subsets import Subsets

COMPLETE = """
seed = 1
run = { mode = "lockstep", rounds = 300 }
graph.generator = { kind = "complete", n = 10 }
"""
OTHERS = [str(agent) for agent in range(1, 10)]


@st.composite
def networks(draw, sizes):
    size, density = draw(st.sampled_from(sizes)), draw(st.sampled_from([0.3, 0.6, 0.8, 0.9, 1]))
    seed, directed = draw(st.integers(0, 10**6)), draw(st.booleans())
    return nx.gnp_random_graph(size, density, seed, directed).to_directed()


def by_definition(network):
    def reach(part):
        return max(len(set(network.pred[node]) - part) for node in part)

    return min(
        max(reach({node for node in network if sides[node] == side}) for side in (1, 2))
        for sides in product(range(3), repeat=len(network))
        if {1, 2} <= set(sides)
    )


def without_search(graph):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(robustness_bound, "MAX_SEARCHED_NODES", 0)
        return known_robustness(graph)


@given(networks(range(2, 8)))
def test_a_small_graph_gets_its_true_robustness(network):
    graph, r = Graph.from_edges(network.edges, network), by_definition(network)
    assert known_robustness(graph) == r >= without_search(graph)


@settings(max_examples=200)
@given(networks(range(8, 16)))
def test_the_bound_for_large_graphs_never_claims_too_much(network):
    graph = Graph.from_edges(network.edges, network)
    assert without_search(graph) <= Subsets(graph).robustness()


@pytest.mark.parametrize("n", [7, 20, 21, 64, 1001])
def test_a_complete_graph_gets_half_its_size(n):
    assert known_robustness(generate("complete", {"n": n}, 0, None)) == (n + 1) // 2


@pytest.mark.parametrize("links", [1, 2, 3, 6])
def test_two_large_cliques_are_as_robust_as_the_links_between_them(links):
    """Each node hears `links` of the other clique, and λ₂ is exactly twice that."""
    network = nx.disjoint_union(nx.complete_graph(15), nx.complete_graph(15))
    network.add_edges_from((i, 15 + (i + k) % 15) for i in range(15) for k in range(links))
    assert known_robustness(Graph.from_edges(network.edges, directed=False)) == links


@pytest.fixture
def tolerated(write):
    return lambda changes: Experiment(write(COMPLETE), changes).topology().tolerated_faults


@pytest.mark.parametrize(
    ("generator", "f"),
    [
        ({"kind": "complete", "n": 4}, 0),
        ({"kind": "complete", "n": 5}, 1),
        ({"kind": "complete", "n": 10}, 2),
        ({"kind": "complete", "n": 20}, 4),
        ({"kind": "barbell", "m1": 6, "m2": 0}, 0),
        ({"kind": "barbell", "m1": 60, "m2": 0}, 0),
        ({"kind": "empty", "n": 1}, 0),
    ],
)
def test_f_comes_from_the_graph_and_not_from_the_degree(tolerated, generator, f):
    assert tolerated({"graph.generator": generator}) == f


def test_it_is_not_worked_out_unless_a_class_asks(tolerated):
    assert tolerated({"defaults.behavior": "average"}) == 0


@pytest.mark.parametrize(("relays", "f"), [(1, 0), (2, 0), (3, 1), (5, 2), (9, 2)])
def test_enough_agents_must_hear_a_pinned_one(write, relays, f):
    edges = [[a, b] for a in OTHERS for b in OTHERS] + [["0", b] for b in OTHERS[:relays]]
    leader = {"pinned": True, "initial": 0.9, "behavior": {"slope": 0.0001}}
    run = marcnet.sim(write(COMPLETE), {"graph": {"edges": edges}, "agents.0": leader})
    assert run.topology.tolerated_faults == f and run.summary["valid"]


@pytest.mark.parametrize(
    ("events", "f"),
    [
        ([{"round": 5, "leave": OTHERS[:5]}], 2),
        ([{"round": 5, "leave": OTHERS[:6]}], 1),
        ([{"round": 5, "leave": OTHERS[:8]}], 0),
        ([{"round": 5, "leave": OTHERS[:8]}, {"round": 99, "join": OTHERS[:8]}], 2),
        ([{"round": 999, "leave": OTHERS[:8]}], 2),
        ([{"round": 0, "down": [[other, "0"] for other in OTHERS[1:]]}], 0),
        ([{"round": 0, "partition": [[0, 1]]}, {"round": 99, "heal": True}], 2),
    ],
)
def test_those_that_remain_after_the_events_can_still_agree(write, events, f):
    run = marcnet.sim(write(COMPLETE), {"events": events})
    assert run.topology.tolerated_faults == f and run.summary["valid"]


def test_a_lasting_partition_leaves_both_sides_guarded(tolerated):
    assert tolerated({"events": [{"round": 0, "partition": [[0, 1, 2, 3, 4]]}]}) == 2


def test_a_link_that_loses_everything_is_no_link(tolerated):
    dead = [{"from": other, "to": "0", "loss": 1.0} for other in OTHERS[2:]]
    assert tolerated({"links.override": dead}) == 1
