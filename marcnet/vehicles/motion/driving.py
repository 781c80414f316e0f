"""Drives the simulated cars by their agents' headings."""

import numpy as np

from marcnet.core.agent import Agent
from marcnet.core.arrays import Array
from marcnet.topology.population import Population
from marcnet.vehicles.motion.simulated import SimulatedCars
from marcnet.vehicles.settings import READINGS, settings_of


class Driving:
    def __init__(self, population: Population) -> None:
        topologies = population.topologies
        first = topologies[0]
        cars, fleet = settings_of(first)
        agents = np.array([first.graph.index[name] for name in fleet])
        self._members = agents[:, None] + population.first_member[:-1]
        self._cars = SimulatedCars(
            cars,
            fleet,
            honest=first.honest_names,
            tolerance=first.run.tolerance,
            seed=first.seed,
            trials=[each.trial for each in topologies],
        )
        self._headings = np.full(len(population), np.nan)
        self._readings = np.full((len(READINGS), len(population)), np.nan)
        self._time = 0.0
        self.advance(0.0)

    def advance(self, time: float) -> None:
        poses = self._cars.advance(self._headings[self._members], time - self._time)
        self._readings[:3, self._members] = poses.swapaxes(0, 1)
        self._readings[3, self._members] = self._cars.limited
        self._time = time

    def follow(self, members: Array, agent: Agent | None) -> None:
        heading = np.array(np.nan)
        if agent and agent.message is not None and not agent.finished:
            heading = agent.state[0]
        self._headings[members] = heading

    def readings(self, members: Array) -> dict[str, Array]:
        return dict(zip(READINGS, self._readings[:, members], strict=True))

    def metrics(self) -> dict[str, Array]:
        """One number for each trial."""
        return self._cars.metrics()
