"""Q-consensus on velocities: the car experiment of Hou, Wang, Wang and Chen, "Reinforcement
Learning Based Multi-Agent Resilient Control".
"""

import numpy as np

from marcnet.behaviors.q_consensus import QConsensus
from marcnet.core.arrays import Array
from marcnet.core.settings import Positive


class QVelocity(QConsensus):
    """The state is a velocity (vx, vy) in m/s, and a car drives in its direction at `speed`.

    Velocities of 0.2 m/s are small enough for the paper's constants, which headings are not.
    """

    batch_safe = True

    speed: Positive = 0.2

    def state_size(self) -> int:
        return 2

    def setup(self, state: Array) -> Array:
        super().setup(state)
        return self.drive(state)

    def drive(self, state: Array) -> Array:
        velocity: Array = state * (self.speed / np.maximum(np.hypot(*state), 1e-300))
        return velocity
