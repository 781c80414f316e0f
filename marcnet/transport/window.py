"""How far a lockstep sender may run ahead of its receivers. No socket or clock here."""

from collections.abc import Collection


class Window:
    """The sender keeps its last `size` rounds, and receivers say which they have reached."""

    def __init__(self, size: int, receivers: Collection[str]) -> None:
        self.size, self._receivers = size, receivers
        self._reached: dict[str, tuple[int, float]] = {}  # a round, and when we heard of it
        self.limit = size - 1  # before this round, `is_full` need not be asked

    def acknowledge(self, receiver: str, round: int, now: float) -> None:
        if receiver in self._receivers:
            self._reached[receiver] = (round, now)

    @property
    def oldest_needed(self) -> int:
        """The first round that a receiver which has just connected may lack."""
        everyone = len(self._reached) == len(self._receivers) > 0
        return min(round for round, _ in self._reached.values()) if everyone else 0

    def is_full(self, round: int, heard_since: float) -> bool:
        """Whether one more round would push out one that a live receiver still needs.

        A receiver that has fallen out of the window holds nobody back until it is in it again.
        """
        live = (reached for reached, heard_at in self._reached.values() if heard_at >= heard_since)
        limits = (reached + self.size - 1 for reached in live)
        self.limit = min([round + self.size // 4, *(each for each in limits if each >= round)])
        return self.limit == round
