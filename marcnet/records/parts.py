"""The files of a sweep folder: its plan, and each batch of finished trials."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from marcnet.core.arrays import Array
from marcnet.records.estimates import Band

Column = list[float | None]  # one entry for each trial; JSON stores NaN as null


class SweepPlan(Struct):
    format: int
    version: str
    source: str
    seed: int
    trials: int
    settings: dict[str, Any]
    cells: list[dict[str, Any]]  # each one's settings, or their labels
    job_sizes: list[int]  # for each cell
    fingerprint: str  # of the resolved topologies and the files that they read
    seeks_agreement: bool = True  # otherwise tables and figures show the metrics alone
    labelled: dict[str, dict[str, Any]] = {}  # by axis, the setting behind each label

    def jobs(self) -> Iterator[tuple[int, range]]:
        for cell, size in enumerate(self.job_sizes):
            for first in range(0, self.trials, size):
                yield cell, range(first, min(first + size, self.trials))


class Part(Struct):
    trials: list[int]
    agreed: list[bool | None]
    valid: Column
    spread: Column
    settled_round: Column
    metrics: dict[str, Column]
    curves: dict[str, Column]  # summed over these trials
    # Format 1 lacks the rest.
    honest: Column = []
    survivors: Column = []
    met_at_start: list[bool] = []
    died: list[int] = []  # agents that raised, and were not restarted
    error: str | None = None  # the traceback of one of them
    nan_share: dict[str, Column] = {}  # of the honest agents, where some had a metric as NaN
    messages_received: Column = []  # by the honest agents
    messages_lost: Column = []
    measures: dict[str, list[bool | float | str | None]] = {}  # "nan" and "inf" are text
    bands: dict[str, Band] = {}  # the measure's curves
    unmeasured: int = 0  # trials in which the measure failed
    measure_error: str | None = None  # of the first

    @classmethod
    def blank(cls, trials: list[int]) -> "Part":
        def column(value: Any = None) -> list[Any]:
            return [value] * len(trials)

        verdict = column(), column(), column(), column()
        part = cls(trials, *verdict, {}, {}, column(), column(), column(False), column(0))
        part.messages_received, part.messages_lost = column(), column()
        return part


def part_path(folder: Path, cell: int, trials: range) -> Path:
    return folder / "parts" / f"{cell:05d}-{trials.start:08d}.json"


def add_curves(total: Array | None, curve: Array) -> Array:
    """Their sum, for as long as both last."""
    return curve if total is None else total[: len(curve)] + curve[: len(total)]
