"""How many nodes must fail before some node can no longer reach another."""

from itertools import product
from typing import Any

import numpy as np

from marcnet.topology.graph import Graph
from marcnet.topology.roots import Flow

MAX_FLOW_WORK = 500_000  # flows to find, times the size of the graph: a second or two


def connectivity(graph: Graph) -> dict[str, Any]:
    size = len(graph)
    flow = Flow(size, graph.senders, graph.receivers)
    strong = len(flow.search(0)) == size == len(flow.backward().search(0))
    low, high = _vertex_connectivity(graph) if strong else (0, 0)
    return {
        "components": 1 if strong else len(flow.both_ways().cover(np.ones(size, dtype=bool))),
        "strongly_connected": strong,
        "connectivity": low if low == high else None,
        "connectivity_bounds": [low, high],
    }


def _vertex_connectivity(graph: Graph) -> tuple[int, int]:
    """Bounds for a strongly connected graph, which meet where that is cheap."""
    size = len(graph)
    hears = np.diff(graph.first_arc)
    feeds = np.bincount(graph.senders, minlength=size)
    best = int(min(hears.min(), feeds.min()))
    if best in (1, size - 1):
        return best, best
    pivot = int(np.argmin(hears * feeds))
    if (2 * size + int(hears[pivot] * feeds[pivot])) * len(graph.senders) > MAX_FLOW_WORK:
        return 1, best

    import networkx as nx
    from networkx.algorithms import connectivity as cuts

    network = nx.DiGraph(zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True))
    auxiliary = cuts.build_auxiliary_node_connectivity(network)
    residual = nx.flow.build_residual_network(auxiliary, "capacity")
    # A least cut parts the pivot from some node, in one direction or the other, or else holds the
    # pivot and parts two of its neighbors. nx.node_connectivity tries only one direction.
    both_ways = all(network.has_edge(receiver, sender) for sender, receiver in network.edges)
    for source, target in (
        *product([pivot], network),
        *product(() if both_ways else network, [pivot]),
        *product(network.pred[pivot], network.succ[pivot]),
    ):
        if source != target and not network.has_edge(source, target):
            paths = cuts.local_node_connectivity(
                network, source, target, auxiliary=auxiliary, residual=residual, cutoff=best
            )
            best = min(best, paths)
    return best, best
