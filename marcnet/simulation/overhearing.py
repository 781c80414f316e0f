"""Collects the honest agents' messages for the omniscient faults, past all links."""

from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.message import Message
from marcnet.core.overheard import Overheard
from marcnet.core.settings import LARGEST
from marcnet.simulation.cohorts import Cohort
from marcnet.topology.population import Population


class Overhearing:
    def __init__(self, population: Population, cohorts: list[Cohort]) -> None:
        self._population = population
        self._honest = [cohort for cohort in cohorts if not cohort.role.faulty]
        self._rounds: list[int] | None = None  # of those cohorts, when they were last collected
        self._arrays: dict[str, Array] = {}  # with all members on the last axis

    def by(self, members: Array) -> Overheard:
        """The latest message of each honest agent in these members' trials."""
        rounds = [cohort.agent.round if cohort.agent else -1 for cohort in self._honest]
        if rounds != self._rounds:
            self._rounds = rounds
            self._collect()
        honest, names, faulty = self._population.honest_beside(members)
        arrays = {
            name: np.moveaxis(array[..., honest], array.ndim - 1, 0)
            for name, array in self._arrays.items()
        }
        return Overheard.from_arrays(names, faulty, arrays)

    def _collect(self) -> None:
        size, everyone = self._population.topologies[0].size, len(self._population)
        arrays, usable = {"values": np.zeros((size, everyone))}, np.zeros(everyone, bool)
        for cohort in self._honest:
            if not (agent := cohort.agent):
                continue
            members, message = cohort.members, agent.message
            for name, shape in agent.layout.fields.items():
                arrays.setdefault(f"fields.{name}", np.zeros((*shape, everyone)))
            if message is None:
                continue
            message = message if isinstance(message, Message) else Message(message)
            arrays["values"][:, members], usable[members] = _first_sent(message, members.ndim)
            for name, field in message.fields.items():
                if arrays[f"fields.{name}"].shape[:-1] == agent.layout.fields[name]:
                    arrays[f"fields.{name}"][..., members] = field
        for array in arrays.values():
            usable &= (np.abs(array) <= LARGEST).reshape(-1, everyone).all(axis=0)
        self._arrays = {name: np.where(usable, array, 0.0) for name, array in arrays.items()}
        self._arrays["usable"] = usable


def _first_sent(message: Message, batch_axes: int) -> tuple[Array, Any]:
    """The value for the first receiver that gets one, and whether any does."""
    value, to = message.value, message.to
    if value.ndim > 1 + batch_axes:
        first = np.zeros(value.shape[2:], np.intp) if to is None else to.argmax(axis=0)
        value = np.take_along_axis(value, first[None, None], axis=0)[0]
    return value, True if to is None else to.any(axis=0)
