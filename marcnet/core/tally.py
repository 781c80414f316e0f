"""A count for each link, cheap enough to keep in every round of a sweep."""

import numpy as np

from marcnet.core.arrays import Array


class Tally:
    """Masks are added up in bytes, which is ten times quicker than in wide integers."""

    def __init__(self, links: tuple[int, ...]) -> None:
        self._on_all = self._masks = 0
        self._recent, self._earlier = np.zeros(links, np.uint8), np.zeros(links, np.int64)

    def add(self, mask: Array | None) -> None:
        """None stands for every link."""
        if mask is None:
            self._on_all += 1
            return
        self._recent += mask.view(np.uint8)
        self._masks += 1
        if self._masks % 255 == 0:
            self._earlier += self._recent
            self._recent[:] = 0

    def total(self) -> Array:
        total: Array = self._earlier + self._recent + self._on_all
        return total
