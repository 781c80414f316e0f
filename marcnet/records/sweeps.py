"""A sweep folder: `sweep.json` is the plan, and `parts/` holds the trials as they finish."""

import csv
from collections import Counter
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

from marcnet.core.arrays import Array
from marcnet.errors import InputError, suggest
from marcnet.records import sweep_tables as tables
from marcnet.records.axes import Axes, Names
from marcnet.records.cells import Cell
from marcnet.records.estimates import Band, Estimate
from marcnet.records.folder import read_json, write_json
from marcnet.records.formatting import as_html, for_spreadsheet
from marcnet.records.log import writing
from marcnet.records.parts import Part, SweepPlan, part_path
from marcnet.records.scratch import Scratch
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
    def _cells(self) -> list[Cell]:
        """Those of the plan, each with the trials that it has so far."""
        scratch = Scratch()
        cells = [Cell(scratch) for _ in self.plan.cells]
        for cell, trials in self.plan.jobs():
            if (path := part_path(self.folder, cell, trials)).exists():
                cells[cell].add(read_json(path, Part))
        return cells

    def trials(self, cell: int = 0) -> dict[str, Array]:
        """Each trial's number, verdict, metrics and measures, with NaN for what has no value."""
        stored = self._cells[cell]
        return {name: stored.column(name, dtype) for name, dtype in stored.types.items()}

    @property
    def finished_trials(self) -> int:
        return sum(cell.count for cell in self._cells)

    @property
    def complete(self) -> bool:
        return self.finished_trials == self.plan.trials * len(self.plan.cells)

    @property
    def error(self) -> str | None:
        """The traceback of an agent that died, and of the measure, if either failed."""
        return "\n".join(filter(None, map(self._first, ("error", "measure_error")))) or None

    def _first(self, error: str) -> str:
        return next(filter(None, (getattr(cell, error) for cell in self._cells)), "")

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
        if unmeasured := sum(cell.unmeasured for cell in self._cells):
            cause = self._first("measure_error").rpartition("run.measure (")[2]
            lines.append(f"in {unmeasured:,} of {done:,} trials run.measure ({cause}")
        gaps = Counter[str]()
        for found, stored in zip(self.estimates, self._cells, strict=True):
            own = {self.title(name): e for name, e in found.items() if name.startswith("measures.")}
            for name, each in (own | stored.bands).items():
                gaps[name] += found["agreed"].trials - each.trials
        for name in (name for name, count in gaps.items() if count > unmeasured):
            lines.append(
                f"in {gaps[name]:,} of {done:,} trials {name!r} has no value, so its result "
                "is that of the others"
            )
        return lines

    def curves(self, cell: int = 0) -> dict[str, Array]:
        """The measure's curves and the behavior's, as means over the trials."""
        stored = self._cells[cell]
        means = {name: band.mean for name, band in stored.bands.items()}
        return means | {
            "behavior." * (name in means) + name: total / stored.count
            for name, total in stored.curves.items()
        }

    def bands(self, cell: int = 0) -> dict[str, Band]:
        """The measure's curves, each with its `mean` over the trials and that mean's `interval`."""
        return self._cells[cell].bands

    @cached_property
    def estimates(self) -> list[dict[str, Estimate]]:
        """For each cell of the plan, all its quantities by the names that `trials` gives them."""
        return [cell.estimates() if cell.count else {} for cell in self._cells]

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
        if any(name in self.curves(cell) for cell in range(len(self._cells))):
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
        return [self._cell(number) for number, cell in enumerate(self._cells) if cell.count]

    def _cell(self, number: int) -> dict[str, Any]:
        found, stored = self.estimates[number], self._cells[number]
        count = stored.count
        cell: dict[str, Any] = {"settings": self.plan.cells[number], "trials": count}
        for name in ("agreed", "valid"):
            cell[name], cell[f"{name}_interval"] = found[name].value, found[name].interval
        cell |= {name: found[name].value for name in ("settled_round", "spread", *MESSAGES)}
        cell |= {name: stored.caveats[name] for name in CAVEATS}
        cell["nan_share"] = {name: total / count for name, total in stored.nan_shares.items()}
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
        write_json(self.folder / "results.json", self.summary)
        for name, text in {"results.csv": self.to_csv(), "results.tex": self.to_latex()}.items():
            with writing(self.folder / name):
                (self.folder / name).write_text(text, encoding="utf-8")
        self._write_trials(self.folder / "trials.csv")

    def _write_trials(self, path: Path) -> None:
        labels = map(tables.csv_labels, self.plan.cells)
        cells = [(own, cell) for own, cell in zip(labels, self._cells, strict=True) if cell.count]
        names = {name: None for own, cell in cells for name in (*own, *cell.types)}
        with writing(path), path.open("w", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(map(for_spreadsheet, names))
            for own, cell in cells:
                for rows in cell.rows():
                    columns = (rows.get(name) or repeat(own.get(name)) for name in names)
                    table.writerows(zip(*columns, strict=False))
