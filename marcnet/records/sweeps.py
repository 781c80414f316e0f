"""A sweep folder: `sweep.json` is the plan, and `parts/` holds the trials as they finish."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.errors import InputError, suggest
from marcnet.records import sweep_tables as tables
from marcnet.records.axes import Axes, Names
from marcnet.records.estimates import Band, Estimate
from marcnet.records.folder import read_json, write_json
from marcnet.records.formatting import as_html, for_spreadsheet
from marcnet.records.log import writing
from marcnet.records.outcome import finite
from marcnet.records.parts import Part, SweepPlan, add_curves, part_path
from marcnet.records.sweep_tables import CAVEATS, MESSAGES

_SUCCESS = "measures.success"


class Sweep:
    """The trials that have finished, whether or not all have."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.plan = read_json(self.folder / "sweep.json", SweepPlan)
        self.axes = Axes(self.plan.cells, self.plan.labelled)

    def __repr__(self) -> str:
        return f"Sweep({str(self.folder)!r})"

    @cached_property
    def _stored(self) -> tuple[list[list[Part]], list[dict[str, Band]]]:
        """Each cell's parts, and their bands, which are joined as they are read to save memory."""
        parts: list[list[Part]] = [[] for _ in self.plan.cells]
        bands: list[dict[str, Band]] = [{} for _ in self.plan.cells]
        for cell, trials in self.plan.jobs():
            if (path := part_path(self.folder, cell, trials)).exists():
                parts[cell].append(part := read_json(path, Part))
                for name, band in part.bands.items():
                    bands[cell][name] = band.joined(bands[cell].get(name))
                part.bands = {}
        return parts, bands

    @property
    def _parts(self) -> list[list[Part]]:
        return self._stored[0]

    def trials(self, cell: int = 0) -> dict[str, Array]:
        """Each trial's number, verdict, metrics and measures, with NaN for what has no value."""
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
        for name, column in self._measures(cell).items():
            is_boolean = all(isinstance(value, bool) for value in column)
            numbers = [np.nan if value is None else float(value) for value in column]
            columns[f"measures.{name}"] = np.array(numbers, bool if is_boolean else float)
        return columns | {name: joined(getattr(p, name) for p in parts) for name in MESSAGES}

    def _measures(self, cell: int) -> dict[str, list[Any]]:
        """With None for a trial that has no value."""
        parts = self._parts[cell]
        return {
            name: [x for part in parts for x in part.measures.get(name, [None] * len(part.trials))]
            for name in {name: None for part in parts for name in part.measures}
        }

    @property
    def finished_trials(self) -> int:
        return sum(len(part.trials) for parts in self._parts for part in parts)

    @property
    def complete(self) -> bool:
        return self.finished_trials == self.plan.trials * len(self.plan.cells)

    @property
    def error(self) -> str | None:
        """The traceback of an agent that died, and of the measure, if either failed."""
        return "\n".join(filter(None, map(self._first, ("error", "measure_error")))) or None

    def _first(self, error: str) -> str:
        return next(filter(None, (getattr(p, error) for parts in self._parts for p in parts)), "")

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
            totals.update({name: cell[name] for name in CAVEATS})
        for name, text in CAVEATS.items():
            if totals[name] and (self.shows_agreement or name == "trials_with_deaths"):
                lines.append(f"in {totals[name]:,} of {done:,} trials {text}")
        if unmeasured := sum(part.unmeasured for parts in self._parts for part in parts):
            cause = self._first("measure_error").rpartition("run.measure (")[2]
            lines.append(f"in {unmeasured:,} of {done:,} trials run.measure ({cause}")
        gaps = Counter[str]()
        for found, bands in zip(self.estimates, self._stored[1], strict=True):
            own = {self.title(name): e for name, e in found.items() if name.startswith("measures.")}
            for name, each in (own | bands).items():
                gaps[name] += found["agreed"].trials - each.trials
        for name in (name for name, count in gaps.items() if count > unmeasured):
            lines.append(
                f"in {gaps[name]:,} of {done:,} trials {name!r} has no value, so its result "
                "is that of the others"
            )
        return lines

    def _metric_names(self, cell: int) -> list[str]:
        return list({name: None for part in self._parts[cell] for name in part.metrics})

    def curves(self, cell: int = 0) -> dict[str, Array]:
        """The measure's curves and the behavior's, as means over the trials."""
        parts, totals = self._parts[cell], dict[str, Array]()
        for part in parts:
            for name, curve in part.curves.items():
                totals[name] = add_curves(totals.get(name), np.array(curve, float))
        means = {name: band.mean for name, band in self.bands(cell).items()}
        count = sum(len(part.trials) for part in parts)
        return means | {
            "behavior." * (name in means) + name: x / count for name, x in totals.items()
        }

    def bands(self, cell: int = 0) -> dict[str, Band]:
        """The measure's curves, each with its `mean` over the trials and that mean's `interval`."""
        return self._stored[1][cell]

    @cached_property
    def estimates(self) -> list[dict[str, Estimate]]:
        """For each cell of the plan, all its quantities by the names that `trials` gives them."""
        return [self._estimates(cell) if parts else {} for cell, parts in enumerate(self._parts)]

    def _estimates(self, cell: int) -> dict[str, Estimate]:
        trials, found = self.trials(cell), {}
        count = len(trials["trial"])
        for name, column in self._measures(cell).items():
            values = [value for value in column if value is not None]
            is_rate = all(isinstance(value, bool) for value in values)
            estimate = Estimate.rate if is_rate and values else Estimate.mean
            found[f"measures.{name}"] = estimate(np.array(list(map(float, values))))
        found |= {name: Estimate.rate(trials[name]) for name in ("agreed", "valid")}
        settled = trials["settled_round"][trials["agreed"] == 1]
        spread = np.median(np.nan_to_num(trials["spread"], nan=np.inf))
        found["settled_round"] = Estimate(
            round(np.median(settled)) if len(settled) else None, None, count
        )
        found["spread"] = Estimate(finite(spread), None, count)
        means = (name for name in trials if name in MESSAGES or name.startswith("metrics."))
        return found | {name: Estimate.mean(trials[name]) for name in means}

    @cached_property
    def own_quantities(self) -> list[str]:
        """The measures, `success` first, and then the behavior's metrics."""
        names = {name: None for found in self.estimates for name in found if "." in name}
        return sorted(names, key=lambda n: (n != _SUCCESS, not n.startswith("measures.")))

    @property
    def shows_agreement(self) -> bool:
        """A measure's `success` takes the place of the verdict in tables and figures."""
        return self.plan.seeks_agreement and _SUCCESS not in self.own_quantities

    def quantity(self, name: str | None, option: str) -> str:
        """Its full name, by default of the one that matters most. A measure outranks the rest."""
        known = {key for found in self.estimates for key in found}
        if not known:
            raise InputError(f"{self.folder} has no finished trial yet")
        if name is None:
            measures = [key for key in self.own_quantities if key.startswith("measures.")]
            judged = any(cell["valid"] is not None for cell in self.cells)
            verdict = ["valid" if judged else "agreed"] * self.plan.seeks_agreement
            return next(iter(measures + verdict + self.own_quantities), "spread")
        for key in (f"measures.{name}", name, f"metrics.{name}"):
            if key in known:
                return key
        if any(name in self.curves(cell) for cell in range(len(self._parts))):
            raise InputError(f"{option}: {name!r} is a curve, and this needs one number a trial")
        fix = suggest(name, map(self.title, known))
        raise InputError(f"{option}: the sweep has no result {name!r}; {fix}")

    @staticmethod
    def title(quantity: str) -> str:
        return quantity.partition(".")[2] or quantity

    def is_rate(self, quantity: str) -> bool:
        return any(found[quantity].is_rate for found in self.estimates if quantity in found)

    @cached_property
    def cells(self) -> list[dict[str, Any]]:
        return [self._cell(cell) for cell, parts in enumerate(self._parts) if parts]

    def _cell(self, number: int) -> dict[str, Any]:
        found, parts = self.estimates[number], self._parts[number]
        count = found["agreed"].trials
        cell: dict[str, Any] = {"settings": self.plan.cells[number], "trials": count}
        for name in ("agreed", "valid"):
            cell[name], cell[f"{name}_interval"] = found[name].value, found[name].interval
        cell |= {name: found[name].value for name in ("settled_round", "spread", *MESSAGES)}
        cell["trials_with_deaths"] = sum(died > 0 for part in parts for died in part.died)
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
        for kind in ("metric", "measure"):
            own = {self.title(name): e for name, e in found.items() if name.startswith(f"{kind}s.")}
            cell[f"{kind}s"] = {name: each.value for name, each in own.items()}
            cell[f"{kind}_intervals"] = {name: each.interval for name, each in own.items()}
        cell["measure_trials"] = {name: each.trials for name, each in own.items()}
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

    def table(
        self, rows: Names = None, columns: Names = None, value: str | None = None
    ) -> list[list[str]]:
        """A heading and one row for each cell, rounded for reading.

        Given axes for `rows` or `columns`, or a `value`, it has that one quantity by those axes.
        """
        return self._table(rows, columns, value).rows

    def _table(self, rows: Names, columns: Names, value: str | None) -> tables.Table:
        if rows or columns or value:
            return tables.pivot(self, rows, columns, value, exact=False)
        return tables.by_cell(self)

    def to_latex(self, rows: Names = None, columns: Names = None, value: str | None = None) -> str:
        """The `table` as a tabular that needs no package."""
        return self._table(rows, columns, value).to_latex()

    def to_csv(self, rows: Names = None, columns: Names = None, value: str | None = None) -> str:
        """The `table` at full precision."""
        if rows or columns or value:
            table = tables.pivot(self, rows, columns, value, exact=True)
            return tables.lines_as_csv(map(for_spreadsheet, row) for row in table.rows)
        cells = zip(self.cells, tables.cell_rows(self), strict=True)
        return tables.as_csv([tables.csv_labels(cell["settings"]) | row for cell, row in cells])

    def _repr_html_(self) -> str:
        caveats = [f"{line[0].upper()}{line[1:]}." for line in self.caveats]
        return as_html(self.table(), [*caveats, f"Seed {self.plan.seed}. In {self.folder}"])

    def write_tables(self) -> None:
        trials = []
        for cell, settings in enumerate(self.plan.cells):
            columns, labels = self.trials(cell), tables.csv_labels(settings)
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            trials += [labels | dict(zip(columns, row, strict=True)) for row in rows]
        write_json(self.folder / "results.json", self.summary)
        texts = {"results.csv": self.to_csv(), "results.tex": self.to_latex()}
        for name, text in (texts | {"trials.csv": tables.as_csv(trials)}).items():
            with writing(self.folder / name):
                (self.folder / name).write_text(text, encoding="utf-8")
