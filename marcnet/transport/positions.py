"""The true position of one sender, which travels in its frames under `links.range`."""

from collections import deque

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.proximity import Proximity


class Trail:
    """Its positions in the rounds that a receiver has yet to use."""

    def __init__(self, proximity: Proximity, rounds: int) -> None:
        self._proximity = proximity
        self._ahead: deque[tuple[int, Array]] = deque(maxlen=rounds)
        self._position = self._unknown = np.full(proximity.size, np.nan)

    def note(self, round: int, position: bytes | None, payload: bytes | None) -> None:
        """Another program may send no position. Its value is then all that is known of it."""
        if position is not None:
            is_whole = len(position) == self._unknown.nbytes
            found = np.frombuffer(position, "<f8") if is_whole else self._unknown
        elif payload is not None and self._proximity.components:
            found = self._proximity.position(np.frombuffer(payload, "<f8"), None)
        else:
            return
        while self._ahead and self._ahead[-1][0] >= round:  # of the sender's last life
            self._ahead.pop()
        self._ahead.append((round, found))

    def at(self, round: int) -> Array:
        """The newest up to this round."""
        while self._ahead and self._ahead[0][0] <= round:
            self._position = self._ahead.popleft()[1]
        return self._position
