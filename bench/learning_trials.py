"""What the learning benchmarks share: many trainings in one batch, and the test of a policy."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from marcnet.learning import policy
from marcnet.simulation.simulator import Simulator, check_simulable
from marcnet.topology.experiment import Experiment
from marcnet.topology.population import Population
from marcnet.topology.resolved import Topology
from marcnet.training import for_training, learned, learners

TOPOLOGIES = Path(__file__).parent.parent / "topologies"
DDPG, LEARNABLE = TOPOLOGIES / "fig1-ddpg.toml", TOPOLOGIES / "fig1-learnable.toml"

MOST_WEIGHT, LEAST_AGREEMENT = 0.03, 0.95  # of a policy that works
FIRST_TEST = 1_000_000  # tests take their draws from trials that no training has met


class Trainings:
    """Independent trainings, each with the draws of one trial, stepped as one batch."""

    def __init__(self, file: Path, settings: dict, trials: range, steps: int) -> None:
        experiment = Experiment(file, settings | {"run.training": True})
        self.topologies = [
            replace(for_training(experiment.topology(trial), steps), trial=trial)
            for trial in trials
        ]
        self._simulator = Simulator(Population(self.topologies))

    def steps(self) -> Iterator[int]:
        return self._simulator.run()

    def save(self, folder: Path) -> list[Path]:
        """Each training's policy as it is now."""
        population = self._simulator.population
        actors = [[] for _ in self.topologies]
        for cohort in self._simulator.cohorts:
            results = cohort.agent.results()
            for column, member in enumerate(cohort.members.flat):
                number = population.trial_of[member]
                own = {name: array[..., column] for name, array in results.items()}
                agent = member - population.first_member[number]
                actors[number] += learned(self.topologies[number], agent, own)
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{each.trial}.npz" for each in self.topologies]
        for path, trained in zip(paths, actors, strict=True):
            path.write_bytes(policy.encode([each.bare() for each in trained]))
        return paths


@dataclass(frozen=True)
class Score:
    """One entry for each trial, and the largest mean weight on a link from a random agent."""

    agreed: np.ndarray
    valid: np.ndarray
    settled: np.ndarray
    spread: np.ndarray
    weight: float

    @property
    def works(self) -> bool:
        return self.weight < MOST_WEIGHT and self.agreed.mean() >= LEAST_AGREEMENT

    @classmethod
    def pooled(cls, scores: list["Score"]) -> "Score":
        names = ("agreed", "valid", "settled", "spread")
        columns = (np.concatenate([getattr(each, name) for each in scores]) for name in names)
        return cls(*columns, max(each.weight for each in scores))


def following(topology: Topology, path: Path) -> Topology:
    """With this policy for every learner."""
    learning = learners(topology)

    def given(plugin):
        more = {"policy": str(path)} if plugin in learning else {}
        return replace(plugin, parameters=plugin.parameters | more)

    def recast(role):
        phases = tuple(replace(phase, fault=given(phase.fault)) for phase in role.phases)
        return replace(role, behavior=given(role.behavior), phases=phases)

    return replace(topology, roles=tuple(map(recast, topology.roles)))


def score(topology: Topology, trials: int) -> Score:
    """Run from fresh initial states. No two values of `topology.trial` share their draws."""
    check_simulable(topology)
    first = FIRST_TEST * (1 + topology.trial)
    population = Population([replace(topology, trial=first + n) for n in range(trials)])
    simulator = Simulator(population)
    weights = np.zeros(len(population.senders))
    honest = [cohort for cohort in simulator.cohorts if not cohort.role.faulty]
    arcs = [population.arcs_into(cohort.members) for cohort in honest]
    for round in simulator.run():
        for cohort, into in zip(honest, arcs, strict=True) if round else ():
            if cohort.agent.weights is not None:
                weights[into] += cohort.agent.weights
    if errors := [cohort.error for cohort in simulator.cohorts if cohort.error]:
        raise RuntimeError(errors[0])
    means = weights.reshape(trials, -1).mean(axis=0) / simulator.last_round
    kinds = [[phase.fault.kind for phase in role.phases] for role in topology.roles]
    random = topology.per_agent([each == ["random"] for each in kinds])[topology.graph.senders]
    verdict = simulator.judge.verdict()
    columns = verdict.agreed == 1, verdict.valid, verdict.settled_round, verdict.spread
    return Score(*columns, means[random].max(initial=0.0))
