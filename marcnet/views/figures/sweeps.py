"""A sweep: rates and metrics with their intervals, a heat map of its grid, and mean curves."""

import re
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from marcnet.errors import InputError
from marcnet.records.sweeps import Sweep, setting_text
from marcnet.views.figures import style
from marcnet.views.figures.style import COLUMN, HONEST, PAGE
from marcnet.views.history import metric_label

Cell = dict[str, Any]


def on_offer(sweep: Sweep) -> dict[str, Callable[[], Figure]]:
    if not (cells := sweep.cells):
        raise InputError(f"{sweep.folder} has no finished trial yet")
    for caveat in sweep.caveats:
        warnings.warn(caveat, stacklevel=1)
    offer: dict[str, Callable[[], Figure]] = {}
    grid = len(cells[0]["settings"]) > 1
    if sweep.plan.seeks_agreement:
        offer["rates"] = partial(rates, cells)
        if grid:
            offer["heatmap"] = partial(heatmap, cells)
    for name in {name: None for cell in cells for name in cell["metrics"]}:
        offer[f"metric-{name}"] = partial(metric, cells, name)
        if grid:
            offer[f"heatmap-{name}"] = partial(heatmap, cells, name)
    for name in {
        name: None for cell in range(len(sweep.plan.cells)) for name in sweep.curves(cell)
    }:
        offer[f"curve-{name}"] = partial(curves, sweep, name)
    return offer


def _text(value: Any) -> str:
    """A table such as { kind = "w-msr", f = 1 } reads "w-msr f=1"."""
    if not isinstance(value, dict):
        return setting_text(value)
    return " ".join(_text(v) if k == "kind" else f"{k}={_text(v)}" for k, v in value.items())


def _label(settings: dict[str, Any]) -> str:
    """A name speaks for itself, and a number follows the last word of its key."""
    parts = (
        _text(value if isinstance(value, str | dict) else {key.rpartition(".")[2]: value})
        for key, value in settings.items()
    )
    return ", ".join(style.short(part, 28) for part in parts) or "all trials"


def _heading(*keys: str) -> str:
    words = (key.removeprefix("defaults.").removeprefix("behavior.") for key in keys)
    return style.short(", ".join(words), 60)


def _quantity(name: str) -> str:
    return style.short(metric_label(name), 36)


def _rows(cells: list[Cell]) -> tuple[Figure, Axes]:
    labels = [_label(cell["settings"]) for cell in cells]
    width = COLUMN if max(map(len, labels)) <= 24 else PAGE
    figure, (axes,) = style.panels(size=(width, min(40, 0.9 + 0.2 * len(cells))))
    axes.set_yticks(range(len(cells)), labels)
    axes.set_ylim(len(cells) - 0.5, -0.5)
    axes.grid(axis="x", color="0.85", linewidth=0.5)
    # Every other value of the first setting is shaded, which leads the eye along the rows.
    firsts = [list(cell["settings"].values())[:1] for cell in cells]
    for row in np.flatnonzero(np.cumsum([a != b for a, b in pairwise(firsts)]) % 2) + 1:
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
    return figure, axes


def _intervals(axes: Axes, rows: list[tuple[Any, Any]], shift: float = 0, **look: Any) -> Any:
    """Each row is a value and its interval, either of which may be None."""
    values = np.array([value for value, _ in rows], float)
    bounds = np.array([interval or (value, value) for value, interval in rows], float)
    heights = np.arange(len(rows)) + shift
    axes.hlines(heights, bounds[:, 0], bounds[:, 1], color=look["color"], linewidth=0.9)
    return axes.plot(values, heights, linestyle="", markersize=3.5, **look)[0]


