"""What one step costs under each law: python bench/trust_speed.py

Each figure is the mean over the first 1,000 steps, listening included, in the best of several
interleaved passes. The last column has the largest f that a complete graph of that degree allows,
or 1, and compares it with f = 0.
"""

import itertools
import time

import numpy as np

from marcnet.behaviors.average import Average
from marcnet.behaviors.q_consensus import QConsensus
from marcnet.behaviors.trust import Trust
from marcnet.behaviors.w_msr import WMSR
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox, Layout

LAWS = {"average": Average, "w-msr": WMSR, "q-consensus": QConsensus, "trust, f = 0": Trust}
STEPS, PASSES = 1000, 9
# The components of a state, and the batch.
SHAPES = {"one agent": (1, ()), "1,000 components": (1000, ()), "1,000 agents": (1, (1000,))}


def microseconds(cls: type[Behavior], degree: int, size: int, batch: tuple, **parameters) -> float:
    state, nobody = np.zeros((size, *batch)), np.zeros((degree, *batch), bool)
    inboxes = [
        Inbox(range(degree), Layout(size, {}), values, nobody * 0, ~nobody, state, complete=True)
        for values in np.random.default_rng(1).random((50, degree, size, *batch))
    ]
    law = cls(pinned=nobody, batch=batch, **parameters)
    law.setup(state)
    began = time.process_time()
    for inbox in itertools.islice(itertools.cycle(inboxes), STEPS):
        state = law.step(state, inbox)
    return (time.process_time() - began) / STEPS * 1e6


def main() -> None:
    print(" " * 16, "neighbors", *(f"{name:>20}" for name in (*LAWS, "trust, f > 0")))
    for (name, shape), degree in itertools.product(SHAPES.items(), (2, 4, 16)):
        laws = [*((cls, {}) for cls in LAWS.values()), (Trust, {"f": max(1, degree // 4)})]
        passes = [
            [microseconds(cls, degree, *shape, **parameters) for cls, parameters in laws]
            for _ in range(PASSES)
        ]
        best = np.min(passes, axis=0)
        ratios = [*best[:-1] / best[0], best[-1] / best[-2]]
        cells = (
            f"{each:9.1f} µs ({ratio:4.2f}×)" for each, ratio in zip(best, ratios, strict=True)
        )
        print(f"{name:16} {degree:9}", *cells)


if __name__ == "__main__":
    main()
