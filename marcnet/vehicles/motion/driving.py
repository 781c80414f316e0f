"""Drives the simulated cars as their agents want."""

import numpy as np

from marcnet.core.agent import Agent
from marcnet.core.arrays import Array
from marcnet.topology.population import Population
from marcnet.vehicles.motion.command import command_of
from marcnet.vehicles.motion.score import angle_tolerance
from marcnet.vehicles.motion.simulated import SimulatedCars
from marcnet.vehicles.report import simulated_report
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
            tolerance=angle_tolerance(first.run),
            seed=first.seed,
            trials=[each.trial for each in topologies],
        )
        self._settings = cars
        self._headings = np.full(len(population), np.nan)
        self._speeds, self._turns = np.full(len(population), cars.speed), np.zeros(len(population))
        self._any_drives = False  # until then, those two cost no time
        self._odometry: Array | None = None  # worked out when a law asks
        self._readings = np.full((len(READINGS), len(population)), np.nan)
        self._time = 0.0
        self.advance(0.0)

    def advance(self, time: float) -> None:
        cars = self._members
        more = (self._speeds[cars], self._turns[cars]) if self._any_drives else ()
        poses = self._cars.advance(self._headings[cars], time - self._time, *more)
        self._readings[:3, self._members] = poses.swapaxes(0, 1)
        self._readings[3, self._members] = self._cars.limited
        self._time, self._odometry = time, None

    def follow(self, members: Array, agent: Agent | None) -> None:
        self._headings[members], speed, turn = command_of(agent, self._settings)
        if self._any_drives or (agent and agent.velocity is not None):
            self._any_drives, self._speeds[members], self._turns[members] = True, speed, turn

    def report(self, members: Array) -> dict[str, Array]:
        if self._odometry is None:
            self._odometry = np.empty((3, len(self._headings)))
            self._odometry[:, self._members] = self._cars.odometry.swapaxes(0, 1)
        pose, odometry = (each.take(members, axis=1) for each in (self._readings, self._odometry))
        return simulated_report(self._settings, pose[:3], odometry)

    def readings(self, members: Array) -> dict[str, Array]:
        return dict(zip(READINGS, self._readings[:, members], strict=True))

    def metrics(self) -> dict[str, Array]:
        """One number for each trial."""
        return self._cars.metrics()
