"""Every message that reaches an agent, for a behavior that needs more than the newest."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np

from marcnet.core.arrays import Array


class Backlog:
    """Unlike a delay line, it keeps messages that arrive together, or that have been overtaken."""

    def __init__(self, most: int, width: int, links: tuple[int, ...]) -> None:
        """A step gets the newest `most` from each neighbor."""
        self._most, self._width, self._links = most, width, links
        self._due: dict[int, list[tuple[Array, Array]]] = defaultdict(list)  # by step
        self._now = 0
        self.dropped = np.zeros(links, np.int64)

    def put(self, payload: Array, lag: Any, kept: Array | None) -> None:
        kept = np.ones(self._links, bool) if kept is None else kept
        if np.ndim(lag) == 0:
            self._due[self._now + int(lag)].append((payload, kept.copy()))
            return
        lags = np.broadcast_to(lag, self._links)
        for steps in np.unique(lags[kept]).tolist():
            self._due[self._now + steps].append((payload, kept & (lags == steps)))

    def take(self, near: Array | None) -> tuple[Array, Array]:
        """This step's payloads and which links have one, in waves on axis 0, oldest first."""
        due = self._due.pop(self._now, [])
        self._now += 1
        count = sum((arrived for _, arrived in due), np.zeros(self._links, np.int64))
        if count.max(initial=0) > self._most:
            warnings.warn(
                f"a neighbor had more than backlog = {self._most} messages for one step; the "
                "oldest were dropped, and count as superseded",
                stacklevel=1,
            )
        taken = np.minimum(count, self._most) * (True if near is None else near)
        self.dropped += count - taken
        waves = np.arange(taken.max(initial=0)).reshape(-1, *[1] * count.ndim)
        payloads = np.zeros((len(waves), self._links[0], self._width, *self._links[1:]))
        wave = taken - count  # of each link's next message; negative for one that is dropped
        for payload, arrived in due:
            span = slice(max(0, wave.min(initial=len(waves))), wave.max(initial=0) + 1)
            goes = arrived & (wave == waves[span])
            np.copyto(payloads[span], payload, where=goes[:, :, None])
            wave += arrived
        return payloads, waves < taken
