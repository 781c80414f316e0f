"""Who can reach whom. Every run asks this as it starts, so all of it takes linear time."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from marcnet.topology.graph import Graph, Indices

Mask = NDArray[np.bool_]


class Flow:
    """Arcs laid out for searching along them."""

    def __init__(self, size: int, tails: Indices, heads: Indices) -> None:
        self.size, self.tails, self.heads = size, tails, heads
        self._first = [0, *np.bincount(tails, minlength=size).cumsum().tolist()]
        # Plain lists: a NumPy call for each level would crawl round a long ring.
        self._next = (np.sort(tails * size + heads) % size).tolist()

    @classmethod
    def among(cls, graph: Graph, members: Mask) -> Self:
        inside = members[graph.senders] & members[graph.receivers]
        return cls(len(graph), graph.senders[inside], graph.receivers[inside])

    def backward(self) -> "Flow":
        return Flow(self.size, self.heads, self.tails)

    def both_ways(self) -> "Flow":
        return Flow(self.size, np.r_[self.tails, self.heads], np.r_[self.heads, self.tails])

    def search(self, start: int, seen: bytearray | None = None) -> list[int]:
        """The nodes that `start` reaches, nearest first, marking and avoiding those `seen`."""
        seen = bytearray(self.size) if seen is None else seen
        first, following = self._first, self._next
        seen[start] = True
        found = [start]
        for node in found:
            for other in following[first[node] : first[node + 1]]:
                if not seen[other]:
                    seen[other] = True
                    found.append(other)
        return found

    def cover(self, members: Mask) -> list[int]:
        """The start of each search, when searches are made until all members are found.

        Nothing found earlier reaches the last start. So if any node is a root, that one is.
        """
        seen = bytearray(self.size)
        starts = []
        for node in np.flatnonzero(members).tolist():
            if not seen[node]:
                starts.append(node)
                self.search(node, seen)
        return starts


def is_rooted(graph: Graph, honest: Mask) -> bool:
    """Whether some honest agent reaches all the others through honest agents alone."""
    flow = Flow.among(graph, honest)
    starts = flow.cover(honest)
    if len(starts) < 2:
        return bool(starts)
    return len(flow.search(starts[-1])) == int(honest.sum())


def leading_groups(graph: Graph, members: Mask) -> list[list[int]]:
    """One group, the roots, if the members are rooted; else two that hear no other member."""
    flow = Flow.among(graph, members)
    backward = flow.backward()
    unreached = members.copy()
    groups: list[list[int]] = []
    while unreached.any() and len(groups) < 2:
        leader = flow.cover(unreached)[-1]
        groups.append(sorted(backward.search(leader)))
        unreached[flow.search(leader)] = False
    return sorted(groups)
