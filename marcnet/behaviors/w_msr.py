"""W-MSR: LeBlanc, Zhang, Koutsoukos and Sundaram, "Resilient Asymptotic Consensus in Robust
Networks".
"""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox


class WMSR(Behavior):
    """Drops up to f values above its own, the largest, and up to f below, and averages the rest.

    Each component is trimmed by itself, and a pinned neighbor is never dropped. An agent with at
    most f faulty neighbors stays within the range of the honest ones. `f = "oracle"` tells each
    agent its true count, which no real agent knows.
    """

    batch_safe = True

    f: Annotated[int, Meta(ge=0, le=2**31)] | Literal["oracle"] = 1

    def setup(self, state: Array) -> None:
        self.dropped = np.add.reduce(self.context.truly_faulty) if self.f == "oracle" else self.f
        self.suspect = ~self.pinned[:, None]

    def step(self, state: Array, inbox: Inbox) -> Array:
        offsets = inbox.values - state
        suspects = offsets * self.suspect  # an offset of zero is never dropped
        rank = _ranks(suspects)
        too_low = (suspects < 0) & (rank < self.dropped)
        too_high = (suspects > 0) & (rank >= len(inbox) - self.dropped)
        kept = inbox.usable[:, None] & ~(too_low | too_high)
        shares = kept / (np.add.reduce(kept) + 1.0)
        self.weights = np.add.reduce(shares, axis=1) / len(state)
        moved: Array = state + np.add.reduce(shares * offsets)
        return moved


def _ranks(values: Array) -> Array:
    """Each one's place in its column, from the lowest. Of equals, the earlier row comes first."""
    if not 0 < len(values) < 100 or values[0].size < 400:
        return values.argsort(axis=0, kind="stable").argsort(axis=0)
    # NumPy sorts column after column. For many short ones, comparing whole rows is far quicker.
    ranks = np.zeros(values.shape, np.int8)
    for number, row in enumerate(values):
        ranks[:number] += values[:number] > row
        ranks[number + 1 :] += values[number + 1 :] >= row
    return ranks
