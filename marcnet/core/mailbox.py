"""The newest sound value from each neighbor, its age, and the fate of every message."""

from math import hypot
from typing import Any

import numpy as np

from marcnet.core.arrays import Array, frozen
from marcnet.core.backlog import Backlog
from marcnet.core.channel import Channel, DelayLine, Rounds
from marcnet.core.inbox import Inbox, Layout
from marcnet.core.settings import LARGEST, AgentConfig
from marcnet.core.tally import Tally

COUNTS = (
    "received",
    "lost",
    "superseded",
    "rejected",
    "steps_used",
    "total_age",
    "max_age",
    "expired",
)
_FEW = 24  # numbers that plain Python checks sooner than NumPy gets going


class _Ages:
    """Steps and ages by link. Each is one number until the links differ, and then an array."""

    without_news: Any = 0
    unusable: Any = 0
    expired: Any = 0
    total: Any = 0
    largest: Any = 0

    def count(
        self, age: Array, stale: Array, usable: Array, complete: bool, heard: Array | None
    ) -> None:
        if not complete:
            age = age * usable
            self.unusable += ~usable
            self.expired += _both(heard, ~usable)
        self.without_news += stale
        self.total = np.add(self.total, age, dtype=np.int64)
        self.largest = np.maximum(self.largest, age)


