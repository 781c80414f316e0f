"""The one judge of whether the honest agents agreed, for a simulation, a trial or stored logs.

It is handed each honest agent's records in order, and compares the agents at moments: each round
in lockstep, and otherwise once in each period of a typical honest agent. An agent counts at a
moment if it is present and alive. Records may leave rounds out; what the verdict then cannot
tell is NaN. Memory does not grow with the length of a run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marcnet.core.agreement import spread, together
from marcnet.core.arrays import Array
from marcnet.core.settings import Role, RunSettings

_WINDOW = 2**16  # numbers judged at once; larger blocks would come as fresh pages each time


@dataclass(frozen=True)
class Verdict:
    """One entry for each trial. NaN stands for "never", "does not apply" or "cannot tell"."""

    agreed: Array
    valid: Array
    spread: Array
    settled_round: Array
    survivors: Array  # the honest agents that count at the end
    honest: Array
    met_at_start: Array  # whether the initial states were within the tolerance already


class Track:
    """The records of one honest agent through all its lives, or of a batch of like agents."""

    def __init__(self, trials: Array, role: Role, run: RunSettings, size: int) -> None:
        """`trials` has the trial of each agent."""
        self.trials, self.role, self._run = trials, role, run
        self._nothing = np.full((1, size, len(trials)), np.nan)
        self._rows: list[tuple[int, float, bool, Array]] = []
        # Rounds, clock and presence; then states. Both begin with what held at the last moment.
        self._blocks = [(np.full(1, -1), np.full(1, -np.inf), np.zeros(1, bool))]
        self._states = [self._nothing]
        self._is_new_life = True
        self.round, self.clock, self.counts = -1, 0.0, False  # as of the latest record
        self.initial = self.state = self._nothing[0]
        self._starts: list[Array] = []  # the states from which it set out in this episode
        self._episode_round, self.episode_clock = 0, 0.0

    def note(self, round: int, time: float, present: bool, state: Array) -> None:
        """One record. Its state must not be changed afterwards."""
        self._rows.append((round, time, present, state))

    def add(self, rounds: Array, times: Array, present: Array, states: Array) -> None:
        """Several records, with states as (records, d, agents)."""
        self._states.append(states)
        self._follow(rounds, times, present, states)

    def _follow(self, rounds: Array, times: Array, present: Array, states: Any) -> None:
        clock = rounds if self._run.lockstep else times
        self._blocks.append((rounds, clock, present))
        if self._is_new_life:
            self._is_new_life = False
            self._starts.append(states[0].copy())
            self.initial = self._starts[0] if self.round < 0 else self.initial
        if episode := self._run.episode:
            drawn = (rounds % episode == 0) & (rounds > 0) & (rounds != self.role.rounds)
            for row in np.flatnonzero(drawn)[-1:]:
                self._starts = [states[row].copy()]
                self._episode_round, self.episode_clock = int(rounds[row]), float(clock[row])
        self.round, self.clock = int(rounds[-1]), float(clock[-1])
        self.counts, self.state = bool(present[-1]), states[-1]

    def die(self, round: int = 0) -> None:
        """It counts no more from this round on, by default its next, unless a new life begins."""
        self.gather()
        if not self._is_new_life:
            steps = max(1, round - self.round)
            # Just before that step was due, so that a rounding error cannot matter.
            self.clock += steps if self._run.lockstep else (steps - 1e-6) / (self.role.rate or 1)
            gone = np.full(1, self.round + steps), np.full(1, self.clock), np.zeros(1, bool)
            self._blocks.append(gone)
            self._states.append(self._nothing)
            self._is_new_life, self.counts = True, False

    def gather(self) -> None:
        if self._rows:
            rounds, times, present, states = zip(*self._rows, strict=True)
            if states[0].ndim == 1:  # of a single agent
                states = tuple(state[:, None] for state in states)
            self._states += [state[None] for state in states]
            self._follow(np.array(rounds), np.array(times), np.array(present), states)
            self._rows = []

    def at(self, moments: Array) -> tuple[Array, Array, Array, Array]:
        """The states at hand, the row in force at each moment, and where it counts and is sure."""
        self.gather()
        rounds, clock, present = map(np.concatenate, zip(*self._blocks, strict=True))
        states = _joined(self._states, axis=0)
        clock = np.maximum.accumulate(clock)  # a new life may repeat the last rounds of the old
        rows = np.searchsorted(clock, moments, "right") - 1
        # A record holds until the next, unless rounds are missing between the two.
        holds = np.append(np.diff(rounds) <= 1, True) | np.isnan(states[:, 0, 0]) & ~present
        sure = holds[rows] | (clock[rows] == moments)
        kept = slice(rows[-1], None)
        self._blocks, self._states = [(rounds[kept], clock[kept], present[kept])], [states[kept]]
        return states, rows, present[rows], sure

    def range(self) -> tuple[Array, Array] | None:
        """The corners of the states from which it set out in its last episode, if it took part.

        They are NaN if the records lack the beginning of that episode.
        """
        episode, began = self._run.episode, 0
        if episode and self.round > 0:
            began = (self.round - (self.round == self.role.rounds)) // episode * episode
        if not (self._starts and self.role.is_present_between(began, self.round)):
            return None
        starts = self._starts if began == self._episode_round else [self._nothing[0]]
        if any(what == "restart" and began < at <= self.round for at, what in self.role.schedule):
            starts = [*starts, self.initial]
        return np.min(starts, axis=0), np.max(starts, axis=0)


class Judge:
    def __init__(
        self, tracks: Sequence[Track], trials: int, run: RunSettings, rate: float, follows: bool
    ) -> None:
        """`rate` is the moments in a unit of the tracks' clock.

        Unless it `follows` the run, the verdict has only the final spread and the survivors.
        """
        self._tracks, self._run, self.rate, self._follows = tracks, run, rate, follows
        trial_of = np.concatenate([np.zeros(0, np.intp), *(track.trials for track in tracks)])
        self._honest = np.bincount(trial_of, minlength=trials)
        # Agents side by side, as (agents, trials). A trial with fewer repeats its last.
        order = np.append(np.argsort(trial_of, kind="stable"), 0)
        rank = np.arange(max(1, self._honest.max()))[:, None]
        first = np.cumsum(self._honest) - self._honest
        self._grid = order[first + np.minimum(rank, np.maximum(self._honest - 1, 0))]
        self._real = rank < self._honest
        self._widths = [len(track.trials) for track in tracks]
        self.window = max(1, min(4096, _WINDOW // max(1, sum(t.state.size for t in tracks))))
        self.judged = 0  # moments so far
        self._last_apart = np.full(trials, -1)
        self._last_unsure = -1

    def advance(self, moments: int) -> None:
        """Judge up to this count of moments. All the records until then must be in."""
        while self.judged < moments and self._tracks and self._follows:
            rounds = np.arange(self.judged, min(self.judged + self.window, moments))
            self.judged += len(rounds)
            sampled = [track.at(rounds / self.rate) for track in self._tracks]
            sure = np.logical_and.reduce([each[3] for each in sampled])
            self._last_unsure = rounds[~sure].max(initial=self._last_unsure)
            # Only the last moment apart matters, so the latest is looked at first.
            known = np.flatnonzero(sure)
            for chosen in (known[-1:], known[:-1]):
                if len(chosen) and (self._last_apart < rounds[chosen[-1]]).any():
                    states = _joined([_rows(each[0], each[1][chosen]) for each in sampled], axis=2)
                    counts = np.array([each[2][chosen] for each in sampled]).T
                    apart = ~self._together(states, counts)
                    latest = np.where(apart, rounds[chosen, None], -1).max(axis=0)
                    self._last_apart = np.maximum(self._last_apart, latest)

    def _points(self, states: Array, counts: Array) -> Array:
        """From (moments, d, agents) and (moments, tracks) to (d, agents, moments, trials).

        One that counts stands in for each that does not. Where none counts, all are NaN.
        """
        points = states.take(self._grid, axis=2).swapaxes(0, 1)  # (d, moments, agents, trials)
        if not (counts.all() and self._honest.all()):
            counted = np.repeat(counts, self._widths, axis=1).take(self._grid, axis=1) & self._real
            stand_in = np.take_along_axis(points, counted.argmax(axis=1)[None, :, None], axis=2)
            stand_in = np.where(counted.any(axis=1, keepdims=True), stand_in, np.nan)
            points = np.where(counted, points, stand_in)
        gridded: Array = points.swapaxes(1, 2)
        return gridded

    def _together(self, states: Array, counts: Array) -> Array:
        with np.errstate(all="ignore"):
            return together(self._points(states, counts), self._run.tolerance, self._run.circle)

    def _by_trial(self, values: Sequence[Array | float]) -> Array:
        """One value for each track or agent, as (…, agents, trials)."""
        pairs = zip(values, self._widths, strict=True)
        joined = np.concatenate([np.broadcast_to(x, (*np.shape(x)[:-1], n)) for x, n in pairs], -1)
        gridded: Array = joined.take(self._grid, axis=-1)
        return gridded

    def verdict(self) -> Verdict:
        tracks, trials = self._tracks, len(self._honest)
        unknown, no = np.full(trials, np.nan), np.zeros(trials)
        if not tracks:
            return Verdict(no, unknown if self._run.circle else no, unknown, unknown, no, no, no)
        for track in tracks:
            track.gather()
        ends = self._by_trial([track.clock for track in tracks])
        last = np.ceil(ends.max(axis=0) * self.rate - 1e-6)
        self.advance(int(last.max()))

        counts = np.array([[track.counts for track in tracks]])
        alive = self._by_trial(list(counts[0])) & self._real
        final = self._points(np.concatenate([t.state for t in tracks], axis=1)[None], counts)[
            :, :, 0
        ]
        width = spread(final, self._run.circle)
        ends_close = width < self._run.tolerance
        earliest = np.where(ends_close, self._last_apart + 1, np.inf)
        latest = np.maximum(earliest, self._last_unsure + 1)
        agreed = np.select([latest <= 0.9 * last, earliest > 0.9 * last], [1.0, 0.0], np.nan)
        settled = np.where(ends_close & (earliest == latest), earliest, np.nan)
        inside = self._ends_inside(final, alive, ends)
        valid = np.where((agreed == 0) | (inside == 0), 0.0, agreed * inside)

        initial = np.concatenate([track.initial for track in tracks], axis=1)[None]
        starters = np.array(
            [[t.round >= 0 and t.role.is_present_between(0, t.round) for t in tracks]]
        )
        met = self._together(initial, starters)[0] & (self._honest > 1)
        if not self._follows:
            agreed, valid, settled, met = unknown, unknown, unknown, no
        valid = unknown if self._run.circle else valid
        return Verdict(agreed, valid, width, settled, alive.sum(axis=0), self._honest, met)

    def _ends_inside(self, final: Array, alive: Array, ends: Array) -> Array:
        """Within half a tolerance of the pinned agents, or else of where the agents set out."""
        tracks, ranges = self._tracks, [track.range() for track in self._tracks]
        corners = [each or (t.state, t.state) for t, each in zip(tracks, ranges, strict=True)]
        low, high = (self._by_trial(each) for each in zip(*corners, strict=True))
        episode = self._by_trial([track.episode_clock for track in tracks])
        began = np.where(alive, episode, np.inf).min(axis=0)
        chosen = self._by_trial([each is not None for each in ranges]) & (alive | (ends > began))

        # A leader that is gone has left its followers where it last stood.
        pinned = self._by_trial([track.role.pinned for track in tracks])
        last = self._by_trial([track.state for track in tracks])
        led = (pinned & alive).any(axis=0)
        low = np.where(pinned, np.where(led, last, np.minimum(low, last)), low)
        high = np.where(pinned, np.where(led, last, np.maximum(high, last)), high)
        chosen = np.where(led, pinned & alive, chosen)

        margin = self._run.tolerance / 2
        low = np.where(chosen, low, np.inf).min(axis=1, keepdims=True) - margin
        high = np.where(chosen, high, -np.inf).max(axis=1, keepdims=True) + margin
        inside = ((final >= low) & (final <= high)).all(axis=(0, 1))
        return np.where(np.isnan(low).any(axis=(0, 1)), np.nan, inside)


def _joined(arrays: list[Array], axis: int) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)


def _rows(array: Array, rows: Array) -> Array:
    """Without a copy where they are consecutive, as they usually are."""
    return array[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else array[rows]
