"""Rates, means and mean curves over trials, each with its 95% interval."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct

from marcnet.core.arrays import Array
from marcnet.records.outcome import finite
from marcnet.topology.graph import Floats

_Z = 1.959964  # for 95% intervals


def wilson(rate: float, trials: int) -> list[float]:
    """The 95% interval of a rate. Unlike the normal one, it stays honest at 0 and 1."""
    shrink = 1 + _Z**2 / trials
    center = (rate + _Z**2 / (2 * trials)) / shrink
    half = _Z * math.sqrt(rate * (1 - rate) / trials + (_Z / (2 * trials)) ** 2) / shrink
    return [max(0.0, min(rate, center - half)), min(1.0, max(rate, center + half))]


@dataclass(frozen=True)
class Estimate:
    """One quantity in one cell of a sweep. None stands for what is not finite, or not known."""

    value: float | None
    interval: list[float] | None
    trials: int
    is_rate: bool = False

    @classmethod
    def rate(cls, outcomes: Array) -> Self:
        rate = finite(outcomes.mean()) if len(outcomes) else None
        return cls(rate, None if rate is None else wilson(rate, len(outcomes)), len(outcomes), True)

    @classmethod
    def mean(cls, values: Array) -> Self:
        count = len(values)
        with np.errstate(all="ignore"):
            mean = float(values.mean()) if count else math.nan
            half = _Z * float(values.std(ddof=1)) / math.sqrt(count) if count > 1 else math.nan
        return cls(finite(mean), [mean - half, mean + half] if math.isfinite(half) else None, count)


class Band(Struct, frozen=True):
    """A curve over some trials, in memory that does not grow with them."""

    trials: int
    by_round: bool  # whether it has a point for each round
    mean: Floats
    squares: Floats  # the summed squares of the trials' distances from that mean
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, curves: list[Array], by_round: bool) -> Self:
        """For as long as all last."""
        points = min(map(len, curves))
        rows = np.array([curve[:points] for curve in curves])
        with np.errstate(all="ignore"):
            squares = rows.var(axis=0) * len(rows)
            return cls(len(rows), by_round, rows.mean(axis=0), squares, rows.min(0), rows.max(0))

    def joined(self, other: "Band | None") -> "Band":
        """Over the trials of both, for as long as both last."""
        if other is None:
            return self
        span, trials = slice(min(len(self.mean), len(other.mean))), self.trials + other.trials
        with np.errstate(all="ignore"):
            gap, share = self.mean[span] - other.mean[span], self.trials / trials
            return Band(
                trials,
                self.by_round and other.by_round,
                other.mean[span] + gap * share,
                self.squares[span] + other.squares[span] + gap**2 * (other.trials * share),
                np.minimum(self.lowest[span], other.lowest[span]),
                np.maximum(self.highest[span], other.highest[span]),
            )

    @property
    def interval(self) -> tuple[Array, Array]:
        """Of the mean. It ends where the trials do, so a positive curve has a positive band."""
        half = _Z * np.sqrt(self.squares / max(1, self.trials - 1) / self.trials)
        return np.maximum(self.mean - half, self.lowest), np.minimum(self.mean + half, self.highest)
