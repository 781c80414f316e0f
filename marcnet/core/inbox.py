"""What a behavior sees of its neighbors at one step."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from marcnet.core.arrays import Array, frozen, wrap

Shapes = Mapping[str, tuple[int, ...]]


class Layout:
    """How a value and its named fields lie side by side in one flat payload."""

    def __init__(self, size: int, fields: Shapes, bookkeeping: Collection[str] = ()) -> None:
        self.size = size
        self.fields = dict(fields)
        self.data_fields = [name for name in fields if name not in bookkeeping]
        self.slices: dict[str, slice] = {}
        self.width = size
        for name, shape in fields.items():
            self.slices[name] = slice(self.width, self.width + math.prod(shape))
            self.width += math.prod(shape)

    def positions_in(self, other: "Layout") -> Array:
        """Where each of our numbers lies in the other's payload; -1 for a field that it lacks."""
        positions = np.arange(self.width)
        for name, span in self.slices.items():
            shared = other.fields.get(name) == self.fields[name]
            positions[span] = np.arange(other.width)[other.slices[name]] if shared else -1
        return positions

    def split_fields(self, payload: Array) -> dict[str, Array]:
        return {
            name: payload[:, self.slices[name]].reshape(len(payload), *shape, *payload.shape[2:])
            for name, shape in self.fields.items()
        }


class Inbox:
    """The newest value from each neighbor, in the order of `senders`. All arrays are read-only.

    values  (neighbors, d), always finite; the agent's own state where `usable` is false
    usable  (neighbors,), false where nothing has come or the value has expired
    count   how many rows are usable
    age     (neighbors,), the agent's own steps since each row arrived or was due; 0 is new
    fields  each named field with neighbors on axis 0; zero where a neighbor has sent none

    A class that sets `backlog` also gets `arrivals`, and one with a `sense` gets `sensed`.
    """

    __slots__ = (
        "_arrivals",
        "_complete",
        "_layout",
        "age",
        "count",
        "payload",
        "senders",
        "sensed",
        "usable",
        "values",
    )
    sensed: Any

    def __init__(
        self,
        senders: Any,
        layout: Layout,
        payload: Array,
        age: Array,
        usable: Array,
        state: Array,
        complete: bool = False,
        circle: bool = False,
    ) -> None:
        self.senders = senders
        self.payload = payload
        self.age = age
        self.usable = usable
        self.count: Any = len(usable)
        self._complete = complete
        self._layout = layout
        values = payload[:, : layout.size] if layout.fields else payload
        if circle or not complete:
            own = state if np.isfinite(state).all() else np.where(np.isfinite(state), state, 0.0)
            if circle:
                # Each heading moves to the turn nearest our own, so any law works across ±π.
                values = own + wrap(values - own)
            if not complete:
                values = np.where(usable[:, None], values, own)
                self.count = np.add.reduce(usable)
        values.setflags(False)  # type: ignore[call-arg]  # write=False, at half the cost
        self.values = values

    def of_member(self, column: int, senders: Any) -> "Inbox":
        """What one agent of a batch sees."""
        inbox = Inbox.__new__(Inbox)
        inbox.senders, inbox._layout, inbox._complete = senders, self._layout, self._complete
        inbox.payload, inbox.values = self.payload[..., column], self.values[..., column]
        inbox.age, inbox.usable = self.age[:, column], self.usable[:, column]
        inbox.count = self.count if self._complete else self.count[column]
        if hasattr(self, "_arrivals"):
            waves = (wave.of_member(column, senders) for wave in self._arrivals)
            inbox._arrivals = tuple(wave for wave in waves if wave.count)
        return inbox

    @property
    def fields(self) -> dict[str, Array]:
        return self._layout.split_fields(frozen(self.payload))  # on demand: many steps read none

    @property
    def arrivals(self) -> "tuple[Inbox, ...]":
        """All that came since the last step, oldest first, as inboxes of new messages alone."""
        if not hasattr(self, "_arrivals"):
            raise AttributeError(
                "inbox.arrivals needs a bound in the class, such as `backlog = 16`"
            )
        return self._arrivals

    def add_arrivals(self, payloads: Array, arrived: Array, state: Array, circle: bool) -> None:
        age = frozen(np.zeros_like(self.age))
        self._arrivals: tuple[Inbox, ...] = tuple(
            Inbox(self.senders, self._layout, payload, age, usable, state, circle=circle)
            for payload, usable in zip(payloads, frozen(arrived), strict=True)
        )

    def __len__(self) -> int:
        return len(self.usable)

    def mask(self, numbers: Array) -> Array:
        """One finite number for each neighbor, with zero where the row is not usable."""
        return numbers if self._complete else numbers * self.usable
