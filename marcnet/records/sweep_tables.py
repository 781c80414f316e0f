"""A sweep's results as tables: a row for each cell, or one quantity by rows and columns."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from marcnet.records.axes import Names, setting_text
from marcnet.records.estimates import Estimate
from marcnet.records.formatting import for_latex, for_spreadsheet, metric_text, number_for_latex

if TYPE_CHECKING:
    from marcnet.records.sweeps import Sweep

MESSAGES = ("messages_received", "messages_lost")
CAVEATS = {
    "trials_with_deaths": "an agent died",
    "trials_on_survivors": "the verdict is on only some of the honest agents, or none",
    "trials_met_at_start": "the initial states were within the tolerance already",
}


@dataclass(frozen=True)
class Table:
    """Rounded for reading. The first row is the heading, and so many columns hold `settings`."""

    rows: list[list[str]]
    settings: int
    title: str = ""  # of the other columns, if they all hold one quantity

    def to_latex(self) -> str:
        heading, *body = self.rows
        left, right = self.settings, len(heading) - self.settings
        rows = [list(map(for_latex, heading))]
        rows += [[*map(for_latex, r[:left]), *map(number_for_latex, r[left:])] for r in body]
        first, *others = (" & ".join(row) + r" \\" for row in rows)
        title = " & " * left + rf"\multicolumn{{{right}}}{{c}}{{{for_latex(self.title)}}} \\"
        lines = [rf"\begin{{tabular}}{{{'l' * left}{'r' * right}}}", r"\hline"]
        lines += [*[title] * bool(self.title), first, r"\hline", *others]
        return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def column_names(names: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """A measure or a metric goes by its own name, unless that could be taken for another's."""
    columns: dict[str, str] = {}
    for name in names:
        own = name.partition(".")[2]
        is_free = own not in taken and own not in columns.values()
        is_plain = not own.startswith(("measures.", "metrics.", "nan_share."))
        columns[name] = own if is_free and is_plain else name
    return columns


def by_cell(sweep: Sweep) -> Table:
    axes, planned = sweep.axes, sweep.plan.trials
    verdict = ["agreed %", "valid %", "settled"] if sweep.shows_agreement else []
    deaths = ["with deaths"] if any(cell["trials_with_deaths"] for cell in sweep.cells) else []
    heading = [*axes.keys, "trials", *deaths]
    names = column_names(sweep.own_quantities, heading + verdict)
    measures = [name for name in names if name.startswith("measures.")]
    metrics = [name for name in names if name not in measures]
    heading += [names[name] + " %" * sweep.is_rate(name) for name in measures]
    heading += verdict + [names[name] for name in metrics]
    rows, missing, cells = [heading], [], iter(sweep.cells)
    for number, found in enumerate(sweep.estimates):
        row = [axes.text(number, key) for key in axes.keys]
        if not found:
            missing.append([*row, f"0 of {planned}", *["-"] * (len(heading) - len(row) - 1)])
            continue
        cell = next(cells)
        row.append(str(cell["trials"]) + ("" if sweep.complete else f" of {planned}"))
        row += [str(cell["trials_with_deaths"])] if deaths else []
        row += [_in_full(found.get(name), cell["trials"]) for name in measures]
        if verdict:
            row += [_in_full(found[name], cell["trials"]) for name in ("agreed", "valid")]
            row.append("-" if cell["settled_round"] is None else str(cell["settled_round"]))
        for name in (name.removeprefix("metrics.") for name in metrics):
            row.append(metric_text(cell["metrics"].get(name), cell["nan_share"].get(name)))
        rows.append(row)
    return Table(rows + missing, len(axes.keys))


def _in_full(estimate: Estimate | None, trials: int) -> str:
    if estimate is None or estimate.value is None:
        return "-"
    text = metric_text(estimate.value)
    if estimate.is_rate and estimate.interval:
        low, high = estimate.interval
        text = f"{100 * estimate.value:.1f} ({100 * low:.1f} to {100 * high:.1f})"
    return text + _basis(estimate, trials)


