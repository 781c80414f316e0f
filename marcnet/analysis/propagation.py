"""How far a faulty node's noise spreads.

Section 2 of Shamsi, Moslemi Haghighi and Marvasti, "Distributed Interference Cancellation in
Multi-Agent Scenarios", measures it by the number of paths from one node to another.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marcnet.topology.graph import Graph
from marcnet.topology.roots import Mask

LONGEST = 4
MAX_MATRIX_NODES = 1_000
MAX_PATHS_FOLLOWED = 500_000
EXPOSURE_ROUNDS = (1, 10, 100)


def path_counts(graph: Graph) -> list[dict[str, Any]]:
    """For each length, the paper's Table 1 beside this graph's mean over ordered pairs of nodes."""
    size = len(graph)
    if size < 3:  # the table divides by N − 2
        return []
    walks = _walks(graph) if size <= MAX_MATRIX_NODES else None
    simple = _simple_paths(graph) if walks and walks[LONGEST - 2] <= MAX_PATHS_FOLLOWED else None
    pairs = size * (size - 1)
    return [
        {
            "length": length,
            "expected": _expected(size, len(graph.senders) / size, length),
            "actual": {
                "simple": simple[length - 1] / pairs if simple else None,
                "walks": walks[length - 1] / pairs if walks else None,
                "walks_up_to": sum(walks[:length]) / pairs if walks else None,
            },
        }
        for length in range(1, LONGEST + 1)
    ]


def _expected(size: int, neighbors: float, length: int) -> dict[str, float]:
    s = neighbors / (size - 1)
    p = max(0.0, (neighbors - 1) / (size - 2))  # as printed it is negative below one neighbor each
    if length == 1:
        return {"simple": s, "walks": s, "walks_up_to": s}
    return {
        "simple": math.perm(size - 2, length - 1) * s * p ** (length - 1),
        "walks": ((size - 2) * s) ** (length - 1) * p,
        "walks_up_to": sum(((size - 2) * s) ** steps * p for steps in range(length)),
    }


def _walks(graph: Graph) -> list[float]:
    """How many walks of each length end elsewhere than they began."""
    adjacency = np.zeros((len(graph), len(graph)))
    adjacency[graph.senders, graph.receivers] = 1
    powers = [adjacency]
    while len(powers) < LONGEST:
        powers.append(powers[-1] @ adjacency)
    return [float(power.sum() - power.trace()) for power in powers]


def _simple_paths(graph: Graph) -> list[int]:
    """How many paths of each length repeat no node. They are followed against the arcs."""
    senders = [graph.senders_of(node).tolist() for node in range(len(graph))]
    sender_bits = [sum(1 << sender for sender in heard) for heard in senders]
    counts = [0] * LONGEST

    def extend(node: int, visited: int, length: int) -> None:
        counts[length] += (sender_bits[node] & ~visited).bit_count()
        if length + 1 < LONGEST:
            for sender in senders[node]:
                if not visited >> sender & 1:
                    extend(sender, visited | 1 << sender, length + 1)

    for node in range(len(graph)):
        extend(node, 1 << node, 0)
    return counts


def exposure(graph: Graph, faulty: Mask) -> NDArray[np.float64]:
    """The share of each state that came from faulty agents, when everyone else takes plain means.

    One row for each node and one column for each of `EXPOSURE_ROUNDS`.
    """
    shares = np.zeros((len(graph), len(EXPOSURE_ROUNDS)))
    if not faulty.any():
        return shares
    values_averaged = np.diff(graph.first_arc) + 1
    share = faulty.astype(float)
    for step in range(1, EXPOSURE_ROUNDS[-1] + 1):
        heard = np.bincount(graph.receivers, share[graph.senders], minlength=len(graph))
        share = np.where(faulty, 1.0, (share + heard) / values_averaged)
        if step in EXPOSURE_ROUNDS:
            shares[:, EXPOSURE_ROUNDS.index(step)] = share
    return shares
