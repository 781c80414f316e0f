"""Faults that move the agent's own state, heedless of its neighbors."""

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.behavior import Fault
from marcnet.core.inbox import Inbox
from marcnet.core.message import Message
from marcnet.core.settings import Finite, NonNegative, Probability


class Ranged(Fault):
    """A fault that draws values: by default from (0, 1), or from the whole circle."""

    low: Finite | None = None
    high: Finite | None = None

    def bounds(self) -> tuple[float, float]:
        low = self.context.span[0] if self.low is None else self.low
        high = self.context.span[1] if self.high is None else self.high
        return low, high

    def admit(self, name: str, senders: tuple[str, ...]) -> None:
        low, high = self.bounds()
        if low > high:
            raise ValueError(f"its fault has low ({low:g}) above high ({high:g}); set both")

    def draw(self, size: tuple[int, ...]) -> Array:
        values: Array = self.rng.uniform(*self.bounds(), size)
        return values


class Motion(Fault):
    """A fault that sends its own state, whatever the honest behavior would send."""

    def message(self, state: Array) -> Message:
        return self.forged(state, state)


class Random(Motion, Ranged):
    """Draws its state anew each round."""

    batch_safe = deaf = True

    def step(self, state: Array, inbox: Inbox) -> Array:
        return self.draw(self.shape)


class Constant(Motion):
    """Holds its state, or takes `value`."""

    batch_safe = deaf = True

    value: Finite | None = None

    def setup(self, state: Array) -> None:
        self.held = None if self.value is None else np.full_like(state, self.value)

    def step(self, state: Array, inbox: Inbox) -> Array:
        return state if self.held is None else self.held

    def message(self, state: Array) -> Message:
        return super().message(state if self.held is None else self.held)


class Walk(Motion):
    """Adds a uniform step within ±`size` each round."""

    batch_safe = deaf = True

    size: NonNegative = 0.1

    def step(self, state: Array, inbox: Inbox) -> Array:
        moved: Array = state + self.rng.uniform(-self.size, self.size, self.shape)
        return moved


class Drift(Motion):
    """Adds `slope` each round."""

    batch_safe = deaf = True

    slope: Finite = 0.001

    def step(self, state: Array, inbox: Inbox) -> Array:
        return state + self.slope


class Mimic(Motion, Ranged):
    """Moves part of the way to a target of its own each round, like an honest agent settling."""

    batch_safe = deaf = True

    gain: Probability = 0.2

    def setup(self, state: Array) -> None:
        self.target = self.draw(self.shape)

    def step(self, state: Array, inbox: Inbox) -> Array:
        moved: Array = state + self.gain * (self.target - state)
        return moved
