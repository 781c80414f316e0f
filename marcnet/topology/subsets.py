"""Exact robustness of a small graph, from one table entry for each set of nodes.

A set is an integer with a bit for each member. The definitions range over 3ⁿ pairs of disjoint
sets; a running minimum over subsets finds each set's best partner in n·2ⁿ steps.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from marcnet.topology.graph import Graph

MAX_EXACT_NODES = 22
_BARRED = 100  # above any true cost, and two of them still fit in a byte

Table = NDArray[np.uint8]


class Subsets:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.sets = np.arange(1 << len(graph), dtype=np.uint32)

    def robustness(self) -> int:
        """The largest r for which a graph of two or more nodes is r-robust."""
        reach = self._reach()
        return int(np.maximum(reach, self._best_partner(reach)).min())

    def weakest_pair(self) -> tuple[list[int], list[int]]:
        """The two disjoint sets in which the most that any member hears from outside is least."""
        reach = self._reach()
        first = int(np.argmin(np.maximum(reach, self._best_partner(reach))))
        second = int(np.argmin(np.where(self.sets & first, _BARRED, reach)))
        return self._members(first), self._members(second)

    def largest_s(self, r: int) -> int:
        """The largest s, at most n, for which the graph is (r, s)-robust."""
        reached = np.zeros(len(self.sets), dtype=np.uint8)
        for heard in self._heard_from_outside():
            reached += heard >= r
        # A set whose members are all reached satisfies the definition with any partner.
        reached[reached == np.bitwise_count(self.sets)] = _BARRED
        return min(len(self.graph), int((reached + self._best_partner(reached)).min()))

    def _reach(self) -> Table:
        """For every set, the most that a member hears from outside it."""
        reach = np.zeros(len(self.sets), dtype=np.uint8)
        for heard in self._heard_from_outside():
            np.maximum(reach, heard, out=reach)
        reach[0] = _BARRED
        return reach

    def _heard_from_outside(self) -> Iterator[Table]:
        """For each node and every set: its senders outside the set, or 0 if it is no member."""
        # A count is the sum of those in the high and the low bits, which have few values each.
        shift = len(self.graph) // 2
        high, low = self.sets[:: 1 << shift, None], self.sets[: 1 << shift]
        for node in range(len(self.graph)):
            senders = sum(1 << sender for sender in self.graph.senders_of(node).tolist())
            above, below = senders >> shift << shift, senders % (1 << shift)
            heard = np.bitwise_count(~high & above) + np.bitwise_count(~low & below)
            heard *= ((low if node < shift else high) >> node & 1).astype(np.uint8)
            yield heard.ravel()

    def _best_partner(self, cost: Table) -> Table:
        """For every set, the least cost among the sets disjoint from it."""
        least = cost.reshape(-1, 1 << len(self.graph) // 2)
        for _ in range(2):  # the low bits, then the high: as whole rows, which NumPy does quickly
            least = least.T.copy()
            for bit in range(len(least).bit_length() - 1):
                halves = least.reshape(-1, 2, least.shape[1] << bit)
                np.minimum(halves[:, 0], halves[:, 1], out=halves[:, 1])
        return least.ravel()[::-1]  # counting down complements every set

    def _members(self, bits: int) -> list[int]:
        return [node for node in range(len(self.graph)) if bits >> node & 1]
