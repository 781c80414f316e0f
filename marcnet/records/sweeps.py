"""A sweep folder: `sweep.json` is the plan, and `parts/` holds the trials as they finish."""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from marcnet.core.arrays import Array
from marcnet.records.folder import read_json, write_json
from marcnet.records.formatting import for_latex, for_spreadsheet, metric_text
from marcnet.records.log import writing
from marcnet.records.outcome import finite

Column = list[float | None]  # one entry for each trial; JSON stores NaN as null

_Z = 1.959964  # for 95% intervals
_CAVEATS = {
    "trials_with_deaths": "an agent died",
    "trials_on_survivors": "the verdict is on only some of the honest agents, or none",
    "trials_met_at_start": "the initial states were within the tolerance already",
}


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

    @classmethod
    def blank(cls, trials: list[int]) -> "Part":
        def column(value: Any = None) -> list[Any]:
            return [value] * len(trials)

        verdict = column(), column(), column(), column()
        return cls(trials, *verdict, {}, {}, column(), column(), column(False), column(0))


def part_path(folder: Path, cell: int, trials: range) -> Path:
    return folder / "parts" / f"{cell:05d}-{trials.start:08d}.json"


def add_curves(total: Array | None, curve: Array) -> Array:
    """Their sum, for as long as both last."""
    return curve if total is None else total[: len(curve)] + curve[: len(total)]


def wilson(rate: float, trials: int) -> list[float]:
    """The 95% interval of a rate. Unlike the normal one, it stays honest at 0 and 1."""
    shrink = 1 + _Z**2 / trials
    center = (rate + _Z**2 / (2 * trials)) / shrink
    half = _Z * math.sqrt(rate * (1 - rate) / trials + (_Z / (2 * trials)) ** 2) / shrink
    return [max(0.0, min(rate, center - half)), min(1.0, max(rate, center + half))]


