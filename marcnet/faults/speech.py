"""Faults in what an agent tells its receivers."""

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.behavior import Fault
from marcnet.core.inbox import Inbox
from marcnet.core.message import Message
from marcnet.core.settings import Finite
from marcnet.faults.motion import Ranged

_JUNK = np.array([np.nan, np.inf, -np.inf, 1e308, -1e308])


class TwoFaced(Ranged):
    """Sends each receiver a constant of its own."""

    batch_safe = True
    addresses_receivers = True

    def setup(self, state: Array) -> None:
        self.faces = self.draw((len(self.receivers), *self.shape))

    def message(self, state: Array) -> Message:
        return self.forged(state, self.faces)


class Echo(Fault):
    """Sends each receiver that receiver's last value, plus `bias`."""

    batch_safe = True
    addresses_receivers = True
    hears = "receivers"

    bias: Finite = 0.01

    def setup(self, state: Array) -> None:
        same = np.asarray(self.receivers, object)[:, None] == np.asarray(self.senders, object)
        self.rows = same.argmax(axis=1)[:, None] if same.size else None
        self.echoes = np.repeat(state[None], len(self.receivers), axis=0)

    def step(self, state: Array, inbox: Inbox) -> Array:
        if self.rows is not None:
            self.echoes = np.take_along_axis(inbox.values, self.rows, axis=0) + self.bias
        return state

    def message(self, state: Array) -> Message:
        return self.forged(state, self.echoes)


class Garbage(Fault):
    """Sends NaN, ±inf and ±1e308."""

    batch_safe = True

    def message(self, state: Array) -> Message:
        return self.forged(state, _JUNK[self.rng.integers(len(_JUNK), size=self.shape)])


class Crash(Fault):
    """Goes silent."""

    batch_safe = deaf = True

    def step(self, state: Array, inbox: Inbox) -> Array:
        return state

    def message(self, state: Array) -> None:
        return None
