"""r-robustness, (r, s)-robustness and what they promise for W-MSR.

A graph is r-robust if, of any two disjoint sets of nodes, one has a member that hears r nodes
outside its own set. It is (r, s)-robust if the two sets have s such members between them, or one
has no other kind. Both are from LeBlanc, Zhang, Koutsoukos and Sundaram, "Resilient Asymptotic
Consensus in Robust Networks".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from marcnet.topology.graph import Graph
from marcnet.topology.robustness_bound import known_robustness
from marcnet.topology.roots import Flow, leading_groups
from marcnet.topology.subsets import MAX_EXACT_NODES, Subsets

MAX_SOLVER_NODES = 200
SOLVER_SECONDS = 5.0

Pair = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Robustness:
    low: int
    high: int
    method: str
    defeating: Pair | None  # no member of either set hears more than `high` from outside it
    largest_s: dict[int, int] | None = None  # by r, on small graphs

    @property
    def faults_in_total(self) -> int | None:
        """W-MSR survives F liars that tell everyone the same iff (F + 1, F + 1)-robust."""
        if not self.largest_s:
            return self.faults_per_neighborhood  # (2F + 1)-robust implies that
        return max(r - 1 for r, s in self.largest_s.items() if s >= r)

    @property
    def faults_per_neighborhood(self) -> int | None:
        """W-MSR survives F liars of any kind among each agent's senders if (2F + 1)-robust."""
        return (self.low - 1) // 2 if self.low else None


def robustness(graph: Graph, solver_seconds: float = SOLVER_SECONDS) -> Robustness:
    size = len(graph)
    if size == 1:
        return Robustness(1, 1, "exhaustive", None, {1: 1})  # by convention
    groups = leading_groups(graph, np.ones(size, dtype=bool))
    if len(groups) == 2:  # 1-robust and rooted are the same thing
        return Robustness(0, 0, "bounds", (groups[0], groups[1]), {})
    if size > MAX_EXACT_NODES:
        return bounded(graph, solver_seconds)
    subsets = Subsets(graph)
    pair = subsets.weakest_pair()
    r = _reach(graph, pair)
    return Robustness(r, r, "exhaustive", pair, {k: subsets.largest_s(k) for k in range(1, r + 1)})


def bounded(graph: Graph, solver_seconds: float) -> Robustness:
    """Quick bounds for a rooted graph, which the solver then narrows if it can."""
    size = len(graph)
    low = known_robustness(graph)
    pair = min(_likely_splits(graph), key=lambda pair: _reach(graph, pair))
    high = _reach(graph, pair)
    if low == high or size > MAX_SOLVER_NODES or not solver_seconds or not find_spec("scipy"):
        return Robustness(low, high, "bounds", pair)

    from marcnet.analysis.solver import improve

    low, better = improve(graph, low, high, solver_seconds)
    pair = better or pair
    return Robustness(low, _reach(graph, pair), "solver", pair)


def _likely_splits(graph: Graph) -> Iterator[Pair]:
    """The node that hears least against the rest; halves by name; halves by distance from it."""
    size = len(graph)
    loner = int(np.argmin(np.diff(graph.first_arc)))
    by_name = list(range(size))
    by_distance = Flow(size, graph.senders, graph.receivers).both_ways().search(loner)
    yield [loner], by_name[:loner] + by_name[loner + 1 :]
    for order in by_name, by_distance:
        yield sorted(order[: size // 2]), sorted(order[size // 2 :])


def _reach(graph: Graph, pair: Pair) -> int:
    """The most that any member of either set hears from outside its own."""
    side = np.zeros(len(graph), dtype=np.int8)
    side[pair[0]], side[pair[1]] = 1, 2
    own = side[graph.receivers]
    crossing = (own > 0) & (own != side[graph.senders])
    return int(np.bincount(graph.receivers[crossing], minlength=1).max())
