"""The noisy agent of diffusion LMS."""

import math
from typing import Annotated

from msgspec import Meta

from marcnet.core.arrays import Array
from marcnet.core.behavior import Fault
from marcnet.core.inbox import Inbox
from marcnet.core.settings import NonNegative

_USUAL_NOISE = 0.01  # where the behavior states none


class Impaired(Fault):
    """Follows its law, but measures with 10ᵐ times the usual noise.

    A law with a sensor gets the noise in each sample. Other laws measure only their own state.
    """

    batch_safe = True

    m: Annotated[float, Meta(ge=0, le=12)] = 2.0
    noise: NonNegative | None = None  # the usual noise's standard deviation

    def _extra(self, usual: float) -> float:
        """Variances add, and the usual noise is there already."""
        return (usual if self.noise is None else self.noise) * math.sqrt(100**self.m - 1)

    def step(self, state: Array, inbox: Inbox) -> Array:
        has_sensor = self.inner.tamper("sensor", self._extra)
        state = super().step(state, inbox)
        self.inner.tamper("sensor", None)
        if not has_sensor:
            state = state + self.rng.normal(0, self._extra(_USUAL_NOISE), self.shape)
        return state
