"""Thins the logs of a run of any length, finished or not, to as many moments as a screen shows.

Moments lie `width` apart on the run's clock: rounds in lockstep, otherwise seconds. Each holds
every agent's last record up to then, and the extremes and means since the moment before, so that
no spike is lost. When the moments run out, neighboring ones merge and `width` doubles.
"""

import math
from pathlib import Path

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.mailbox import COUNTS
from marcnet.records.log import Block, End, Event, Log
from marcnet.topology.resolved import Topology

Span = tuple[float, float]

ALL: Span = (0.0, math.inf)

_MOST_MOMENTS = 1200
_FEWEST_MOMENTS = 8


def is_decibels(metric: str) -> bool:
    """Such a metric is averaged as power."""
    return metric.endswith("_db")


class Timeline:
    """Arrays have moments first and agents or arcs last. `round` is -1 where nothing fell."""

    def __init__(self, folder: Path, topology: Topology, numbers: int, span: Span = ALL) -> None:
        """It holds about `numbers` numbers, however long the run."""
        self.folder, self.topology, self.span = folder, topology, span
        run, agents, arcs = topology.run, len(topology.names), len(topology.graph.senders)
        fastest = 1.0 if run.lockstep else max(role.rate or 1.0 for role in topology.roles)
        self.width = self.finest = run.record_every / fastest
        self.end = span[0]
        per_moment = agents * (3 * topology.size + 1) + 2 * arcs
        self._last = min(_MOST_MOMENTS, max(_FEWEST_MOMENTS, numbers // per_moment)) // 2 * 2

        self.round = np.full((self._last + 1, agents), -1)
        self.present = np.zeros((self._last + 1, agents), bool)
        self.state, self.low, self.high = (self._blank(topology.size, agents) for _ in range(3))
        self.weights = self._blank(arcs)
        self.age = self._blank(arcs)  # NaN where the link gave nothing usable
        devices = topology.open_devices()
        self._sampled = devices.sampled if devices else ()
        self.readings: dict[str, Array] = {}
        self.sums: dict[str, Array] = {}  # (moments, 2, agents): each metric's total and count
        self.ends: dict[int, End | None] = {}  # of each agent's latest life
        self.silent = np.zeros(arcs, bool)  # the receiver has given up on the sender
        self.outlasts = np.zeros(agents, bool)  # the agent has records beyond the span
        self.holds: dict[int, list[tuple[float, str | None]]] = {}  # from when, and why, if at all
        self._logs: dict[Path, Log] = {}
        self._counts: dict[Path, tuple[Array, Array]] = {}

    def _blank(self, *shape: int) -> Array:
        return np.full((self._last + 1, *shape), np.nan)

    def update(self) -> None:
        """Take in what was logged since the last call."""
        graph = self.topology.graph
        for path in sorted((self.folder / "logs").glob("[0-9]*.log")):
            if path not in self._logs:
                if not (log := Log(path)).header.agents:
                    continue
                self._logs[path] = log
                self.ends |= dict.fromkeys(log.header.agents)
            log = self._logs[path]
            agents = np.array(log.header.agents)
            arcs = np.add.outer(np.arange(log.header.degree), graph.first_arc[agents])
            for record in log.news():
                if isinstance(record, Block):
                    with np.errstate(all="ignore"):
                        self._add(record, agents, arcs)
                    if record.counts is not None:
                        self._counts[path] = arcs, record.counts.copy()
                elif isinstance(record, End):
                    self.ends |= dict.fromkeys(log.header.agents, End(record.status, record.error))
                else:
                    self._note(record)

    def _note(self, event: Event) -> None:
        if event.neighbor is not None and event.kind in ("silent", "back"):
            arc = self.topology.graph.first_arc[event.agent] + event.neighbor
            self.silent[arc] = event.kind == "silent"
        elif event.kind in ("hold", "stop", "release"):
            clock = event.round if self.topology.run.lockstep else event.time
            reason = None if event.kind == "release" else event.detail
            self.holds.setdefault(event.agent, []).append((clock, reason))

    @property
    def moments(self) -> Array:
        count = int(self._moment_of(np.array(self.end))) + 1
        return np.minimum(self.span[0] + self.width * np.arange(count), self.end)

    @property
    def counts(self) -> dict[str, Array]:
        """The fate of each arc's messages, over all of the run so far."""
        totals = np.zeros((len(COUNTS), len(self.silent)), int)
        for arcs, counts in self._counts.values():
            totals[:, arcs] += counts
        return {name: row for name, row in zip(COUNTS, totals, strict=True) if name != "max_age"}

    def _moment_of(self, clock: Array) -> Array:
        steps = np.ceil((clock - self.span[0]) / self.width - 1e-6)
        moments: Array = np.maximum(steps, 0).astype(np.intp)
        return moments

    def _add(self, block: Block, agents: Array, arcs: Array) -> None:
        clock = block.round if self.topology.run.lockstep else block.time
        # Of what came before the span, only the last record still holds.
        first, stop = np.searchsorted(clock, self.span, "right")
        first = max(first - 1, 0)
        if stop < len(clock):
            self.outlasts[agents] = True
        if first == stop:
            return
        self.end = max(self.end, float(clock[stop - 1]))
        while (moments := self._moment_of(clock[first:stop]))[-1] > self._last:
            self._merge()
        edges = np.concatenate([[True], moments[1:] != moments[:-1], [True]]).nonzero()[0]
        starts, lasts = edges[:-1], edges[1:] + (first - 1)
        at = moments[starts][:, None]
        if clock[first] <= self.span[0]:
            self.low[0][:, agents] = self.high[0][:, agents] = np.nan
            for sums in self.sums.values():
                sums[0][:, agents] = 0

        self.round[at, agents] = block.round[lasts, None]
        self.present[at, agents] = block.present[lasts, None]
        self.state[at, :, agents] = block.state[lasts].swapaxes(1, 2)
        for extremes, pick in ((self.low, np.fmin), (self.high, np.fmax)):
            found = pick.reduceat(block.state[first:stop], starts).swapaxes(1, 2)
            extremes[at, :, agents] = pick(extremes[at, :, agents], found)
        self.weights[at[..., None], arcs] = block.weights[lasts]
        self.age[at[..., None], arcs] = np.where(block.usable[lasts], block.age[lasts], np.nan)
        for name, curve in block.metrics.items():
            if name in self._sampled:
                if name not in self.readings:
                    self.readings[name] = self._blank(len(self.topology.names))
                self.readings[name][at, agents] = curve[lasts]
                continue
            if name not in self.sums:
                self.sums[name] = np.zeros((self._last + 1, 2, len(self.topology.names)))
            values = 10 ** (curve[first:stop] / 10) if is_decibels(name) else curve[first:stop]
            known = ~np.isnan(values)
            self.sums[name][at, 0, agents] += np.add.reduceat(np.where(known, values, 0), starts)
            self.sums[name][at, 1, agents] += np.add.reduceat(known, starts, dtype=float)

    def _merge(self) -> None:
        """Moments 1 and 2 become moment 1, and so on."""

        def shrink(array: Array, merged: Array, blank: float) -> None:
            array[1 : len(merged) + 1] = merged
            array[len(merged) + 1 :] = blank

        def keep_later(array: Array, recorded: Array, blank: float = np.nan) -> None:
            shrink(array, np.where(recorded, array[2::2], array[1::2]), blank)

        recorded = self.round[2::2] >= 0
        keep_later(self.round, recorded, -1)
        keep_later(self.present, recorded, False)
        keep_later(self.state, recorded[:, None])
        for array in self.readings.values():
            keep_later(array, recorded)
        for array in (self.weights, self.age):
            keep_later(array, recorded[:, self.topology.graph.receivers])
        for array, pick in ((self.low, np.fmin), (self.high, np.fmax)):
            shrink(array, pick(array[1::2], array[2::2]), np.nan)
        for array in self.sums.values():
            shrink(array, array[1::2] + array[2::2], 0)
        self.width *= 2
