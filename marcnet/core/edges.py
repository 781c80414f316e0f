"""The numbers that the graph has on an agent's incoming links: a behavior's `edges`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from marcnet.core.arrays import Array, frozen
from marcnet.errors import suggest


class NoEdgeData(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would show it in quotes


class Edges(Mapping[str, Array]):
    """Each edge attribute by name: (neighbors,), or (neighbors, k) for a list. Read-only."""

    def __init__(
        self, columns: Mapping[str, Array], arcs: Array, senders: Any, fill: float | None = None
    ) -> None:
        """`columns` cover all arcs. `fill` stands in where one of these `arcs` has no value."""
        self._columns, self._arcs, self._senders, self._fill = columns, arcs, senders, fill
        self._taken: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._taken:
            if name not in self._columns:
                raise NoEdgeData(
                    f"the graph's edges have no numbers named {name!r}; "
                    + suggest(str(name), self._columns)
                )
            values = self.get(name, np.nan if self._fill is None else self._fill)
            if len(gaps := np.argwhere(np.isnan(values))):
                sender = np.asarray(self._senders)[(gaps[0, 0], gaps[0, -1])[: self._arcs.ndim]]
                raise NoEdgeData(
                    f"the link from {sender} has no {name!r}, or two different ones; give it one, "
                    f"or write self.edges.get({name!r}, default)"
                )
            self._taken[name] = values
        return self._taken[name]

    def get(self, name: str, default: Any = None) -> Any:
        """With `default` for each link that has no value."""
        if default is None:
            return self[name] if name in self._columns else None
        default = np.asarray(default, float)
        if name in self._columns:
            values = self._columns[name][self._arcs]
            values = np.where(np.isnan(values), default, values)
        else:
            values = np.full(self._arcs.shape + default.shape, default)
        if self._arcs.ndim > 1:  # the batch's axis comes last
            values = np.ascontiguousarray(np.moveaxis(values, 1, -1))
        return frozen(values)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