class Mailbox:
    """Messages come in waves of at most one for each link.

    A mask of None means "every link". That is the common case, and it costs no array work.
    """

    def __init__(
        self, config: AgentConfig, layout: Layout, counting: bool = True, backlog: int = 0
    ) -> None:
        """Without `counting`, only the messages received and lost are counted."""
        links = config.link_keys.shape
        self._senders, self._layout, self._circle = config.senders, layout, config.run.circle
        self._channel = channel = Channel(config, layout)
        lag = channel.longest_lag
        self._line = DelayLine(lag, layout.width, links) if lag else None
        self.delays = lag > 0
        self._backlog = Backlog(backlog, layout.width, links) if backlog else None
        self.near: Array | None = None  # under `links.range`, its driver says who is in range
        self._outages = sorted(config.outages, key=lambda outage: outage[0])
        self._expiry = config.expiry
        self._everyone = frozen(np.ones(links, bool))
        self._nobody = frozen(np.zeros(links, bool))
        self.all_new = frozen(np.zeros(links, np.int32))  # an inbox's ages, when all is well
        self._up: Array | None = None
        self._heard: Array | None = self._nobody
        self._new: Array | None = self._nobody
        self._payload = np.zeros((links[0], layout.width, *links[1:]))
        self._age = self.all_new
        self._late: Array | None = None  # the age at which each newest value came
        self._counting = counting
        self._steps = 0
        self._whole_waves = 0
        self._sent, self._received = Tally(links), Tally(links)  # in the other waves
        self._rejected: Any = 0  # one number until the links differ, and then an array
        self._ages = _Ages()
        self.draws = channel.noisy or channel.lossy or channel.duplicates or self.delays
        self._only_holds = not (channel.lossy or channel.duplicates or lag or backlog)

    def receive(
        self,
        payload: Array,
        rounds: Rounds,
        sent: Array | None = None,
        waited: Any = 0.0,
        late: Array | None = None,
    ) -> None:
        """Take the senders' messages of these `rounds`, which came `waited` seconds ago.

        `late` is their age by then, in steps, where a real network has held them up.
        """
        channel = self._channel
        few = payload.size <= _FEW
        size = hypot(*payload.ravel().tolist()) if few else np.vdot(payload, payload) ** 0.5
        if not size <= LARGEST:  # NaN fails this too
            sound = np.logical_and.reduce(np.abs(payload) <= LARGEST, axis=1)
            self._rejected += _both(sent, ~sound)
            payload, sent = np.where(sound[:, None], payload, 0.0), _both(sent, sound)
        if channel.noisy:
            payload = channel.add_noise(payload, rounds)
        if self._only_holds and sent is late is self._late is self._up is self.near is None:
            self._whole_waves += 1
            self._payload, self._new = payload, None
        else:
            self._sort(payload, rounds, sent, waited, late)

    def _sort(
        self, payload: Array, rounds: Rounds, sent: Array | None, waited: Any, late: Array | None
    ) -> None:
        """Count, drop, delay or hold each message of a wave in which they may differ."""
        channel = self._channel
        kept = sent if self._up is None else _both(sent, self._up)
        if self.near is not None:
            kept = _both(kept, self.near)
        if channel.lossy:
            kept = _both(kept, channel.survives(rounds, sent))
        if kept is None:
            self._whole_waves += 1
        else:
            self._sent.add(sent)
            self._received.add(kept)
        if self._counting and channel.duplicates:
            self._rejected += _both(kept, channel.is_copied(rounds))
        if late is not None or self._late is not None:
            arrived = self._everyone if kept is None else kept
            ages = [self.all_new if each is None else each for each in (late, self._late)]
            self._late = np.where(arrived, *ages) if np.any(ages) else None
        lag = channel.lag(rounds, waited) if self._line else 0
        if self._backlog:
            self._backlog.put(payload, lag, kept)
        if self._line:
            self._line.put(payload, lag, kept)
        else:
            self._hold(payload, kept)

    def _hold(self, payload: Array, arrived: Array | None) -> None:
        if arrived is None:
            self._payload, self._new = payload, None
        else:
            self._payload = np.where(arrived[:, None], payload, self._payload)
            self._new = None if self._new is None else self._new | arrived

    def keep_forever(self, finished: Array) -> None:
        """A finished neighbor's last value never expires, unless it already has."""
        current = self._everyone if self._new is None else self._new | (self._age <= self._expiry)
        self._expiry = np.where(finished & current, np.iinfo(np.int32).max, self._expiry)

    def prepare(self, round: int) -> None:
        """Apply the outages that are scheduled up to this round."""
        while self._outages and self._outages[0][0] <= round:
            _, links, down = self._outages.pop(0)
            up = np.where(links, not down, self._everyone if self._up is None else self._up)
            self._up = None if up.all() else up

    def open(self, state: Array) -> Inbox:
        """The inbox for the next step."""
        if self._line:
            self._hold(*self._line.take())
        if self.near is not None:  # a neighbor out of range is gone until it is heard again
            self._new, self._heard = _both(self._new, self.near), _both(self._heard, self.near)
        new, self._new = self._new, self._nobody
        self._steps += 1
        if new is None and self._late is not None:
            new = self._everyone
        if new is None:
            self._age, self._heard, usable, complete = self.all_new, None, self._everyone, True
        else:
            stale = ~new
            age = (self._age + 1) * stale
            self._age = frozen(age if self._late is None else np.where(new, self._late, age))
            usable = self._age <= self._expiry
            if self._heard is not None:
                heard = self._heard | new
                usable &= heard
                self._heard = None if heard.all() else heard
            complete = np.count_nonzero(frozen(usable)) == usable.size
            if self._counting:
                self._ages.count(self._age, stale, usable, complete, self._heard)
        inbox = Inbox(
            self._senders,
            self._layout,
            self._payload,
            self._age,
            usable,
            state,
            complete,
            self._circle,
        )
        if self._backlog:
            inbox.add_arrivals(*self._backlog.take(self.near), state, self._circle)
        return inbox

    def counts(self) -> Array:
        """The `COUNTS` so far, stacked on a new first axis."""
        ages = self._ages
        used = self._steps - ages.without_news
        unread = self._everyone if self._new is None else self._new
        waiting = self._line.in_flight() if self._line else unread
        counts = np.empty((len(COUNTS), *self._everyone.shape), np.int64)
        received = self._received.total() + self._whole_waves
        counts[0], counts[1] = received, self._sent.total() - self._received.total()
        counts[2] = self._backlog.dropped if self._backlog else received - used - waiting
        counts[3] = self._rejected
        counts[4] = self._steps - ages.unusable
        counts[5], counts[6] = ages.total, ages.largest
        counts[7] = ages.expired
        return counts


def _both(first: Array | None, second: Array) -> Array:
    return second if first is None else first & second
