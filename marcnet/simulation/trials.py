"""A batch of trials, simulated together and without logs: the unit of work of a sweep."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from marcnet.core.arrays import Array
from marcnet.core.scores import Scorecard
from marcnet.records.sweeps import Part, add_curves
from marcnet.simulation.attempts import attempts
from marcnet.simulation.simulator import Simulator
from marcnet.topology.resolved import Topology, from_plain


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
    for name, total in totals.items():  # a mean over some of the trials would pass for one over all
        part.curves[name] = (total if counts[name] == len(job.trials) else total * np.nan).tolist()
    return msgspec.json.encode(part)


def _enter(simulator: Simulator, part: Part) -> list[tuple[str, Array]]:
    """Fill in the rows of these trials, and return their curves."""
    population, verdict = simulator.population, simulator.judge.verdict()
    rows = [each.trial - part.trials[0] for each in population.topologies]
    columns = {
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
    measured = simulator.devices.metrics() if simulator.devices else {}
    for trial, row in enumerate(rows if reported or measured else ()):
        agents = slice(population.first_member[trial], population.first_member[trial + 1])
        scores = card.scores(cls, agents, population.faulty[agents])
        scores.add({name: float(values[trial]) for name, values in measured.items()})
        for table, numbers in ((part.metrics, scores.numbers), (part.nan_share, scores.nan_share)):
            for name, number in numbers.items():
                table.setdefault(name, [None] * len(part.trials))[row] = number
        curves += scores.curves.items()
    return curves
