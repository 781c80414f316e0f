"""The broken agent of Q-table sharing. Around any other behavior it only misreports its values."""

from typing import Literal

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.behavior import Fault
from marcnet.core.inbox import Inbox
from marcnet.core.message import Message
from marcnet.core.settings import NonNegative

_AHEAD = 4096  # numbers drawn at once, since a draw's cost is mostly fixed


class Corrupt(Fault):
    """Learns as usual, but shares values that are changed anew each round, by U(0, `size`).

    A Q-table agent also chooses its actions by them, unless `deluded` is off. With `lie`, it
    accuses every intact neighbor and clears every faulty one.
    """

    batch_safe = True

    mode: Literal["inflate", "deflate", "zero", "randomize"] = "inflate"
    size: NonNegative = 1.0
    deluded: bool = True
    lie: bool = False

    def setup(self, state: Array) -> None:
        self._errors: list[Array] = []
        self._shared: Array | None = None

    def _error(self, shape: tuple[int, ...]) -> Array:
        error: Array = (-self.size if self.mode == "deflate" else self.size) * self.rng.random(
            shape
        )
        return error

    def _altered(self, values: Array, error: Array) -> Array:
        if self.mode == "zero":
            return np.zeros(np.shape(values))
        return error if self.mode == "randomize" else values + error

    def step(self, state: Array, inbox: Inbox) -> Array:
        self.inner.tamper("memory", self._shared if self.deluded else None)
        state = super().step(state, inbox)
        self.inner.tamper("memory", None)
        return state

    def message(self, state: Array) -> Message | None:
        inner = self.inner
        inner.tamper("vote", self.lie)
        honest = inner.message(state)
        inner.tamper("vote", None)
        if honest is None:
            return None
        if not isinstance(honest, Message):
            honest = Message(honest)
        if not self._errors:
            self._errors = list(self._error((_AHEAD // self.shape[0] + 1, *self.shape)))
        self._shared = self._altered(honest.value, self._errors.pop())
        message = Message(self._shared, honest.to)
        message.fields = honest.fields.copy()
        for name in sorted(honest.fields):
            if name not in inner.bookkeeping:
                field = np.asarray(honest.fields[name], float)
                error = self._error(field.shape[: field.ndim - len(self.batch)])
                message.fields[name] = self._altered(field, error)
        return message
