"""A fault that is built to pass for an honest agent, and then to lead the others away."""

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.behavior import Fault
from marcnet.core.inbox import Inbox
from marcnet.core.message import Message
from marcnet.core.settings import Finite, Round


class Pull(Fault):
    """Stands `offset` from its state for `wait` rounds, and then moves by `speed` each round.

    If it is `two_faced`, every second receiver is told the mirror image of that path.
    """

    batch_safe = deaf = addresses_receivers = True

    wait: Round = 10
    speed: Finite = 0.03
    offset: Finite = 0.0
    two_faced: bool = False

    def setup(self, state: Array) -> None:
        self._origin: Array | None = None  # its state when the fault first acts
        self._steps = 0
        self._sides = np.ones((len(self.receivers), *state.shape))
        self._sides[1::2] = -1

    def step(self, state: Array, inbox: Inbox) -> Array:
        self._steps += 1
        return self._position(state, 1.0)

    def message(self, state: Array) -> Message:
        return self.forged(state, self._position(state, self._sides if self.two_faced else 1.0))

    def _position(self, state: Array, side: Array | float) -> Array:
        if self._origin is None:
            self._origin = state
        return self._origin + side * (self.offset + self.speed * max(0, self._steps - self.wait))
