"""What figures and the page draw: every agent and link of a run, at the same moments."""

from functools import cached_property

import numpy as np

from marcnet.core.agreement import spread
from marcnet.core.arrays import Array
from marcnet.errors import InputError
from marcnet.records.folder import Fate
from marcnet.records.outcome import LOST
from marcnet.records.run import Run
from marcnet.views.status import read_fates
from marcnet.views.timeline import ALL, Span, Timeline, is_decibels

COMPONENTS = 4  # of a longer state, this many are drawn

_FEWEST_EPISODES = 4  # that make a curve
_FLICKER = 0.05  # the mean change in trust from one moment to the next


def parse_span(start: float | None, stop: float | None) -> Span:
    span = (ALL[0] if start is None else start, ALL[1] if stop is None else stop)
    if not 0 <= span[0] < span[1]:
        raise InputError("--from must be 0 or more, and --to must be more than --from")
    return span


def metric_label(name: str) -> str:
    words = {"msd": "MSD", "rms": "RMS", "db": "(dB)"}
    return " ".join(words.get(word, word) for word in name.split("_"))


class History:
    """Arrays have moments first and agents or arcs last, and NaN where there is no value."""

    def __init__(self, run: Run, timeline: Timeline) -> None:
        self.run, self.topology, self._timeline = run, run.topology, timeline
        self.latest_fates, self.live = read_fates(run, timeline)
        self.fates = [  # at the last moment, which may be before the run's
            Fate("running") if outlasts else fate
            for fate, outlasts in zip(self.latest_fates, timeline.outlasts, strict=True)
        ]
        self.cut, self.holds = bool(timeline.outlasts.any()), timeline.holds
        self.moments, self.counts = timeline.moments, timeline.counts
        self.clock = "round" if self.topology.run.lockstep else "time (s)"
        if timeline.span[0] and len(self.moments) == 1:
            raise InputError(
                f"--from {timeline.span[0]:g}: {run.folder} ends before that {self.clock}"
            )
        self.thinned = timeline.width > timeline.finest
        self.faulty = self.topology.faulty
        self.lost = np.array([fate.status in LOST for fate in self.fates])
        self.lost_label = " or ".join(sorted({fate.status for fate in self.fates} & set(LOST)))

        # An agent's record stands until its next; after its last, only if the agent was not lost.
        index = np.arange(len(self.moments))[:, None]
        latest = np.maximum.accumulate(np.where(timeline.round[: len(index)] >= 0, index, -1))
        self.last_moment, self._latest = latest[-1], latest.clip(0)
        present = np.take_along_axis(timeline.present, self._latest, 0) & (latest >= 0)
        self.present = present & ~(self.lost & (index > self.last_moment))

        self.round = np.take_along_axis(timeline.round, self._latest, 0)
        self.state = self._held(timeline.state)
        receivers = self.topology.graph.receivers
        self.weights = self._held(timeline.weights, receivers)
        self.age = self._held(timeline.age, receivers)

    def _held(self, array: Array, owners: Array | slice = slice(None)) -> Array:
        latest, present = self._latest[:, owners], self.present[:, owners]
        if array.ndim == 3:
            latest, present = latest[:, None], present[:, None]
        return np.where(present, np.take_along_axis(array, latest, 0), np.nan)

    def clock_of(self, rounds: Array) -> Array:
        """When the main role reached these rounds; NaN for those beyond the moments."""
        topology, reached = self.topology, self.moments
        if not topology.run.lockstep:
            in_step = topology.per_agent(
                [r.rate == topology.main_role.rate for r in topology.roles]
            )
            reached = np.maximum.accumulate(self.round[:, in_step].max(axis=1))
        reached, first = np.unique(reached, return_index=True)  # others may go on after it
        clock: Array = np.interp(rounds, reached, self.moments[first], np.nan, np.nan)
        return clock

    @cached_property
    def readings(self) -> dict[str, Array]:
        """Those of the devices that are sampled like the state."""
        return {name: self._held(samples) for name, samples in self._timeline.readings.items()}

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """The lowest and highest that each state was, since the moment before."""
        if not self.thinned or self.topology.run.circle:
            return self.state, self.state
        count, shown = len(self.moments), np.where(self.present[:, None], 0.0, np.nan)
        low = np.fmin(self._timeline.low[:count], self.state) + shown
        return low, np.fmax(self._timeline.high[:count], self.state) + shown

    def _among_honest(self, points: Array) -> Array:
        counted = self.present & ~self.faulty
        stand_ins = points[np.arange(len(points)), :, counted.argmax(axis=1)]
        points = np.where(counted[:, None], points, stand_ins[..., None])
        widths = spread(points.transpose(1, 2, 0), self.topology.run.circle)
        return np.where(counted.any(axis=1), widths, np.nan)

    @cached_property
    def spread(self) -> Array:
        """The largest distance between two honest agents, at each moment."""
        return self._among_honest(self.state)

    @cached_property
    def peak_spread(self) -> Array:
        """A spread that was reached since the moment before.

        When one agent is at its highest, no other is above its own highest; likewise the lowest.
        """
        peak, counted = self.spread, (self.present & ~self.faulty)[:, None]
        for extreme in self.extremes if self.extremes[0] is not self.state else ():
            honest = np.where(counted, extreme, np.nan)
            with np.errstate(all="ignore"):
                sides = np.fmax.reduce(honest, axis=2) - np.fmin.reduce(honest, axis=2)
            peak = np.maximum(peak, sides.max(axis=1))
        return peak

    @cached_property
    def erratic(self) -> Array:
        """(components, agents): the faulty that jump about, and so would fill a chart's axes."""
        low, high = (each[:, :COMPONENTS] for each in self.extremes)
        with np.errstate(all="ignore"):
            travel = np.nansum(np.abs(np.diff(self.state[:, :COMPONENTS], axis=0)), axis=0)
            reach = np.fmax.reduce(high) - np.fmin.reduce(low)
            erratic: Array = self.faulty & (travel / 20 > reach)
        return erratic

    def trust(self, weights: Array) -> Array:
        """Each link's weight as a part of an even share, up to 1."""
        graph = self.topology.graph
        trust: Array = (weights * (np.diff(graph.first_arc)[graph.receivers] + 1)).clip(0, 1)
        return trust

    @cached_property
    def steady_weights(self) -> Array:
        """The weights; or, if they flicker as W-MSR's and a learner's do, their running mean."""
        window, known = len(self.moments) // 25, np.isfinite(self.weights)
        jumps = np.abs(np.diff(self.trust(self.weights), axis=0))
        if window < 2 or np.nansum(jumps) <= _FLICKER * known.sum():
            return self.weights
        totals, counts = np.where(known, self.weights, 0).cumsum(axis=0), known.cumsum(axis=0)
        for running in (totals, counts):
            running[window:] -= running[:-window]
        return np.where(known, totals / counts.clip(1), np.nan)

    @cached_property
    def loss(self) -> Array:
        """The fraction of each link's messages that was lost, over all of the run."""
        with np.errstate(invalid="ignore"):
            loss: Array = self.counts["lost"] / (self.counts["lost"] + self.counts["received"])
        return loss

    @property
    def metrics(self) -> list[str]:
        """Of one that is logged in decibels too, only that form."""
        return [name for name in self._timeline.sums if f"{name}_db" not in self._timeline.sums]

    @cached_property
    def episode_starts(self) -> Array | None:
        """The first moment of each episode, if the metrics are averaged over episodes."""
        run = self.topology.run
        if not (run.episode and run.lockstep):
            return None
        starts = np.flatnonzero(np.diff(np.ceil(self.moments / run.episode), prepend=-1))
        return starts if len(starts) > _FEWEST_EPISODES else None

    def metric(self, name: str) -> tuple[Array, Array]:
        """Each agent's mean since the moment before, and the mean of the honest agents'.

        A learner's steps are too noisy to show a trend, so each episode has one value, at its end.
        """
        sums = self._timeline.sums[name][: len(self.moments)]
        if (starts := self.episode_starts) is not None:
            pooled, sums = np.add.reduceat(sums, starts), np.zeros_like(sums)
            sums[np.append(starts[1:], len(sums)) - 1] = pooled
        totals, counts = sums.swapaxes(0, 1)
        honest = ~self.faulty
        with np.errstate(all="ignore"):
            each = totals / counts
            mean = np.nansum(each[:, honest], axis=1) / (counts[:, honest] > 0).sum(axis=1)
            return (10 * np.log10(each), 10 * np.log10(mean)) if is_decibels(name) else (each, mean)

    def metric_label(self, name: str) -> str:
        devices = self.topology.open_devices()
        label = devices.labels.get(name) if devices else None
        return (label or metric_label(name)) + (
            ", episode mean" if self.episode_starts is not None else ""
        )

    def role(self, agent: int) -> str:
        role = self.topology.role(agent)
        faults = ", ".join(phase.fault.kind for phase in role.phases)
        return f"faulty: {faults}" if faults else role.behavior.kind
