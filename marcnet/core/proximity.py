"""Links that work only while their ends are close: `links.range`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from marcnet.core.arrays import Array, length

Readings = Callable[[], Mapping[str, Any]]


class Proximity(Struct, frozen=True):
    """Where agents truly are, and how far a message carries. What they send plays no part."""

    range: float | None  # None where the position serves figures alone
    components: tuple[int, ...]  # of the state, that are the position
    readings: tuple[str, ...] = ()  # or else, those of a device

    @property
    def size(self) -> int:
        return len(self.components or self.readings)

    def position(self, state: Array, readings: Readings | None) -> Array:
        if self.components:
            return state[list(self.components)]
        assert readings
        now = readings()
        return np.array([now[name] for name in self.readings], float)

    def near(self, own: Array, senders: Array) -> Array:
        """Which senders are in range. One whose position is not known, as NaN, is not."""
        assert self.range
        return length(senders - own) <= self.range