def setting_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Sweep:
    """The trials that have finished, whether or not all have."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.plan = read_json(self.folder / "sweep.json", SweepPlan)

    def __repr__(self) -> str:
        return f"Sweep({str(self.folder)!r})"

    @cached_property
    def _parts(self) -> list[list[Part]]:
        parts: list[list[Part]] = [[] for _ in self.plan.cells]
        for cell, trials in self.plan.jobs():
            if (path := part_path(self.folder, cell, trials)).exists():
                parts[cell].append(read_json(path, Part))
        return parts

    def trials(self, cell: int = 0) -> dict[str, Array]:
        """Each trial's number, verdict and metrics, as arrays with NaN for what has no value."""
        parts = self._parts[cell]

        def joined(lists: Iterable[Any], dtype: type = float) -> Array:
            pairs = zip(lists, parts, strict=True)
            return np.array([x for each, p in pairs for x in each or [None] * len(p.trials)], dtype)

        columns = {"trial": joined((part.trials for part in parts), int)}
        for name in ("agreed", "valid", "spread", "settled_round", "survivors", "died"):
            columns[name] = joined(getattr(part, name) for part in parts)
        if not np.isnan(columns["agreed"]).any():  # it is NaN for a law that is not judged
            columns["agreed"] = columns["agreed"] > 0
        for name in self._metric_names(cell):
            columns[f"metrics.{name}"] = joined(part.metrics.get(name) for part in parts)
        return columns

    @property
    def finished_trials(self) -> int:
        return sum(len(part.trials) for parts in self._parts for part in parts)

    @property
    def complete(self) -> bool:
        return self.finished_trials == self.plan.trials * len(self.plan.cells)

    @property
    def error(self) -> str | None:
        """The traceback of an agent that died, if any did."""
        return next((part.error for parts in self._parts for part in parts if part.error), None)

    @property
    def failed(self) -> bool:
        return self.error is not None

    @property
    def caveats(self) -> list[str]:
        """What a reader of the table must know."""
        done, lines = self.finished_trials, []
        if not self.complete:
            planned = self.plan.trials * len(self.plan.cells)
            lines.append(f"this sweep is unfinished: it has {done:,} of its {planned:,} trials")
        totals = Counter[str]()
        for cell in self.cells:
            totals.update({name: cell[name] for name in _CAVEATS})
        for name, text in _CAVEATS.items():
            if totals[name] and (self.plan.seeks_agreement or name == "trials_with_deaths"):
                lines.append(f"in {totals[name]:,} of {done:,} trials {text}")
        return lines

    def _metric_names(self, cell: int) -> list[str]:
        return list({name: None for part in self._parts[cell] for name in part.metrics})

    def curves(self, cell: int = 0) -> dict[str, Array]:
        """The behavior's curves, as means over the trials."""
        parts, totals = self._parts[cell], dict[str, Array]()
        for part in parts:
            for name, curve in part.curves.items():
                totals[name] = add_curves(totals.get(name), np.array(curve, float))
        return {name: total / sum(len(p.trials) for p in parts) for name, total in totals.items()}

    @cached_property
    def cells(self) -> list[dict[str, Any]]:
        return [self._cell(cell) for cell, parts in enumerate(self._parts) if parts]

    def _cell(self, number: int) -> dict[str, Any]:
        trials = self.trials(number)
        count = len(trials["trial"])
        cell: dict[str, Any] = {"settings": self.plan.cells[number], "trials": count}
        for name in ("agreed", "valid"):
            cell[name] = rate = finite(trials[name].mean())
            cell[f"{name}_interval"] = None if rate is None else wilson(rate, count)
        settled = trials["settled_round"][trials["agreed"] == 1]
        cell["settled_round"] = round(np.median(settled)) if len(settled) else None
        cell["spread"] = finite(np.median(np.nan_to_num(trials["spread"], nan=np.inf)))
        parts = self._parts[number]
        cell["trials_with_deaths"] = int((trials["died"] > 0).sum())
        cell["trials_on_survivors"] = sum(
            left != honest
            for p in parts
            for left, honest in zip(p.survivors, p.honest, strict=True)
        )
        cell["trials_met_at_start"] = sum(sum(part.met_at_start) for part in parts)
        cell["nan_share"] = {
            name: sum(share or 0 for p in parts for share in p.nan_share.get(name, ())) / count
            for name in {name: None for part in parts for name in part.nan_share}
        }
        cell["metrics"], cell["metric_intervals"] = {}, {}
        for name in self._metric_names(number):
            values = trials[f"metrics.{name}"]
            cell["metrics"][name] = finite(mean := float(values.mean()))
            half = _Z * values.std(ddof=1) / math.sqrt(count) if count > 1 else math.nan
            known = math.isfinite(half)
            cell["metric_intervals"][name] = [mean - half, mean + half] if known else None
        return cell

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "sweep": str(self.folder),
            "seed": self.plan.seed,
            "complete": self.complete,
            "planned_trials": self.plan.trials,
            "error": self.error,
            "cells": self.cells,
        }

    def table(self) -> list[list[str]]:
        """A heading and one row for each cell, rounded for reading."""
        metrics = list({name: None for cell in self.cells for name in cell["metrics"]})
        verdict = ["agreed %", "valid %", "settled"] if self.plan.seeks_agreement else []
        deaths = ["with deaths"] if self.failed else []
        heading = [*self.plan.cells[0], "trials", *deaths, *verdict]
        rows = [heading + [_column_name(name, heading) for name in metrics]]
        for cell in self.cells:
            planned = "" if self.complete else f" of {self.plan.trials}"
            row = [*map(setting_text, cell["settings"].values()), f"{cell['trials']}{planned}"]
            row += [str(cell["trials_with_deaths"])] if deaths else []
            if verdict:
                row += [_percent(cell, "agreed"), _percent(cell, "valid")]
                row.append("-" if cell["settled_round"] is None else str(cell["settled_round"]))
            shares = cell["nan_share"]
            rows.append(row + [metric_text(cell["metrics"].get(m), shares.get(m)) for m in metrics])
        missing = [
            cell for cell, parts in zip(self.plan.cells, self._parts, strict=True) if not parts
        ]
        for settings in missing:
            row = [*map(setting_text, settings.values()), f"0 of {self.plan.trials}"]
            rows.append(row + ["-"] * (len(rows[0]) - len(row)))
        return rows

    def to_latex(self) -> str:
        heading, *body = (" & ".join(map(for_latex, row)) + r" \\" for row in self.table())
        settings = len(self.plan.cells[0])
        columns = "l" * settings + "r" * (len(self.table()[0]) - settings)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", heading, r"\hline", *body]
        return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])

    def to_csv(self) -> str:
        rows = []
        for cell in self.cells:
            row = {"trials": cell["trials"]}
            for name in ("agreed", "valid"):
                low, high = cell[f"{name}_interval"] or (None, None)
                row |= {name: cell[name], f"{name}_low": low, f"{name}_high": high}
            row |= {"settled_round": cell["settled_round"], "spread": cell["spread"]}
            row = _labels(cell["settings"]) | row
            if not self.complete:
                row["planned_trials"] = self.plan.trials
            row |= {name: cell[name] for name in _CAVEATS if any(c[name] for c in self.cells)}
            taken = [*row, "planned_trials", *_CAVEATS]
            for name, value in cell["metrics"].items():
                row[column := _column_name(name, taken)] = value
                if name in cell["nan_share"]:
                    row[column], row[f"nan_share.{name}"] = math.nan, cell["nan_share"][name]
            rows.append(row)
        return _as_csv(rows)

    def write_tables(self) -> None:
        trials = []
        for cell, settings in enumerate(self.plan.cells):
            columns, labels = self.trials(cell), _labels(settings)
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            trials += [labels | dict(zip(columns, row, strict=True)) for row in rows]
        write_json(self.folder / "results.json", self.summary)
        tables = {"results.csv": self.to_csv(), "results.tex": self.to_latex()}
        for name, text in (tables | {"trials.csv": _as_csv(trials)}).items():
            with writing(self.folder / name):
                (self.folder / name).write_text(text, encoding="utf-8")


def _column_name(metric: str, taken: list[str]) -> str:
    """A metric's own name, unless that could be taken for another column's."""
    is_free = metric not in taken and not metric.startswith(("metrics.", "nan_share."))
    return metric if is_free else f"metrics.{metric}"


def _percent(cell: dict[str, Any], name: str) -> str:
    if cell[name] is None:
        return "-"
    low, high = cell[f"{name}_interval"]
    return f"{100 * cell[name]:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def _labels(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: for_spreadsheet(setting_text(value)) for key, value in settings.items()}


def _as_csv(rows: list[dict[str, Any]]) -> str:
    text, names = io.StringIO(), list({name: None for row in rows for name in row})
    table = csv.DictWriter(text, names, lineterminator="\n")
    table.writerow({name: for_spreadsheet(name) for name in names})
    table.writerows(rows)
    return text.getvalue()
