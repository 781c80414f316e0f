"""Groups like agents, across trials too, so that one call of a law steps them all."""

from dataclasses import dataclass

import numpy as np

from marcnet.core.agent import Agent, Ending
from marcnet.core.arrays import Array
from marcnet.core.judge import Track
from marcnet.core.plugins import omniscient_faults
from marcnet.core.settings import Role
from marcnet.records.folder import Fate
from marcnet.records.recorder import Recorder
from marcnet.topology.population import Population

# Async agents take their turns at this many moments of a period, so that they can share a batch.
# Delays still use each agent's exact phase.
TURNS = 4


@dataclass(eq=False)
class Cohort:
    members: Array  # without axes for a single agent
    role: Role
    turn: float  # when in its period it steps, above 0 and up to 1
    agent: Agent | None = None  # None once it has died
    log: Recorder | None = None
    track: Track | None = None  # None for the faulty, who are not judged
    listens: bool = True  # whether anything depends on what it is sent
    ending: Ending | None = None  # None while it runs
    restarts: int = 0
    counts: Array | int = 0  # of the messages to its earlier lives
    error: str | None = None  # the traceback of its latest death
    round: int = 0  # the last that it completed

    @property
    def fate(self) -> Fate | None:
        """Unless it simply finished, or still runs."""
        if self.ending and (self.error or self.ending.status != "finished"):
            return Fate(self.ending.status, self.error, self.restarts)
        return None


def form_cohorts(population: Population) -> list[Cohort]:
    roles, role_of = population.roles, population.role_of
    alone = ~np.array([population.batched(role) for role in roles])[role_of]
    addressed = np.array([population.addresses_receivers(role) for role in roles])[role_of]
    omniscient = np.array([bool(omniscient_faults(role)) for role in roles])[role_of]
    turns = np.ceil(population.phases * TURNS).astype(np.intp).clip(1)
    if population.run.lockstep:
        turns[:] = TURNS
    traits = np.stack(
        [
            np.where(alone, np.arange(len(population)), -1),
            np.where(addressed, population.audience, 0),
            population.degree,
            population.has_device,
            role_of,
            turns,
            # They overhear whole trials, so those of a batch must be of one size.
            omniscient * population.honest_counts[population.trial_of],
            omniscient * np.diff(population.first_member)[population.trial_of],  # and come last
        ]
    )
    order = np.lexsort(traits)
    starts = np.flatnonzero(np.diff(traits[:, order]).any(axis=0)) + 1
    return [
        Cohort(
            group if len(group) > 1 else group.reshape(()),
            roles[role_of[group[0]]],
            int(turns[group[0]]) / TURNS,
        )
        for group in np.split(order, starts)
    ]
