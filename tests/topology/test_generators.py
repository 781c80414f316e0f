import inspect
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

from marcnet.errors import InputError
from marcnet.topology import networkx_generators
from marcnet.topology.generators import generate


def hearing(graph):
    return [graph.senders_of(node).tolist() for node in range(len(graph))]


def test_ring():
    assert hearing(generate("ring", {"n": 4}, 0, None)) == [[3], [0], [1], [2]]
    assert hearing(generate("ring", {"n": 4, "k": 2}, 0, True)) == [[2, 3], [0, 3], [0, 1], [1, 2]]
    assert hearing(generate("ring", {"n": 4}, 0, False)) == [[1, 3], [0, 2], [1, 3], [0, 2]]


@pytest.mark.parametrize(("n", "k"), [(1000, 8), (12, 3), (10, 6), (10, 9), (1, 0)])
def test_each_node_hears_k_distinct_others(n, k):
    graph = generate("hearing", {"n": n, "k": k}, 3, None)
    assert np.diff(graph.first_arc).tolist() == [k] * n
    assert graph.self_loops == graph.repeated_edges == 0


@pytest.mark.parametrize("k", [3, 8])
def test_hearing_favors_nobody(k):
    graphs = [generate("hearing", {"n": 12, "k": k}, seed, None) for seed in range(300)]
    distances = np.concatenate([(g.receivers - g.senders) % 12 for g in graphs])
    assert np.bincount(distances)[1:] == pytest.approx(300 * 12 * k / 11, rel=0.12)


@pytest.mark.parametrize("d", [198, 199])
def test_a_nearly_complete_regular_graph_is_found(d, monkeypatch):
    monkeypatch.setattr(networkx_generators, "_MOST_ENDS_SHUFFLED", 100_000)
    one, again, other = (generate("random_regular", {"n": 200, "d": d}, s, None) for s in (1, 1, 2))
    assert np.diff(one.first_arc).tolist() == [d] * 200
    assert hearing(one) == hearing(again)
    assert (hearing(one) == hearing(other)) == (d == 199)


@pytest.mark.parametrize(("n", "d"), [(20, 4), (20, 10), (20, 17), (60, 40), (6, 5)])
def test_a_regular_graph_that_networkx_finds_quickly_is_kept(n, d):
    for seed in range(5):
        network = nx.random_regular_graph(d, n, seed)
        graph = generate("random_regular", {"n": n, "d": d}, seed, None)
        assert hearing(graph) == [sorted(network[node]) for node in range(n)]


def test_the_family_meets_its_definition():
    for seed in range(100):
        heard = hearing(generate("family", {}, seed, None))
        honest = {node: [s for s in heard[node] if s > 2] for node in range(3, 10)}
        assert all(len(heard[node]) == 2 and min(heard[node]) > 2 for node in range(3))
        assert all(1 <= len(senders) <= 3 for senders in honest.values())
        assert all(2 <= sum(node in senders for senders in heard) <= 4 for node in range(3))
        assert sum(len(heard[node]) > 2 * len(honest[node]) for node in honest) >= 2
        assert nx.number_attracting_components(nx.DiGraph(honest)) == 1


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [("family", {}), ("hearing", {"n": 30, "k": 3}), ("erdos_renyi", {"n": 20, "p": 0.3})],
)
def test_the_seed_decides_a_random_graph_unless_it_has_its_own(kind, parameters):
    first, again, other = (hearing(generate(kind, parameters, s, None)) for s in (1, 1, 2**63))
    assert first == again != other
    assert hearing(generate(kind, {**parameters, "seed": 1}, 9, None)) == first


@pytest.mark.parametrize(
    ("kind", "parameters", "directed", "nodes", "arcs"),
    [
        ("complete", {"n": 5}, None, 5, 20),
        ("complete_graph", {"n": 5}, True, 5, 20),
        ("cycle", {"n": 5}, None, 5, 10),
        ("cycle", {"n": 5}, True, 5, 5),
        ("hypercube", {"n": 3}, None, 8, 24),
        ("grid_2d", {"m": 2, "n": 3}, False, 6, 14),
        ("petersen", {}, None, 10, 30),
    ],
)
def test_networkx_generators(kind, parameters, directed, nodes, arcs):
    graph = generate(kind, parameters, 0, directed)
    assert (graph.names, len(graph.senders)) == (tuple(map(str, range(nodes))), arcs)


@pytest.mark.parametrize("kind", networkx_generators.kinds())
def test_every_kind_builds(kind):
    usual = {"n": 6, "m": 3, "k": 2, "p": 0.5, "q": 0.1, "r": 2, "h": 2, "d": 3, "l": 3, "m1": 3}
    usual |= {"m2": 2, "radius": 0.5, "theta": 1, "alpha": 1, "p_in": 0.8, "p_out": 0.1, "s": 3}
    usual |= {"v": 9, "offsets": [1], "dim": [2, 2], "sizes": [2, 2], "w": [2, 2, 2], "repeats": 3}
    usual |= {"deg_sequence": [2, 2, 2], "num_cliques": 3, "clique_size": 3, "shift_list": [3, -3]}
    usual |= {
        "paley": {"p": 5},
        "chordal_cycle": {"p": 5},
        "hnm_harary": {"m": 7},
        "stochastic_block_model": {"p": [[1, 0.5], [0.5, 1]]},
    }.get(kind, {})
    signature = inspect.signature(networkx_generators.kinds()[kind]).parameters
    needed = {
        k: usual[k]
        for k, p in signature.items()
        if k in usual and (k == "n" or p.default is p.empty)
    }
    assert len(generate(kind, needed, 1, None)) > 0


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        ("erdos_reny", {}, "did you mean 'erdos_renyi'"),
        ("read_gml", {"path": "x"}, "no generator"),
        ("graph_atlas", {"i": 1}, "no generator"),
        ("random_geometric", {"n": 5, "radios": 1}, "did you mean 'radius'"),
        ("complete", {"n": 3, "backend": 1}, "no parameter"),
        ("erdos_renyi", {"n": 5}, "needs p"),
        ("erdos_renyi", {"n": 5, "p": 30}, "probability"),
        ("complete", {"n": "20"}, "not a number"),
        ("complete", {"n": [20]}, "one whole number"),
        ("complete", {"n": 2.5}, "cannot build"),
        ("complete", {"n": 0}, "no nodes"),
        ("random_regular", {"n": 5, "d": 3}, "must be even"),
        ("ring", {"n": 3, "k": 3}, "k < n"),
        ("family", {"seed": -1}, "seed"),
        ("ring", {"n": 10**12}, "limit"),
        ("hearing", {"n": 10**5, "k": 10**4}, "limit"),
        ("complete", {"n": 10**5}, "limit"),
        ("hypercube", {"n": 10**12}, "limit"),
        ("balanced_tree", {"r": 10, "h": 10**9}, "limit"),
        ("grid", {"dim": [10**4, 10**4]}, "limit"),
        ("erdos_renyi", {"n": 10**5, "p": 0.5}, "limit"),
    ],
)
def test_bad_parameters_are_refused(kind, parameters, cause):
    with pytest.raises(InputError, match=cause):
        generate(kind, parameters, 0, None)


def test_direction_is_not_silently_dropped():
    with pytest.raises(InputError, match="remove directed = true"):
        generate("petersen", {}, 0, True)


def test_our_own_kinds_load_nothing_heavy():
    code = """
import sys
from marcnet.topology.generators import generate
assert len(generate("family", {}, 1, None)) == 10
assert not {"networkx", "scipy"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
