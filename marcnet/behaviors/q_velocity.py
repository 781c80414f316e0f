"""Q-consensus on velocities: the car experiment of Hou, Wang, Wang and Chen, "Reinforcement
Learning Based Multi-Agent Resilient Control".
"""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from marcnet.behaviors.q_consensus import QConsensus
from marcnet.core.arrays import Array
from marcnet.core.inbox import Inbox
from marcnet.core.settings import Positive


class QVelocity(QConsensus):
    """The state is a heading θ, but the law acts on the velocity that a car then has.

        v = speed · (cos θ, sin θ)
        θ = the direction of v + Σ αⱼ · (vⱼ − v), rounded to one of `directions`

    Velocities of 0.2 m/s are small enough for the paper's constants, which radians are not.
    Assumes rooted honest agents.
    """

    batch_safe = True

    speed: Positive = 0.2
    directions: Annotated[int, Meta(ge=0, le=3600)] = 0  # 0 is any

    def state_size(self) -> int:
        return 1

    def validate(self) -> None:
        if not self.circle:
            raise ValueError('its state is a heading; set run.space = "circle"')

    def step(self, state: Array, inbox: Inbox) -> Array:
        turns = inbox.values - state  # so in the car's own frame, in which v = (speed, 0)
        offsets = self.speed * np.concatenate([np.cos(turns) - 1, np.sin(turns)], axis=1)
        ahead, left = self.pull(offsets, inbox)
        heading: Array = state + np.arctan2(left, self.speed + ahead)
        if self.directions:
            sector = math.tau / self.directions
            heading = sector * np.round(heading / sector)
        return heading
