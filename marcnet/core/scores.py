"""A run's metrics, from what each of its agents reported."""

import traceback
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior
from marcnet.errors import RunError


@dataclass(frozen=True)
class Scores:
    numbers: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Array] = field(default_factory=dict)
    nan_share: dict[str, float] = field(default_factory=dict)  # of the honest agents, if any

    def add(self, numbers: Mapping[str, float]) -> None:
        """Figures that marcnet measured itself. A behavior's of the same name gets a prefix."""
        for table in (self.numbers, self.nan_share):
            for name in numbers.keys() & table.keys():
                table[f"behavior.{name}"] = table.pop(name)
        self.numbers.update(numbers)


class Scorecard:
    """Each agent's means and results, for the agents of one trial or of many."""

    def __init__(self, agents: int) -> None:
        self._means: dict[str, Array] = defaultdict(lambda: np.full(agents, np.nan))
        self._reported: dict[str, Array] = defaultdict(lambda: np.zeros(agents, bool))
        self._results: list[Mapping[str, Array]] = [{}] * agents

    def add(
        self, agents: Sequence[int], means: Mapping[str, Array], results: Mapping[str, Array]
    ) -> None:
        """Both have these agents on their last axis."""
        for name, mean in means.items():
            self._means[name][agents], self._reported[name][agents] = mean, True
        for column, agent in enumerate(agents if results else ()):
            self._results[agent] = {name: array[..., column] for name, array in results.items()}

    def scores(self, cls: type[Behavior], trial: slice, faulty: Array) -> Scores:
        """The class's summary of the agents in this slice."""
        results = self._results[trial]
        means = {
            name: m[trial] for name, m in self._means.items() if self._reported[name][trial].any()
        }
        scores = Scores()
        if not (means or any(results)):
            return scores
        try:
            with np.errstate(all="ignore"):
                for name, value in cls.summarize(means, results, faulty).items():
                    if np.ndim(value):
                        scores.curves[name] = np.asarray(value, float)
                    else:
                        scores.numbers[name] = float(value)
        except (Exception, SystemExit):
            raise RunError(f"{cls.__name__}.summarize failed:\n{traceback.format_exc()}") from None
        # To `summarize`, NaN means that an agent lacks the metric. One that reported NaN counts.
        for name in means.keys() & scores.numbers.keys():
            if (spoiled := np.isnan(means[name][self._reported[name][trial] & ~faulty])).any():
                scores.numbers[name], scores.nan_share[name] = np.nan, float(spoiled.mean())
        return scores