def rates(cells: list[Cell]) -> Figure:
    figure, axes = _rows(cells)
    looks: dict[str, dict[str, Any]] = {
        "agreed": {"color": HONEST, "marker": "o"},
        "valid": {"color": "black", "marker": "s", "markerfacecolor": "white"},
    }
    names = [name for name in looks if any(cell[name] is not None for cell in cells)]
    handles = []
    for rank, name in enumerate(names):
        rows = [(cell[name], cell[f"{name}_interval"]) for cell in cells]
        shift = 0.34 * (rank - (len(names) - 1) / 2)
        handles.append(_intervals(axes, rows, shift, label=name, **looks[name]))
    axes.set(xlim=(-0.03, 1.03), xlabel="trials (%), with 95% interval")
    axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.0f}")
    style.legend(figure, handles)
    return figure


def metric(cells: list[Cell], name: str) -> Figure:
    figure, axes = _rows(cells)
    rows = [(cell["metrics"].get(name), cell["metric_intervals"].get(name)) for cell in cells]
    _intervals(axes, rows, color=HONEST, marker="o")
    axes.margins(x=0.06)
    axes.set_xlabel(f"{_quantity(name)}, with 95% interval")
    return figure


def heatmap(cells: list[Cell], metric: str | None = None) -> Figure:
    """The first setting down the side, and every combination of the others along the foot."""
    first, *others = cells[0]["settings"]
    name = "agreed" if any(cell["valid"] is None for cell in cells) else "valid"
    rows: dict[str, str] = {}
    columns: dict[str, str] = {}
    grid = np.full((len(cells), len(cells)), np.nan)
    for cell in cells:
        place = []
        for found, keys in ((rows, [first]), (columns, others)):
            settings = {key: cell["settings"][key] for key in keys}
            found[repr(settings)] = _label(settings)
            place.append(list(found).index(repr(settings)))
        grid[tuple(place)] = (
            cell["metrics"].get(metric)
            if metric
            else 100 * (np.nan if cell[name] is None else cell[name])
        )
    grid = grid[: len(rows), : len(columns)]

    side, foot = (0.06 * max(map(len, found.values())) for found in (rows, columns))
    slanted = foot > max(0.45, (COLUMN - 1.3 - side) / len(columns))
    size = (1.3 + side + 0.45 * len(columns), 0.6 + 0.65 * foot * slanted + 0.32 * len(rows))
    figure, (axes,) = style.panels(size=(min(40, max(COLUMN, size[0])), min(40, max(1.7, size[1]))))
    scale = Normalize() if metric else Normalize(0, 100)
    picture = axes.imshow(grid, cmap="cividis", norm=scale, aspect="auto")
    figure.colorbar(picture, label=_quantity(metric) if metric else f"{name} (%)")
    for (row, column), value in np.ndenumerate(grid):
        if np.isfinite(value):
            ink = "white" if scale(value) < 0.5 else "black"
            text = f"{value:.3g}".replace("-", "−")
            axes.text(column, row, text, color=ink, size=7, ha="center", va="center")
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), list(columns.values()), **(slant if slanted else {}))
    axes.set_yticks(range(len(rows)), list(rows.values()))
    axes.set(xlabel=_heading(*others), ylabel=_heading(first))
    axes.spines[:].set_visible(False)
    return figure


def curves(sweep: Sweep, name: str) -> Figure:
    """A curve's name gives its axis, as in `msd_db_by_round` or `success_per_100_episodes`."""
    parts = re.fullmatch(r"(.+)_(?:by|per)_(?:(\d+)_)?([a-z]+?)s?", name)
    quantity, every, unit = parts.groups() if parts else (name, None, "point")
    figure, (axes,) = style.panels(size=(COLUMN, 2.3))
    for cell, settings in enumerate(sweep.plan.cells):
        if (curve := sweep.curves(cell).get(name)) is not None:
            look = style.distinct(cell, len(curve), dashes=True)
            x = int(every) * np.arange(1, len(curve) + 1) if every else np.arange(len(curve))
            axes.plot(x, style.drawable(curve), label=_label(settings), **look)
    axes.set(xlabel=unit, ylabel=_quantity(quantity))
    style.legend(figure, axes.get_lines())
    return figure