def _in_brief(estimate: Estimate | None, trials: int) -> str:
    """Narrow enough for several columns on a page. A rate's interval is rounded outward."""
    if estimate is None or estimate.value is None:
        return "-"
    value, text = estimate.value, metric_text(estimate.value)
    if estimate.interval and estimate.is_rate:
        low, high = (round(100 * end, 9) for end in estimate.interval)
        text = f"{100 * value:.{int(trials > 100)}f} ({math.floor(low)}–{math.ceil(high)})"
    elif estimate.interval and (half := estimate.interval[1] - value):
        text += f" ± {metric_text(float(f'{half:.2g}'))}"
    return text + _basis(estimate, trials)


def _basis(estimate: Estimate, trials: int) -> str:
    return f" in {estimate.trials} of {trials}" if estimate.trials < trials else ""


def pivot(sweep: Sweep, rows: Names, columns: Names, value: str | None, exact: bool) -> Table:
    """An axis that neither names joins the rows, unless only `rows` is given."""
    axes, name = sweep.axes, sweep.quantity(value, "--value")
    down, across = axes.choose(rows=rows, columns=columns)
    others = axes.others(down, across)
    if not across:
        across, others = (others, []) if down else (others[-1:], others[:-1])
    down += others
    tops = axes.groups(across)
    labels = [", ".join(axes.label(group[0], across)) or sweep.title(name) for group in tops]
    table = [[*map(axes.title, down), *labels]]
    for group in axes.groups(down):
        cells = [min(set(group).intersection(top)) for top in tops]
        found = [sweep.estimates[cell].get(name) for cell in cells]
        table.append([axes.text(group[0], key) for key in down])
        if exact:
            table[-1] += ["" if not e or e.value is None else repr(e.value) for e in found]
        else:
            table[-1] += [_in_brief(each, sweep.plan.trials) for each in found]
    unit = " (%)" if sweep.is_rate(name) else ""
    return Table(table, len(down), sweep.title(name) + unit if across else "")


def cell_rows(sweep: Sweep) -> list[dict[str, Any]]:
    """For each cell that has a finished trial, its results at full precision, without settings."""
    rows = []
    said = [name for name in CAVEATS if any(cell[name] for cell in sweep.cells)]
    for cell, found in zip(sweep.cells, filter(None, sweep.estimates), strict=True):
        row = {"trials": cell["trials"]}
        for name in ("agreed", "valid"):
            row |= _with_interval(name, found[name])
        row |= {"settled_round": cell["settled_round"], "spread": cell["spread"]}
        if not sweep.complete:
            row["planned_trials"] = sweep.plan.trials
        row |= {name: cell[name] for name in said}
        taken = [*sweep.axes.keys, *row, "planned_trials", *CAVEATS, *MESSAGES]
        ends = ("low", "high", "trials")
        taken += [f"{name}_{end}" for name in cell["measures"] for end in ends]
        for name, column in column_names(sweep.own_quantities, taken).items():
            kind, _, own = name.partition(".")
            if name in found and kind == "measures":
                row |= _with_interval(column, found[name])
                if found[name].trials < cell["trials"]:
                    row[f"{column}_trials"] = found[name].trials
            elif name in found:
                row[column] = found[name].value
                if own in cell["nan_share"]:
                    row[column], row[f"nan_share.{own}"] = math.nan, cell["nan_share"][own]
        rows.append(row | {name: cell[name] for name in MESSAGES if cell[name] is not None})
    return rows


def _with_interval(name: str, estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval or (None, None)
    return {name: estimate.value, f"{name}_low": low, f"{name}_high": high}


def csv_labels(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: for_spreadsheet(setting_text(value)) for key, value in settings.items()}


def as_csv(rows: list[dict[str, Any]]) -> str:
    names = list({name: None for row in rows for name in row})
    return lines_as_csv([list(map(for_spreadsheet, names)), *(map(row.get, names) for row in rows)])


def lines_as_csv(lines: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(lines)
    return text.getvalue()
