"""How good the estimates are: against the true vector if there is one, or else the samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior


def decibels(power: Any) -> Any:
    return 10 * np.log10(power + 1e-300)


class Residuals:
    """The mean of (d − aᵀx)² over samples that x has not yet seen; NaN where there are none.

    The agent keeps the mean over its last tenth itself, since rounds differ in their samples.
    """

    def __init__(self, batch: tuple[int, ...], last_round: float) -> None:
        self._scored_from = 0.9 * last_round
        self._total, self.samples = np.zeros(batch), np.zeros(batch)
        self.latest = _mean(self._total, self.samples)

    def add(self, state: Array, regressors: Array, values: Array, round: int) -> None:
        real = regressors.any(axis=1)
        errors = (values - np.add.reduce(regressors * state, axis=1)) * real
        total, count = np.add.reduce(errors**2), np.add.reduce(real)
        self.latest = _mean(total, count)
        if round >= self._scored_from:
            self._total += total
            self.samples += count

    def at_end(self) -> Array:
        return _mean(self._total, self.samples)


def _mean(total: Array, count: Array) -> Array:
    return np.asarray(total / np.where(count, count, np.nan))


def summarize_scores(
    means: Mapping[str, Array], results: Sequence[Mapping[str, Array]], faulty: Array
) -> dict[str, Any]:
    """Squares are averaged first, over time and agents, and only then put into decibels."""
    intact = dict(Behavior.summarize(means, results, faulty))
    if intact.pop("squared_residual", None) is not None:
        # An agent without samples has no residual, but one that diverged must show.
        own = (each for each, left_out in zip(results, faulty, strict=True) if not left_out)
        squares = [each["squared_residual"] for each in own if each.get("samples", bool(each))]
        intact["rms_residual"] = np.sqrt(np.mean(squares)) if squares else np.nan
    if "msd" not in intact:
        return intact
    intact["msd_db"] = decibels(intact.pop("msd"))
    if faulty.any():
        intact["faulty_msd_db"] = decibels(Behavior.summarize(means, results, ~faulty)["msd"])
    for name, chosen in ("intact_msd_db_by_round", ~faulty), ("faulty_msd_db_by_round", faulty):
        curves = [results[agent].get("msd", ()) for agent in np.flatnonzero(chosen).tolist()]
        if (longest := max(map(len, curves), default=0)) > 1:
            intact[name] = decibels(np.mean([c for c in curves if len(c) == longest], axis=0))
    return intact
