"""A run's outcome: its logs are read to the judge, in memory that does not grow with the run."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from marcnet import usercode
from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior
from marcnet.core.judge import Judge, Track, Verdict
from marcnet.core.scores import Scorecard, Scores
from marcnet.records.devices import DeviceReport, read_report, seconds_held
from marcnet.records.folder import Fate, Outcome
from marcnet.records.log import Block, Event, Log
from marcnet.topology.resolved import Topology

Lives = list[Log]  # the logs of one agent or batch, oldest first

LOST = ("died", "stalled", "unreachable")  # such an agent's last state does not stand


def finite(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def last_block(logs: Lives) -> Block | None:
    return next((block for log in reversed(logs) for block in log.blocks(backwards=True)), None)


def conclude(
    topology: Topology,
    lives: list[Lives],
    fates: Mapping[str, Fate] = {},
    *,
    verdict: Verdict | None = None,
    measured: Mapping[str, float] = {},
    folder: Path | None = None,
    error: str | None = None,
    own_code: bool = True,
) -> Outcome:
    """The outcome of any run. A simulation gives the `verdict` that its judge reached on the way.

    `measured` are metrics from outside the agents; those of real devices are in the run's `folder`.
    Without `own_code`, no plug-in is imported: opening a run must not run anyone's code.
    """
    ended = [(logs, last) for logs in lives if (last := last_block(logs))]
    trusted = own_code or usercode.is_ours(topology.main_role.behavior.reference)
    cls = topology.main_class if trusted else Behavior
    lost = {topology.graph.index[name] for name, fate in fates.items() if fate.status in LOST}
    verdict = verdict or _judge(topology, ended, lost)
    scores = _scores(topology, cls, ended)
    devices = read_report(folder) if folder else DeviceReport()
    scores.add(
        {**measured, **{k: math.nan if x is None else x for k, x in devices.metrics.items()}}
    )
    outcome = outcome_of(verdict, 0, scores, cls)
    outcome.interrupted = not error and _was_cut_short(topology, ended, lost)
    outcome.error, outcome.fates = error, dict(fates)
    outcome.alarms = [alarm.text for alarm in devices.alarms]
    outcome.seconds_held = {
        name: round(seconds_held(logs[-1], float(last.time[-1])), 2)
        for logs, last in (ended if folder and topology.devices else ())
        if (name := topology.names[last.agents[0]]) in topology.device_agents
    }
    return outcome


def outcome_of(verdict: Verdict, trial: int, scores: Scores, cls: type[Behavior]) -> Outcome:
    agreed, valid, settled = map(
        finite, (verdict.agreed[trial], verdict.valid[trial], verdict.settled_round[trial])
    )
    return Outcome(
        None if agreed is None else bool(agreed),
        None if valid is None else bool(valid),
        finite(verdict.spread[trial]),
        None if settled is None else round(settled),
        {name: finite(value) for name, value in scores.numbers.items()},
        cls.seeks_agreement,
        honest=int(verdict.honest[trial]),
        survivors=int(verdict.survivors[trial]),
        met_at_start=bool(verdict.met_at_start[trial]),
        nan_share=scores.nan_share,
    )


def _was_cut_short(topology: Topology, ended: list[tuple[Lives, Block]], lost: set[int]) -> bool:
    """Whether an agent was stopped, unless it is a fault that had only outlived the honest ones."""
    stopped, honest_ended_early = [], False
    for logs, last in ended:
        end, role = logs[-1].end(), topology.role(last.agents[0])
        if (end is None or end.status == "stopped") and last.agents[0] not in lost:
            stopped.append(role)
        elif end and end.status == "finished" and not role.faulty:
            honest_ended_early |= last.round[-1] < (role.rounds or math.inf)
    return any(not (role.faulty and honest_ended_early) for role in stopped)


def _scores(topology: Topology, cls: type[Behavior], ended: list[tuple[Lives, Block]]) -> Scores:
    card = Scorecard(len(topology.names))
    for logs, last in ended:
        end = logs[-1].end()
        if not (end and end.status in LOST):
            means = logs[-1].means()
            if means is None:
                means = _logged_means(logs[-1], last, topology.run.record_every)
            card.add(last.agents, means, logs[-1].results())
    return card.scores(cls, slice(None), topology.faulty)


def _logged_means(log: Log, last: Block, every: int) -> dict[str, Array]:
    """For an agent that did not finish, and so left no means. A thinned log cannot tell them."""
    after, sums, counts = last.round[-1] * 9 // 10, dict[str, Any](), dict[str, int]()
    for block in log.blocks(backwards=True) if last.metrics and every == 1 else ():
        if block.round[-1] <= after:
            break
        rows = (block.round > after) & block.present
        for name in (name for name in block.metrics if name not in log.header.readings):
            sums[name] = sums.get(name, 0) + block.metrics[name][rows].sum(axis=0)
            counts[name] = counts.get(name, 0) + int(rows.sum())
    return {name: total / counts[name] for name, total in sums.items() if counts[name]}


def _judge(topology: Topology, ended: list[tuple[Lives, Block]], lost: Collection[int]) -> Verdict:
    run, follows = topology.run, topology.is_judged
    unlogged = ~topology.faulty & ~topology.external
    honest = [(logs, last) for logs, last in ended if unlogged[last.agents[0]]]
    # Without a last state, as when all were killed, a log of metrics cannot tell how it ended.
    blind = run.record == "metrics" and any(
        logs[-1].last_state() is None and last.agents[0] not in lost for logs, last in honest
    )
    follows = follows and not blind
    anyone_ended = any(logs[-1].end() for logs, _ in honest)
    tracks, readers, paces = [], [], []
    for logs, last in honest:
        role, end = topology.role(last.agents[0]), logs[-1].end()
        dies = last.agents[0] in lost or (end.status in LOST if end else anyone_ended)
        tracks.append(Track(np.zeros(len(last.agents), np.intp), role, run, topology.size))
        readers.append((tracks[-1], _read(logs, tracks[-1], dies, follows, run.has_gaps)))
        unlogged[last.agents] = False
        if last.time[-1] and role.rate:
            paces.append(last.round[-1] / last.time[-1] / role.rate)
    if unlogged.any():
        tracks.append(
            Track(np.zeros(unlogged.sum(), np.intp), topology.roles[0], run, topology.size)
        )

    rate = 1.0 if run.lockstep else topology.main_role.rate or 1.0
    if not run.lockstep and paces and (pace := float(np.median(paces))) < 0.999:
        rate *= pace  # the machine could not hold the rate; a moment is still a round
    judge, moments = Judge(tracks, 1, run, rate, follows), 0
    while readers:
        judge.advance(moments)
        moments += judge.window
        readers = [each for each in readers if _read_past(*each, moments / rate)]
    verdict = judge.verdict()
    return replace(verdict, spread=np.full(1, np.nan)) if blind else verdict


def _read_past(track: Track, reader: Iterator[None], clock: float) -> bool:
    """Returns False if the logs end first."""
    return track.clock > clock or any(track.clock > clock for _ in reader)


def _read(logs: Lives, track: Track, dies: bool, whole: bool, has_gaps: bool) -> Iterator[None]:
    """Adds the next records to the track each time that it is advanced."""
    for log in logs:
        for records in log.states(backwards=not whole):
            track.add(*records)
            if not whole:
                break
            yield
        if dies or log is not logs[-1]:
            deaths = (event.round for event in log.records(Event) if event.kind == "died")
            track.die(next(deaths, 0) if has_gaps else 0)
