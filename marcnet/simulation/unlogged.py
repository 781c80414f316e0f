"""One trial of a sweep as a `Run`, for its measure. A sweep keeps no logs."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec.structs import replace

from marcnet.core.arrays import Array
from marcnet.core.mailbox import COUNTS
from marcnet.errors import RunError
from marcnet.records.folder import Outcome
from marcnet.records.run import Run
from marcnet.records.summary import Totals, summarize
from marcnet.simulation.cohorts import Cohort
from marcnet.simulation.simulator import Simulator
from marcnet.simulation.single import simulate
from marcnet.topology.events import node_index


class Endings:
    """How the members and links of a whole simulation ended."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, population = simulator, simulator.population
        self.cohort_of, self.column_of = np.empty((2, len(population)), np.intp)
        self.is_regular = np.ones(len(population.topologies), bool)  # all took all their steps
        self.rounds = np.zeros(len(population), int)
        self.counts = np.zeros((len(COUNTS), len(population.senders)), np.int64)
        self.weights = np.full(len(population.senders), np.nan)
        for number, cohort in enumerate(simulator.cohorts):
            members, agent, arcs = (
                cohort.members,
                cohort.agent,
                population.arcs_into(cohort.members),
            )
            self.cohort_of[members], self.rounds[members] = number, cohort.round
            self.column_of[members.ravel()] = np.arange(members.size)
            self.counts[:, arcs] = cohort.counts + (agent.mailbox.counts() if agent else 0)
            if agent and agent.weights is not None:
                self.weights[arcs] = agent.weights
            if cohort.error or cohort.round != cohort.role.rounds:
                self.is_regular[population.trial_of[members]] = False

    def cohort(self, member: int) -> Cohort:
        return self.simulator.cohorts[int(self.cohort_of[member])]

    def of_the_honest(self, count: str) -> Array:
        """For each trial, one of the `COUNTS` over the links into its honest agents."""
        population = self.simulator.population
        counts = self.counts[COUNTS.index(count)] * ~population.faulty[population.receivers]
        trials = population.trial_of[population.receivers]
        return np.bincount(trials, counts, len(population.topologies))


class UnloggedRun(Run):
    """States, results and the summary are at hand. For all else, it is run again with logs."""

    def __init__(self, endings: Endings, trial: int, judged: Callable[[], Outcome]) -> None:
        population, states = endings.simulator.population, endings.simulator.states
        assert states is not None
        self.topology = population.topologies[trial]
        self.names, self._judged = self.topology.names, judged
        self._endings, self._is_regular = endings, endings.is_regular[trial]
        self._members = range(*population.first_member[trial : trial + 2].tolist())
        self._trial = trial
        self._kept = states[:, self._members.start : self._members.stop]
        self._scratch: TemporaryDirectory[str] | None = None
        self.last_rounds = endings.rounds[self._members.start : self._members.stop]
        self.rounds = np.arange(self.last_rounds.max() + 1)
        self.states = self._kept[: len(self.rounds)].copy()

    @cached_property
    def outcome(self) -> Outcome:
        outcome = self._judged()
        for name, member in zip(self.names, self._members, strict=True):
            if fate := self._endings.cohort(member).fate:
                outcome.fates[name] = fate
        return outcome

    def __repr__(self) -> str:
        return f"<trial {self.topology.trial} of a sweep>"

    @cached_property
    def folder(self) -> Path:  # type: ignore[override]
        self._scratch = TemporaryDirectory(prefix="marcnet-")
        folder, run = Path(self._scratch.name), self.topology.run
        (folder / "logs").mkdir()
        topology = replace(self.topology, run=replace(run, measure=None, record_every=1))
        simulate(topology, folder, 0.0, None)
        again = Run(folder, topology)
        if again.outcome.interrupted:  # `simulate` has taken the user's Ctrl-C
            raise KeyboardInterrupt
        logged, kept = (
            each[: len(again.rounds), again.honest] for each in (again.states, self._kept)
        )
        if not np.allclose(logged, kept, 1e-6, 1e-9, equal_nan=True):
            raise RunError(
                "this needs the trial's logs, but the trial went otherwise when it was run again "
                "for them; have the law draw from self.rng alone, and read no clock"
            )
        return folder

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    @cached_property
    def summary(self) -> dict[str, Any]:
        return {"run": None, **summarize(self.topology, self._totals, self.outcome)}

    @cached_property
    def _totals(self) -> Totals:
        # Only logs tell in full of an agent that died or ended early.
        if not (self._is_regular and self._endings.simulator.counting):
            return super()._totals
        first_arcs = self._endings.simulator.population.first_arc_of_trial
        arcs = slice(*first_arcs[self._trial : self._trial + 2])
        counts, rounds = self._endings.counts[:, arcs], self.last_rounds
        return Totals(
            np.full(len(rounds), "finished", object),
            rounds,
            self._kept[rounds, np.arange(len(rounds))],
            self._endings.weights[arcs],
            counts,
            deadlines=0,
            expired=int(counts[COUNTS.index("expired")].sum()),
        )

    def results(self, name: str | int) -> dict[str, Array]:
        member = self._members[node_index(self.topology.graph, name, "run.results")]
        ending, column = self._endings.cohort(member).ending, self._endings.column_of[member]
        return {key: array[..., column] for key, array in ending.results.items()} if ending else {}
