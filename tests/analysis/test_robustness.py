from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marcnet.analysis import check_graph
from marcnet.analysis import robustness as module
from marcnet.analysis.robustness import bounded, robustness
from marcnet.topology.generators import generate
from marcnet.topology.graph import Graph
from marcnet.topology.roots import is_rooted


@st.composite
def digraphs(draw, sizes):
    size, density = draw(st.sampled_from(sizes)), draw(st.sampled_from([0.2, 0.5, 0.7, 0.9]))
    network = nx.gnp_random_graph(size, density, draw(st.integers(0, 10**6)), directed=True)
    return network, Graph.from_edges(network.edges, network)


def heard_outside(network, part):
    return [len(set(network.pred[node]) - set(part)) for node in part]


def is_rs_robust(pairs, r, s):
    def holds(pair):
        reached = [sum(count >= r for count in counts) for counts in pair]
        return reached[0] == len(pair[0]) or reached[1] == len(pair[1]) or sum(reached) >= s

    return all(map(holds, pairs))


def assert_defeats(network, pair, r):
    assert pair[0] and pair[1] and not set(pair[0]) & set(pair[1])
    assert max(heard_outside(network, pair[0]) + heard_outside(network, pair[1])) == r


@settings(max_examples=150, derandomize=True, deadline=None)
@given(digraphs(range(2, 8)))
def test_robustness_matches_the_definition_tried_on_every_pair(drawn):
    network, graph = drawn
    size = len(graph)
    pairs = [
        [heard_outside(network, [i for i in network if sides[i] == side]) for side in (1, 2)]
        for sides in product(range(3), repeat=size)
        if {1, 2} <= set(sides)
    ]
    r = min(max(first + second) for first, second in pairs)
    found = robustness(graph)
    assert found.low == found.high == r
    assert_defeats(network, found.defeating, r)
    assert found.largest_s == {
        k: max(s for s in range(1, size + 1) if is_rs_robust(pairs, k, s)) for k in range(1, r + 1)
    }
    survived = [f for f in range(size) if is_rs_robust(pairs, f + 1, f + 1)]
    assert found.faults_in_total == max(survived, default=None)


@pytest.mark.parametrize(
    ("kind", "n", "r"),
    [
        *(("complete", n, -(-n // 2)) for n in (1, 2, 5, 8, 20, 31, 300)),
        *(("ring", n, 1) for n in (3, 20, 5000)),
        *(("cycle", n, 1) for n in (4, 20, 5000)),
        *(("hypercube", n, 1) for n in (2, 3, 4, 8)),
    ],
)
def test_known_values(kind, n, r):
    found = robustness(generate(kind, {"n": n}, 0, None))
    assert (found.low, found.high) == (r, r)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(digraphs([9, 12]))
def test_bounds_hold_and_the_solver_closes_them(drawn):
    pytest.importorskip("scipy")
    network, graph = drawn
    if r := robustness(graph).low:
        cheap, solved = bounded(graph, 0), bounded(graph, 60)
        assert cheap.low <= r <= cheap.high
        assert solved.low == r == solved.high
        assert_defeats(network, cheap.defeating, cheap.high)
        assert_defeats(network, solved.defeating, r)


def test_without_the_solver_a_large_graph_gets_labelled_bounds(monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    report = check_graph(generate("hearing", {"n": 40, "k": 8}, 1, None), np.zeros(40, bool))
    low, high = report["robustness_bounds"]
    assert (report["robustness"], report["robustness_exact"]) == (None, False)
    assert 2 == low < high <= 8
    assert not report["w_msr"]["exact"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(digraphs(range(1, 8)), st.sets(st.integers(0, 6)))
def test_roots_and_connectivity_match_their_definitions(drawn, faults):
    network, graph = drawn
    faulty = np.array([node in faults for node in network])
    honest = network.subgraph(set(network) - faults)
    roots = [n for n in sorted(honest) if len(nx.descendants(honest, n)) + 1 == len(honest)]
    report = check_graph(graph, faulty)
    assert report["roots"] == list(map(str, roots))
    assert report["rooted"] == is_rooted(graph, ~faulty) == bool(roots)
    for group in report["separate_groups"] or []:
        assert not any(heard_outside(honest, list(map(int, group))))
    cuts = (
        size
        for size in range(len(graph) - 1)
        for cut in combinations(network, size)
        if not nx.is_strongly_connected(network.subgraph(set(network) - set(cut)))
    )
    assert report["connectivity"] == next(cuts, len(graph) - 1)
    assert report["components"] == nx.number_weakly_connected_components(network)


def test_a_long_chain_is_rooted_until_a_link_in_it_is_faulty():
    size = 100_000
    graph = Graph.from_indices(list(map(str, range(size))), np.arange(1, size), np.arange(size - 1))
    assert is_rooted(graph, np.ones(size, bool))
    assert not is_rooted(graph, np.arange(size) != 500)
