"""A batch of trials, simulated together and without logs: the unit of work of a sweep."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import closing
from functools import partial

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from marcnet.core.arrays import Array
from marcnet.core.scores import Scorecard
from marcnet.records.estimates import Band
from marcnet.records.measures import Measured, measure
from marcnet.records.outcome import outcome_of
from marcnet.records.parts import Part, add_curves
from marcnet.simulation.attempts import attempts
from marcnet.simulation.simulator import Simulator
from marcnet.simulation.unlogged import Endings, UnloggedRun
from marcnet.topology.resolved import Topology, from_plain, to_plain

_MOST_POINTS = 2**16  # of curves that wait to be joined at once, which is quicker than singly


class Job(Struct):
    topologies: list[Topology]  # one for each trial, or one for all
    trials: list[int]


def run_job(encoded: bytes, move: Callable[[str], str] | None = None) -> bytes:
    """Takes a `Job` and gives a `Part`, as JSON. `move` says where a data file lies here."""
    job = msgspec.json.decode(encoded, type=Job, dec_hook=from_plain)
    topologies = [each.moved(move) if move else each for each in job.topologies]
    topologies[0].use_code()
    # Where faults are placed anew, a trial may have another typical agent or tolerance.
    alike = defaultdict(list)
    for each in topologies:
        main = each.main_role
        alike[main.rate, main.behavior.reference, each.run.tolerance].append(each)
    if len(topologies) == 1:
        alike[next(iter(alike))] = [replace(topologies[0], trial=trial) for trial in job.trials]

    part, totals, counts = Part.blank(job.trials), dict[str, Array](), Counter[str]()
    for group in alike.values():
        for simulator, rounds in attempts(group):  # noqa: B007
            deque(rounds, maxlen=0)
        for name, curve in _enter(simulator, part):
            totals[name], counts[name] = add_curves(totals.get(name), curve), counts[name] + 1
        simulator.states = None  # now, since the simulator waits for the cycle collector
    for name, total in totals.items():  # a mean over some of the trials would pass for one over all
        part.curves[name] = (total if counts[name] == len(job.trials) else total * np.nan).tolist()
    return msgspec.json.encode(part, enc_hook=to_plain)


def _enter(simulator: Simulator, part: Part) -> list[tuple[str, Array]]:
    """Fill in the rows of these trials, and return their curves."""
    population, verdict = simulator.population, simulator.judge.verdict()
    rows = [each.trial - part.trials[0] for each in population.topologies]
    endings = Endings(simulator)
    columns = {
        "messages_received": endings.of_the_honest("received").tolist(),
        "messages_lost": endings.of_the_honest("lost").tolist(),
        "agreed": [None if np.isnan(x) else bool(x) for x in verdict.agreed.tolist()],
        **{name: getattr(verdict, name).tolist() for name in ("valid", "spread", "settled_round")},
        **{name: getattr(verdict, name).tolist() for name in ("survivors", "honest")},
        "met_at_start": verdict.met_at_start.astype(bool).tolist(),
    }
    for name, values in columns.items():
        column = getattr(part, name)
        for row, value in zip(rows, values, strict=True):
            column[row] = value

    card, reported = Scorecard(len(population)), False
    for cohort in simulator.cohorts:
        assert cohort.ending
        ending, members = cohort.ending, cohort.members.ravel().tolist()
        card.add(members, ending.means or {}, ending.results)
        reported |= bool(ending.means or ending.results)
        if ending.error:
            row = rows[population.trial_of[members[0]]]
            part.died[row] += 1
            agent = f"agent {population.names[members[0]]} of trial {part.trials[row]}"
            part.error = part.error or f"{agent} raised:\n{ending.error}"

    cls, curves = population.topologies[0].main_class, list[tuple[str, Array]]()
    collector = _Collector(part)
    measured = simulator.devices.metrics() if simulator.devices else {}
    for trial, row in enumerate(rows if reported or measured or population.run.measure else ()):
        agents = slice(population.first_member[trial], population.first_member[trial + 1])
        scores = card.scores(cls, agents, population.faulty[agents])
        scores.add({name: float(values[trial]) for name, values in measured.items()})
        for table, numbers in ((part.metrics, scores.numbers), (part.nan_share, scores.nan_share)):
            for name, number in numbers.items():
                table.setdefault(name, [None] * len(part.trials))[row] = number
        curves += scores.curves.items()
        if population.run.measure:
            judged = partial(outcome_of, verdict, trial, scores, cls)
            with closing(UnloggedRun(endings, trial, judged)) as run:
                collector.add(row, measure(run), len(run.rounds))
    collector.join_curves()
    return curves


class _Collector:
    """Enters each trial's measures in a part."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._curves: dict[tuple[str, bool], list[Array]] = defaultdict(list)
        self._points = 0

    def add(self, row: int, measured: Measured, rounds: int) -> None:
        part = self._part
        if measured.error:
            part.unmeasured += 1
            part.measure_error = (
                part.measure_error or f"in trial {part.trials[row]}, {measured.error}"
            )
        for name, value in measured.values.items():
            if name not in part.measures:
                part.measures[name] = [None] * len(part.trials)
            is_storable = value is None or math.isfinite(value)
            part.measures[name][row] = value if is_storable else str(value)
        for name, curve in measured.curves.items():
            self._curves[name, len(curve) == rounds].append(curve)
            self._points += len(curve)
        if self._points > _MOST_POINTS:
            self.join_curves()

    def join_curves(self) -> None:
        bands = self._part.bands
        for (name, by_round), curves in self._curves.items():
            bands[name] = Band.of(curves, by_round).joined(bands.get(name))
        self._curves.clear()
        self._points = 0
