"""The default law: follow neighbors that held still while everyone listened, and then moved gently.

Their values are first clipped to a range that `f` faulty neighbors cannot widen, which keeps the
honest agents within their initial range. docs/consensus.md gives the rule as equations, and proves
that much. The constants were fitted in simulation; they are counts of steps or ratios, so the law
has no units.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta

from marcnet.core.arrays import Array, combine, length, wrap
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox

LISTEN = 10  # steps for which a new neighbor is only watched
REVIEW = 4  # steps between judgments of the neighbors, which cost far more than a plain step
GAUGE = 16  # steps between estimates of the noise, where f > 0
RISE = 64  # steps over which the gain rises to 1
HORIZON = 96  # behind a moving leader nothing settles, so there no age counts beyond this

MEMORY = 0.15  # how far a neighbor's usual value follows it at each review
MOTION_COST = 4.0  # against a cost of 1 for distance from this agent
STRAY_COST = 1.5  # for distance from where this agent has been, on average
MARGIN = 2.5  # motion must exceed the noise, or its own last size, by this factor to stand out
STILL = 0.033  # motion below this share of the scale means nothing
DOUBT = 0.003  # the motion, as a share of the scale, granted to one that has never moved
JOLT = 0.125  # how much a later jolt counts, against a fidget while listening
OWN_WEIGHT = 0.5  # against a weight of 1 for the best neighbor
PATIENCE = 0.625  # the share of `settle` after which credit fades
TAIL = 0.125  # the gain ends as this times settle / age, so that it never freezes
DEAD_ZONE = 0.75  # where f > 0, offsets are shortened by this share of the noise

TINY = 1e-150


class Trust(Behavior):
    """Needs no units, takes its count of faults from the graph, and sends only its state."""

    batch_safe = needs_tolerated_faults = True
    steps_alone = True  # to hold its estimate against process noise

    # Steps after which the gain falls, so that slow drag fades. A long, thin graph needs more.
    settle: Annotated[int, Meta(ge=HORIZON, le=2**40)] = 128
    # The faulty neighbors to withstand, whatever they send. By default, what the graph tolerates.
    f: Annotated[int, Meta(ge=0, le=2**31)] | None = None

    def describe(self) -> str:
        tolerated = self.context.tolerated_faults
        f, origin = (tolerated, "from the graph") if self.f is None else (self.f, "as set")
        if not f:
            return f"f = 0, {origin}, so no guarantee holds against a faulty neighbor"
        line = f"f = {f}, {origin}, so each agent withstands up to {f} faulty among its neighbors"
        if f > tolerated:
            line += f"; they may never agree, as the graph is only known to tolerate {tolerated}"
        return line

    def setup(self, state: Array) -> None:
        self.faults = self.context.tolerated_faults if self.f is None else self.f
        self.clips, self.low, self.high = bool(np.any(self.faults)), state, state
        links, self.follows = self.pinned.shape, bool(self.pinned.any())
        self.estimate, self.home, self.steps = state, state, 0
        self.scale, self.gain, self.dead_zone = np.zeros((3, *self.batch))
        self.usual = np.zeros((links[0], *state.shape))
        self.known, self.first_gap, self.shares, self.reach = np.zeros((4, *links))
        self.motion, self.moved, self.fidget, self.jolt = np.zeros((4, *links))

    def step(self, state: Array, inbox: Inbox) -> Array:
        self.steps += 1
        offsets = inbox.values - self.estimate
        distance = length(offsets)
        self.known = inbox.mask(self.known + 1.0)  # one that has expired is listened to again
        new = inbox.mask(self.known <= LISTEN)
        if np.count_nonzero(new):
            self._listen(inbox.values, distance, new)
        if self.steps > LISTEN and (self.steps - LISTEN) % REVIEW == 1 and len(inbox):
            self._review(inbox.values, distance)
            if self.clips:
                self._set_range(offsets, inbox)
        if self.clips:
            self._clip(offsets)
        # One that has leapt out of reach since it was judged waits for the next review.
        self.weights = inbox.mask(self.shares * (distance <= self.reach))
        estimate: Array = self.estimate + self.gain * combine(self.weights, offsets)
        self.estimate = estimate
        return estimate

    def _departure(self, values: Array) -> Array:
        offsets: Array = values - self.usual
        return wrap(offsets) if self.circle else offsets

    def _listen(self, values: Array, distance: Array, new: Array) -> None:
        """Honest agents begin by holding still, so what moves now is noise or a fault."""
        self.usual = np.where((self.known == 1)[:, None], values, self.usual)
        departure = self._departure(values)
        self.usual += departure * (new / np.maximum(self.known, 1.0))[:, None]
        self.fidget = np.maximum(self.fidget, length(departure) * new)
        self.first_gap = np.where(new, distance, self.first_gap)
        self.shares *= ~new

    def _watch(self, values: Array, heard: Array) -> None:
        """Honest agents then gather speed gently. The worst jolt is never forgotten."""
        departure = self._departure(values) * heard[:, None]
        self.usual += MEMORY * departure
        motion = length(departure)
        self.jolt = np.maximum(self.jolt, motion - MARGIN * self.motion)
        self.motion, self.moved = motion, np.maximum(self.moved, motion)

    def _review(self, values: Array, distance: Array) -> None:
        """Set the shares and the gain that hold until the next review."""
        heard = self.known > LISTEN
        self._watch(values, heard)
        horizon = HORIZON if self.led else np.inf
        age = np.minimum(np.maximum(self.known - LISTEN, 1.0), horizon)
        self.home = self.home + (self.estimate - self.home) * (REVIEW / min(self.steps, horizon))

        cost = distance + MOTION_COST * self.motion
        self.scale = np.maximum(self.scale, _least(cost, heard))
        # A neighbor at rest exactly here gives no scale. Somebody has to move first, so for one
        # review all who held still are followed.
        tied, still = self.scale == 0, heard & (self.fidget == 0)
        if np.count_nonzero(tied):
            self.scale = np.where(tied, np.maximum.reduce(cost * still), self.scale)
        scale = self.scale + self.first_gap / 2 + TINY
        cost += STRAY_COST * length(values - self.home) + DOUBT * scale

        trust = np.where(tied, still, self._trust(cost, scale, age, heard))
        self.reach = cost + distance
        if self.follows:
            leaders = self.pinned & heard
            trust = np.where(leaders.any(axis=0), leaders, trust)
            self.reach[leaders] = np.inf
        self.shares = trust / (OWN_WEIGHT + np.add.reduce(trust))
        youngest, oldest = _least(age, heard), np.maximum.reduce(age)
        # A newcomer raises the gain again, but f faults must not, by falling silent and returning.
        if self.clips and np.count_nonzero(youngest < oldest):
            youngest, _ = _trimmed(np.where(heard, age, oldest), self.faults)
        fall = self.settle / np.maximum(youngest, self.settle)
        self.gain = np.minimum(oldest / RISE, 1.0) * np.maximum(fall**4, TAIL * fall)

    def _set_range(self, offsets: Array, inbox: Inbox) -> None:
        """Set the range that values are clipped to, and the dead zone, until the next review."""
        counted = inbox.usable & (inbox.count > self.faults)  # f or fewer could all be faulty
        below, above = _trimmed(offsets * counted[:, None], self.faults)
        self.low = self.estimate + np.minimum(below, 0.0)
        self.high = self.estimate + np.maximum(above, 0.0)
        if (self.steps - LISTEN) % GAUGE == 1:
            _, noise = _trimmed(np.minimum(self.fidget, self.motion), self.faults)
            self.dead_zone = noise * (DEAD_ZONE / len(below) ** 0.5)  # of one component
        if self.follows or not np.all(self.faults):
            # Nothing is clipped for a member whose f is 0, or that follows a pinned neighbor.
            free = (self.faults == 0) | (self.pinned & (self.known > LISTEN)).any(axis=0)
            self.low[:, free], self.high[:, free] = -np.inf, np.inf
            self.dead_zone *= ~free

    def _clip(self, offsets: Array) -> None:
        """Keep of each offset what lies within the range and beyond the dead zone."""
        np.maximum(offsets, self.low - self.estimate, out=offsets)
        np.minimum(offsets, self.high - self.estimate, out=offsets)
        # Clipping cuts noise off unevenly, and without this the whole group would drift.
        within = np.maximum(offsets, -self.dead_zone)
        offsets -= np.minimum(within, self.dead_zone, out=within)

    def _trust(self, cost: Array, scale: Array, age: Array, heard: Array) -> Array:
        """From 0 to 1: the best neighbor always has 1, and the others while their credit lasts."""
        noise, slack = _least(self.fidget, heard), STILL * scale
        alive = np.minimum((self.moved + DOUBT * scale) / (MARGIN * noise + slack), 1.0) ** 2
        quiet = noise + slack
        calm = heard * quiet / np.maximum(quiet, np.maximum(self.fidget, JOLT * self.jolt))
        merit = alive * calm / cost
        patience = np.minimum(scale / cost * (PATIENCE * self.settle / age) ** 2, 1.0)
        credit = np.minimum(MARGIN * alive, 1.0) * calm * patience
        trust: Array = np.maximum(merit / (np.maximum.reduce(merit) + TINY**2), credit) ** 3
        return trust


def _trimmed(numbers: Array, f: int | Array) -> tuple[Array, Array]:
    """The (f + 1)-th lowest and highest over the neighbors. In a batch, f may be an array."""
    ordered = np.sort(numbers, axis=0)
    if isinstance(f, int):
        rank = min(f, len(numbers) - 1)
        return ordered[rank], ordered[-1 - rank]
    ranks, members = np.minimum(f, len(numbers) - 1), np.arange(len(f))
    return ordered[ranks, ..., members].T, ordered[-1 - ranks, ..., members].T


def _least(numbers: Array, among: Array) -> Array:
    """The minimum over these neighbors, or zero where there are none."""
    least: Array = np.minimum.reduce(numbers, where=among, initial=np.inf)
    return np.where(least < np.inf, least, 0.0)
