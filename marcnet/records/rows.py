"""The rounds that a recorder has noted and not yet written."""

from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.records.log import Packed, Sent, Steps

WIDTH = 6  # a row's cells: its round, time, presence, state, weights and payload


class Rows:
    """One flat list, since a step should make few objects. What is rare is kept apart, by row."""

    def __init__(self) -> None:
        self.cells: list[Any] = []
        self.ages: dict[int, tuple[bytes, bytes]] = {}  # with `usable`, unless all values are new
        self.metrics: dict[int, dict[str, bytes]] = {}
        self.sent: dict[int, Sent | None] = {}
        self.arrivals: dict[int, Packed] = {}
        self.overheard: dict[int, Packed] = {}
        self.sensed: dict[int, bytes] = {}
        self.device: dict[int, Packed] = {}

    def __len__(self) -> int:
        return len(self.cells) // WIDTH

    def as_steps(self, agents: int, degree: int, counts: Array | None, began: float) -> Steps:
        rounds, times, present, state, weights, payload = (
            self.cells[column::WIDTH] for column in range(WIDTH)
        )
        missing = np.full(agents, np.nan).tobytes()
        metrics: dict[str, list[bytes]] = {}
        for row, numbers in self.metrics.items():
            for name, number in numbers.items():
                if name not in metrics:
                    metrics[name] = [missing] * len(rounds)
                metrics[name][row] = number
        age = usable = None
        if self.ages:
            all_new = bytes(4 * agents * degree), b"\1" * (agents * degree)
            both = [self.ages.get(row, all_new) for row in range(len(rounds))]
            age, usable = (b"".join(column) for column in zip(*both, strict=True))
        return Steps(
            *clock(rounds, times, present),
            _column(state),
            _column(weights[:1] if weights.count(weights[0]) == len(weights) else weights),
            _column(payload),
            memoryview(age) if age and np.frombuffer(age, np.int32).any() else None,
            memoryview(usable) if usable and 0 in usable else None,
            {name: memoryview(b"".join(column)) for name, column in metrics.items()},
            None if counts is None else memoryview(counts.tobytes()),
            began,
            self.sent,
            self.arrivals,
            self.overheard,
            self.sensed,
            self.device,
            implied=weights[0] is not None and payload[0] is None,
        )


def clock(rounds: Any, times: Any, present: Any) -> tuple[memoryview, memoryview, memoryview]:
    return np.array(rounds, "<i8").data, np.array(times, "<f8").data, memoryview(bytes(present))


def _column(cells: list[bytes | None]) -> memoryview | None:
    return None if cells[0] is None else memoryview(b"".join(cells))  # type: ignore[arg-type]
