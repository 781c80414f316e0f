"""Who hears whom."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from marcnet.errors import InputError

MAX_NODES = 1_000_000
MAX_ARCS = 20_000_000

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]


def check_size(nodes: int, arcs: int = 0) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"{nodes:,} nodes are more than the limit of {MAX_NODES:,}")
    if arcs > MAX_ARCS:
        raise InputError(f"{arcs:,} arcs are more than the limit of {MAX_ARCS:,}")


def natural_order(name: str) -> tuple[int, int, str]:
    """Numbers in order of size, then words."""
    return (0, len(name), name) if name.isascii() and name.isdigit() else (1, 0, name)


def _attributes(edges: Sequence[Sequence[Any]]) -> dict[str, Floats]:
    columns: dict[str, Floats] = {}
    for row, edge in enumerate(edges):
        data = edge[2] if len(edge) > 2 else {}
        for name, value in (data if isinstance(data, dict) else {"weight": data}).items():
            if name not in columns:
                columns[name] = np.full((len(edges), *np.shape(value)), np.nan)
            if np.shape(value) != columns[name].shape[1:]:
                raise InputError(
                    f"{name!r} has another length from {edge[0]} to {edge[1]} than on other edges"
                )
            columns[name][row] = value
    return columns


@dataclass(frozen=True, eq=False)
class Graph:
    """A directed graph in one canonical order, so that how it was written changes no result.

    Nodes are indices into `names`. Arc i runs from `senders[i]` to `receivers[i]`, and arcs are
    sorted by receiver, then by sender.
    """

    names: tuple[str, ...]
    senders: Indices
    receivers: Indices
    self_loops: int = 0  # how many were dropped
    repeated_edges: int = 0
    # Weights and other numbers, (arcs,) or (arcs, k); NaN where an arc has none, or several.
    attributes: dict[str, Floats] = field(default_factory=dict)
    reading: str = ""  # how its file was read, in one line

    @classmethod
    def from_edges(
        cls, edges: Iterable[Sequence[Any]], nodes: Iterable[object] = (), directed: bool = True
    ) -> Self:
        """Build from (sender, receiver) names; `nodes` adds those that no edge mentions.

        An edge's third entry is its weight, or a table of its attributes.
        """
        edges = list(edges)
        ends = [str(end) for edge in edges for end in edge[:2]]
        names = sorted({*ends, *map(str, nodes)}, key=natural_order)
        index = {name: i for i, name in enumerate(names)}
        pairs = np.array([index[end] for end in ends], dtype=np.intp).reshape(-1, 2)
        return cls.from_indices(names, pairs[:, 0], pairs[:, 1], directed, _attributes(edges))

    @classmethod
    def from_indices(
        cls,
        names: Sequence[str],
        senders: Indices,
        receivers: Indices,
        directed: bool = True,
        attributes: Mapping[str, Floats] | None = None,
    ) -> Self:
        """Build from arcs between positions in `names`, which are in canonical order already."""
        size = len(names)
        check_size(size, len(senders))
        proper = senders != receivers
        codes = (receivers * size + senders)[proper]
        copies = 1 if directed else 2
        if not directed:
            codes = np.concatenate([codes, (senders * size + receivers)[proper]])
        ranked = np.sort(codes)
        firsts = np.flatnonzero(np.diff(ranked, prepend=-1))
        check_size(size, len(firsts))
        merged = {}
        if attributes:
            order = np.argsort(codes)
            for name, given in attributes.items():
                values = np.concatenate([given[proper]] * copies)[order]
                low, high = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
                merged[name] = np.where((low == high) & np.isfinite(low), low, np.nan)
        arcs = ranked[firsts]
        loops, repeats = int((~proper).sum()), (len(codes) - len(arcs)) // copies
        return cls(tuple(names), arcs % size, arcs // size, loops, repeats, merged)

    def with_arcs(self, senders: Indices, receivers: Indices) -> Self:
        """This graph with more arcs. Those that are new have NaN for every attribute."""
        attributes = {
            name: np.concatenate([old, np.full((len(senders), *old.shape[1:]), np.nan)])
            for name, old in self.attributes.items()
        }
        more = self.from_indices(
            self.names,
            np.concatenate([self.senders, senders]),
            np.concatenate([self.receivers, receivers]),
            attributes=attributes,
        )
        return replace(
            more,
            self_loops=self.self_loops,
            repeated_edges=self.repeated_edges,
            reading=self.reading,
        )

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def first_arc(self) -> Indices:
        """Node i receives on arcs `first_arc[i]` up to `first_arc[i + 1]`."""
        return np.searchsorted(self.receivers, np.arange(len(self) + 1))

    def senders_of(self, node: int) -> Indices:
        return self.senders[self.first_arc[node] : self.first_arc[node + 1]]

    def receivers_of(self, node: int) -> Indices:
        receivers, first = self._by_sender
        return receivers[first[node] : first[node + 1]]

    @cached_property
    def _by_sender(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.senders, kind="stable")
        return self.receivers[order], np.searchsorted(self.senders[order], np.arange(len(self) + 1))
