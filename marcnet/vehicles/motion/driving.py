"""Drives the simulated cars by their agents' headings."""

import numpy as np

from marcnet.core.arrays import Array
from marcnet.records.recorder import CAR_CURVES
from marcnet.simulation.cohorts import Cohort
from marcnet.topology.population import Population
from marcnet.vehicles.motion.simulated import SimulatedCars


class Driving:
    def __init__(self, population: Population) -> None:
        topologies = population.topologies
        first, fleet = topologies[0], topologies[0].fleet
        assert first.cars
        agents = np.array([first.graph.index[name] for name in fleet])
        self._members = agents[:, None] + population.first_member[:-1]
        self._cars = SimulatedCars(
            first.cars,
            fleet,
            honest=first.honest_names,
            tolerance=first.run.tolerance,
            seed=first.seed,
            trials=[each.trial for each in topologies],
        )
        self._headings = np.full(len(population), np.nan)
        self._curves = np.full((len(CAR_CURVES), len(population)), np.nan)
        self._time = 0.0
        self.advance(0.0)

    def advance(self, time: float) -> None:
        poses = self._cars.advance(self._headings[self._members], time - self._time)
        self._curves[:3, self._members] = poses.swapaxes(0, 1)
        self._curves[3, self._members] = self._cars.limited
        self._time = time

    def follow(self, cohort: Cohort) -> None:
        agent, heading = cohort.agent, np.array(np.nan)
        if agent and agent.message is not None and not agent.finished:
            heading = agent.state[0]
        self._headings[cohort.members] = heading

    def curves(self, cohort: Cohort) -> dict[str, Array]:
        return dict(zip(CAR_CURVES, self._curves[:, cohort.members], strict=True))

    def metrics(self) -> dict[str, Array]:
        """One number for each trial."""
        return self._cars.metrics()
