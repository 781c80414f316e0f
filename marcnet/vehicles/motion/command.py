"""What an agent wants of its car, whether that is simulated or real."""

import math
from typing import Any

import numpy as np

from marcnet.core.agent import Agent
from marcnet.vehicles.settings import Cars


def command_of(agent: Agent | None, cars: Cars) -> tuple[Any, Any, Any]:
    """A heading, a speed and a turn. The heading is NaN for a car that must stand.

    An agent that says nothing, being crashed or away, does not drive either. But an honest law
    with a `drive` may just have no news.
    """
    if agent and not agent.finished:
        speaks = agent.message is not None
        if agent.velocity is not None and (speaks or agent.actor is agent.honest):
            vx, vy, wz = agent.velocity
            return np.arctan2(vy, vx), np.hypot(vx, vy), wz
        if speaks:
            return agent.state[0], cars.speed, 0.0
    return math.nan, cars.speed, 0.0
