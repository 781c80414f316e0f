"""Which neighbors have fallen silent, and when lockstep stops waiting. No socket or clock here."""

from collections.abc import Iterator, Sequence
from typing import Literal

from marcnet.transport.neighbor import Neighbor
from marcnet.transport.timing import Timing

# "redial" asks for a new socket. The others are events for the log.
Finding = Literal["redial", "silent", "back", "deadline"]


class Liveness:
    def __init__(
        self, neighbors: Sequence[Neighbor], timing: Timing, lockstep: bool, now: float
    ) -> None:
        self._neighbors, self._timing, self._lockstep = neighbors, timing, lockstep
        self._silent = [False] * len(neighbors)
        self._dialed_at = [0.0] * len(neighbors)
        self.awake_since = self._pulsed_at = now  # silence counts only while we were listening
        self._stuck_at = (-1, 0.0)  # a round, and when a pulse first found us there

    def pulse(self, now: float, round: int, under_way: bool) -> list[tuple[Finding, int]]:
        """Call it once a pulse, after reading the sockets. Each finding has its neighbor's row."""
        if not under_way or now - self._pulsed_at > 3 * self._timing.pulse:
            self.awake_since = now
        self._pulsed_at = now
        if self._stuck_at[0] != round or not under_way:
            self._stuck_at = (round, now)
        rows = [row for row, each in enumerate(self._neighbors) if under_way and not each.final]
        return [(finding, row) for row in rows for finding in self._judge(row, round, now)]

    def waited(self, round: int, now: float) -> float:
        """For how long pulses have found this agent in this round."""
        stuck_round, since = self._stuck_at
        return now - max(since, self.awake_since) if stuck_round == round else 0.0

    def _judge(self, row: int, round: int, now: float) -> Iterator[Finding]:
        neighbor, timing, dialed_at = self._neighbors[row], self._timing, self._dialed_at[row]
        silence = now - max(neighbor.heard_at, self.awake_since)
        dialing = dialed_at > neighbor.heard_at  # a new subscriber keeps trying by itself
        if silence > timing.redial and (not dialing or now - dialed_at > 5 * timing.redial):
            self._dialed_at[row] = now
            neighbor.believe_any_round()
            yield "redial"
        if silence > timing.deadline and not self._silent[row]:
            self._silent[row] = True
            yield "silent"
        elif self._silent[row] and now - neighbor.heard_at < timing.deadline:
            self._silent[row] = False
            yield "back"
        if self._lockstep and neighbor.is_awaited(round):
            # One that waits for another must get the time to give that one up first.
            patience = timing.patience * (3 if neighbor.waiting else 1)
            if silence > timing.deadline or self.waited(round, now) > patience:
                neighbor.given_up = True
                yield "deadline"
