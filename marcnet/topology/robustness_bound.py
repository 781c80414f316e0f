"""A robustness that a graph is sure to have, found quickly enough to ask as a run starts.

A graph is r-robust if, of any two disjoint sets of nodes, one has a member that hears r nodes
outside its own set. Nothing here has a time limit, so every machine finds the same bound.
"""

import numpy as np

from marcnet.core.arrays import Array
from marcnet.topology.graph import Graph
from marcnet.topology.roots import is_rooted
from marcnet.topology.subsets import Subsets

MAX_SEARCHED_NODES = 20  # about a hundredth of a second, which doubles with each further node
MAX_SPECTRAL_NODES = 1000  # a tenth of a second
_ROUNDING = 1e-6  # far above an eigenvalue's error, so that a whole number is never rounded up


def known_robustness(graph: Graph) -> int:
    """Exact for small graphs, complete graphs and those with no root; otherwise a lower bound."""
    if not is_rooted(graph, np.ones(len(graph), bool)):
        return 0
    most = min(int(in_degrees(graph).min()), (len(graph) + 1) // 2)
    if most < 2:
        return 1
    least = max(1, _bound_by_size(graph))
    if least < most and len(graph) <= MAX_SEARCHED_NODES:
        return Subsets(graph).robustness()
    return least


def _bound_by_size(graph: Graph) -> int:
    """The smaller of two sets has s ≤ n/2 members. For each s, what must one of them hear?"""
    n, heard = len(graph), in_degrees(graph)
    s = np.arange(1, n // 2 + 1)
    # Some member has at least the s-th lowest in-degree, and only s − 1 senders can be inside.
    from_outside = np.sort(heard)[: n // 2] - (s - 1)
    if n <= MAX_SPECTRAL_NODES:
        # Arcs in plus arcs out are at least 2 λ₂ s (n − s) / n, by Fiedler's inequality. Arcs in
        # minus arcs out are the sum of the members' surpluses. Some member hears the mean.
        connectivity = np.linalg.eigvalsh(laplacian(graph))[1]
        surplus = np.sort(heard - np.bincount(graph.senders, minlength=n))[: n // 2]
        arcs_in = connectivity * s * (n - s) / n + surplus.cumsum() / 2
        from_outside = np.maximum(from_outside, np.ceil(arcs_in / s - _ROUNDING))
    return int(from_outside.min())


def in_degrees(graph: Graph) -> Array:
    return np.diff(graph.first_arc)


def laplacian(graph: Graph) -> Array:
    """That of the undirected graph in which each arc is half an edge."""
    arcs = np.zeros((len(graph), len(graph)))
    arcs[graph.receivers, graph.senders] = 0.5
    edges = arcs + arcs.T
    matrix: Array = np.diag(edges.sum(axis=1)) - edges
    return matrix
