"""Where every simulated agent truly is, and so which of its links are in range."""

from functools import partial

import numpy as np

from marcnet.core.proximity import Proximity
from marcnet.simulation.cohorts import Cohort
from marcnet.topology.devices import Simulated
from marcnet.topology.population import Population


class Positions:
    def __init__(
        self, proximity: Proximity, population: Population, devices: Simulated | None
    ) -> None:
        self._proximity, self._population, self._devices = proximity, population, devices
        self._positions = np.full((proximity.size, len(population)), np.nan)

    def follow(self, cohorts: list[Cohort]) -> None:
        """An agent that has died stays where it was."""
        for cohort in cohorts:
            if cohort.agent:
                readings = (
                    partial(self._devices.readings, cohort.members) if self._devices else None
                )
                position = self._proximity.position(cohort.agent.state, readings)
                self._positions[:, cohort.members] = position

    def tell(self, cohort: Cohort) -> None:
        """Let its mailbox know which senders are near."""
        assert cohort.agent
        senders = self._population.senders[self._population.arcs_into(cohort.members)]
        own, theirs = self._positions[:, cohort.members], self._positions[:, senders]
        cohort.agent.mailbox.near = self._proximity.near(own, theirs.swapaxes(0, 1))
