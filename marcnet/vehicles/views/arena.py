"""The floor that a run's cars drive on."""

from dataclasses import dataclass

import msgspec
import numpy as np

from marcnet.vehicles.settings import Arena, Cars
from marcnet.views.history import History


@dataclass(frozen=True)
class Floor:
    cars: list[int]  # the agents that drive one
    diameter: float
    walls: Arena | None


def arena_of(history: History) -> Floor | None:
    """None for a run without cars."""
    topology = history.topology
    if topology.cars is None:
        return None
    settings = msgspec.convert(topology.cars, Cars)
    places = history.poses[0] if history.poses else np.zeros((0, 0))
    cars = np.flatnonzero(np.isfinite(places).any(axis=0)).tolist()
    return Floor(cars, settings.diameter, settings.arena)
