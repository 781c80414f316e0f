"""The mean of an agent's metrics over the last tenth of its rounds, whenever it ends."""

from collections import deque
from collections.abc import Mapping
from typing import Any

_BITS = 12


def _rounded(round: int) -> int:
    """Down to 12 significant bits, so that an endless run keeps only a few hundred sums."""
    spare = max(0, round.bit_length() - _BITS)
    return round >> spare << spare


class Tail:
    """Exact if the agent ends in its `planned` round, or before round 4,500; else within 0.5%."""

    def __init__(self, planned: int | None) -> None:
        self._planned = planned
        self.after = planned * 9 // 10 if planned else None  # the round before the planned tail
        # Stretches of rounds: the round before each, and each metric's [sum, count] in it.
        self._stretches: deque[tuple[int, dict[str, list[Any]]]] = deque()

    def add(self, round: int, metrics: Mapping[str, Any]) -> None:
        stretches, before = self._stretches, round - 1
        may_begin_here = (self.after is None or before < self.after) and before == _rounded(before)
        if may_begin_here or before == self.after or not stretches:
            stretches.append((before, {}))
            while len(stretches) > 1 and stretches[1][0] <= _rounded(round * 9 // 10):
                stretches.popleft()
        sums = stretches[-1][1]
        for name, value in metrics.items():
            if name in sums:
                sums[name][0] += value
                sums[name][1] += 1
            else:
                sums[name] = [value + 0.0, 1]

    def means(self, last_round: int) -> dict[str, Any]:
        """A metric that was NaN in any of those rounds has a mean of NaN."""
        after = self.after if last_round == self._planned else _rounded(last_round * 9 // 10)
        totals: dict[str, tuple[Any, int]] = {}
        for before, sums in self._stretches:
            for name, (total, count) in sums.items() if before >= (after or 0) else ():
                so_far = totals.get(name, (0.0, 0))
                totals[name] = so_far[0] + total, so_far[1] + count
        return {name: total / count for name, (total, count) in totals.items()}
