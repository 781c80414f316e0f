"""One incoming link: which frames to believe, and whether its sender is alive. No sockets here.

Whatever arrives is untrusted. Only a frame of the right shape and of a plausible round is queued,
and only such a frame, or its repeat, is a sign of life.
"""

from collections import deque

from marcnet.core.inbox import Layout
from marcnet.transport.frames import (
    FINAL,
    REPEAT,
    WAITING,
    Frame,
    PlacedFrame,
    Undecodable,
    decode,
    decode_placed,
    window,
)
from marcnet.transport.positions import Trail
from marcnet.transport.transit import FIELD, Transit

_CLOCK_SLACK = 1.25  # how much faster than its stated rate a sender may seem
_RESEND_SECONDS = 0.3  # in which a sender answers a new subscription with its recent rounds


class Neighbor:
    def __init__(
        self, receiver: str, layout: Layout, rate: float | None, in_step: bool, afar: bool = False
    ) -> None:
        """`rate` is the sender's, or None in lockstep. `in_step`: it starts at round 0 with us.

        `afar`: it is on another machine, so an async frame may come twice, and tells its age.
        """
        self._transit = Transit() if afar and rate else None
        self._receiver, self._layout, self._rate = receiver, layout, rate
        self._value_bytes = 8 * layout.size
        self._bare_bytes = -1 if layout.fields else self._value_bytes  # of a whole payload
        self._window = window(layout.size)
        # Each a round, its payload, when it came, and how old it was by then.
        self.pending: deque[tuple[int, bytes | None, float, float]] = deque()
        self.newest = -1
        self._epoch: int | None = None
        self._retired: deque[int | None] = deque(maxlen=16)
        self._anchor, self._anchored_at = 0, 0.0
        self._believes_any_round = not in_step
        self._checked_to = -1  # while rounds follow each other up to this one, all is plausible
        self.heard_at = self._overtaken_at = 0.0
        self.given_up = self.final = self.waiting = False
        self._last_payload: bytes | None = None
        self.lost = self.skipped = self.rejected = 0
        self.trail: Trail | None = None  # under `links.range`

    @property
    def has_spoken_its_last(self) -> bool:
        """Whether it has finished on a value, and that has been taken."""
        return self.final and self._last_payload is not None and not self.pending

    def believe_any_round(self) -> None:
        """After a silence, in which the sender may have got anywhere."""
        self._believes_any_round, self._checked_to = True, -1

    def accept(self, data: bytes, now: float, own_round: int) -> bool:
        """Take one frame; returns whether it brought a new round."""
        try:
            frame = decode_placed(data) if self.trail else decode(data)
            payload = frame.value
            if type(payload) is not bytes or len(payload) != self._bare_bytes:
                payload = self._unpack(frame)
        except Undecodable:
            self.rejected += 1
            return False
        round = frame.round
        is_next = round == self.newest + 1 and frame.epoch == self._epoch
        if not ((is_next and round <= self._checked_to) or self._admit(frame, now, own_round)):
            return False
        age = self._transit.age((frame.fields or {}).get(FIELD), now) if self._transit else 0.0
        self.pending.append((round, payload, now, age))
        if self.trail and isinstance(frame, PlacedFrame):
            self.trail.note(round, frame.position, payload)
        self.newest, self.heard_at, self._last_payload = round, now, payload
        self.final = frame.flags & FINAL != 0
        self.given_up = self.waiting = False
        return True

    def _admit(self, frame: Frame, now: float, own_round: int) -> bool:
        """Whether the frame's round is new and plausible. If so, there is room for it."""
        round = frame.round
        if frame.epoch == self._epoch and round <= self.newest:
            if not frame.flags & REPEAT:
                self.rejected += not self._transit
            elif round == self.newest:
                self.heard_at, self._believes_any_round = now, False
                self.final, self.waiting = bool(frame.flags & FINAL), bool(frame.flags & WAITING)
            return False

        if self._epoch is None and self._rate is None and 0 < own_round < round:
            # We have restarted, and a live frame has overtaken the copies that we are owed.
            self._overtaken_at = self._overtaken_at or now
            if now - self._overtaken_at < _RESEND_SECONDS:
                return False
        if self._believes_any_round and frame.epoch not in self._retired:
            self._anchor, self._anchored_at, self._believes_any_round = round, now, False
        if self._rate is None:
            horizon: float = max(own_round, self._anchor) + 2 * self._window
        else:
            horizon = self._anchor + 64 + (now - self._anchored_at + 1) * self._rate * _CLOCK_SLACK
        if round > horizon or (frame.epoch != self._epoch and frame.epoch in self._retired):
            self.rejected += 1
            return False

        if frame.epoch == self._epoch:
            self.lost += round - self.newest - 1
        else:
            self._retired.append(self._epoch)
            self._epoch = frame.epoch
            self._transit = self._transit and Transit()  # its machine may have rebooted
            # A lockstep receiver that lags still needs the rounds of the sender's last life.
            while self.pending and (self._rate or self.pending[-1][0] >= round):
                self.skipped += self.pending.pop()[1] is not None
        if len(self.pending) > 2 * self._window:
            self.skipped += self.pending.popleft()[1] is not None
        self._checked_to = min(int(horizon), round + 2 * self._window - len(self.pending))
        return True

    def _unpack(self, frame: Frame) -> bytes | None:
        value = frame.value.get(self._receiver) if isinstance(frame.value, dict) else frame.value
        if value is None:
            return None
        parts, sizes = [value], [self._value_bytes]
        for name, span in self._layout.slices.items():
            sizes.append(8 * (span.stop - span.start))
            field = (frame.fields or {}).get(name)
            field = field.get(self._receiver) if isinstance(field, dict) else field
            parts.append(bytes(sizes[-1]) if field is None else field)
        if list(map(len, parts)) != sizes:
            raise ValueError("wrong size")
        return b"".join(parts)

    def is_awaited(self, round: int) -> bool:
        """Whether lockstep must wait. A sender more than a window behind is heard, not awaited."""
        return round - self._window <= self.newest < round and not (self.given_up or self.final)

    def take(self, round: int) -> bytes | None:
        """The newest payload up to this round."""
        pending, payload = self.pending, None
        while pending and pending[0][0] <= round:
            self.skipped += payload is not None
            payload = pending.popleft()[1]
        return payload
