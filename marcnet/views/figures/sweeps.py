"""A sweep: which figures it has, its cells as a list of dots, and a heat map of its grid."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from marcnet.errors import InputError
from marcnet.records.sweep_tables import column_names
from marcnet.records.sweeps import Sweep
from marcnet.views.figures import lines, style
from marcnet.views.figures.lines import Layout
from marcnet.views.figures.style import COLUMN, HONEST, PAGE


def on_offer(sweep: Sweep, layout: Layout) -> dict[str, Callable[[], Figure]]:
    if not sweep.cells:
        raise InputError(f"{sweep.folder} has no finished trial yet")
    for caveat in sweep.caveats:
        warnings.warn(caveat, stacklevel=1)
    axes = sweep.axes
    curves = {name: None for cell in range(len(sweep.plan.cells)) for name in sweep.curves(cell)}
    if layout.y in curves:
        return {f"curve-{layout.y}": partial(lines.curves, sweep, str(layout.y), layout)}
    if layout.is_chosen:
        name = sweep.quantity(layout.y, "--y")
        x = f"-by-{layout.x}" if layout.x else ""
        return {sweep.title(name) + x: partial(lines.results, sweep, [name], layout)}

    def figure(*names: str) -> Callable[[], Figure]:
        """Lines along a numeric setting if there is one, and else a list of the cells."""
        if lines.numeric_axis(axes, axes.others()) or layout.log:
            return partial(lines.results, sweep, list(names), layout)
        return partial(dots, sweep, names)

    offer: dict[str, Callable[[], Figure]] = {}
    grid = len(axes.keys) > 1
    if sweep.shows_agreement:
        has_range = any(cell["valid"] is not None for cell in sweep.cells)
        offer["rates"] = figure("agreed", *["valid"] * has_range)
        if grid:
            has_range = all(cell["valid"] is not None for cell in sweep.cells)
            offer["heatmap"] = partial(heatmap, sweep, "valid" if has_range else "agreed")
    for name, column in column_names(sweep.own_quantities, ()).items():
        offer[f"{name.partition('s.')[0]}-{sweep.title(name)}"] = figure(name)
        if grid:
            offer[f"heatmap-{column}"] = partial(heatmap, sweep, name)
    return offer | {f"curve-{name}": partial(lines.curves, sweep, name, layout) for name in curves}


def _finished(sweep: Sweep) -> list[int]:
    return [cell for cell, found in enumerate(sweep.estimates) if found]


def _label(sweep: Sweep, cell: int, keys: list[str]) -> str:
    return lines.text_of(sweep.axes, cell, keys) or "all trials"


def _rows(sweep: Sweep) -> tuple[Figure, Axes]:
    cells, keys = _finished(sweep), sweep.axes.keys
    labels = [_label(sweep, cell, keys) for cell in cells]
    width = COLUMN if max(map(len, labels)) <= 24 else PAGE
    figure, (axes,) = style.panels(size=(width, min(40, 0.9 + 0.2 * len(cells))))
    axes.set_yticks(range(len(cells)), labels)
    axes.set_ylim(len(cells) - 0.5, -0.5)
    axes.grid(axis="x", color="0.85", linewidth=0.5)
    # Every other value of the first setting is shaded, which leads the eye along the rows.
    firsts = [sweep.axes.label(cell, keys[:1]) for cell in cells]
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


def dots(sweep: Sweep, names: Sequence[str]) -> Figure:
    """A row for each cell, with one quantity, or the verdict's two rates."""
    figure, axes = _rows(sweep)
    looks: list[dict[str, Any]] = [
        {"color": HONEST, "marker": "o"},
        {"color": "black", "marker": "s", "markerfacecolor": "white"},
    ]
    handles = []
    for rank, name in enumerate(names):
        found = (sweep.estimates[cell].get(name) for cell in _finished(sweep))
        rows = [(each.value, each.interval) if each else (None, None) for each in found]
        shift = 0.34 * (rank - (len(names) - 1) / 2)
        handles.append(_intervals(axes, rows, shift, label=sweep.title(name), **looks[rank]))
    if sweep.is_rate(names[0]):
        axes.set(xlim=(-0.03, 1.03), xlabel="trials (%), with 95% interval")
        axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.0f}")
        style.legend(figure, handles)
    else:
        axes.margins(x=0.06)
        axes.set_xlabel(f"{lines.label_of(sweep, names[0])}, with 95% interval")
    return figure


def heatmap(sweep: Sweep, name: str) -> Figure:
    """The first setting down the side, and every combination of the others along the foot."""
    first, *others = sweep.axes.keys
    down, along = sweep.axes.groups([first]), sweep.axes.groups(others)
    rows = [_label(sweep, cells[0], [first]) for cells in down]
    columns = [_label(sweep, cells[0], others) for cells in along]
    cells = [min({*row} & {*column}) for row in down for column in along]
    grid = lines.estimates_of(sweep, name, cells)[0].reshape(len(rows), len(columns))

    side, foot = (0.06 * max(map(len, found)) for found in (rows, columns))
    slanted = foot > max(0.45, (COLUMN - 1.3 - side) / len(columns))
    size = (1.3 + side + 0.45 * len(columns), 0.6 + 0.65 * foot * slanted + 0.32 * len(rows))
    figure, (axes,) = style.panels(size=(min(40, max(COLUMN, size[0])), min(40, max(1.7, size[1]))))
    scale = Normalize(0, 100) if sweep.is_rate(name) else Normalize()
    picture = axes.imshow(grid, cmap="cividis", norm=scale, aspect="auto")
    figure.colorbar(picture, label=lines.label_of(sweep, name))
    for (row, column), value in np.ndenumerate(grid):
        if np.isfinite(value):
            ink = "white" if scale(value) < 0.5 else "black"
            text = f"{value:.3g}".replace("-", "−")
            axes.text(column, row, text, color=ink, size=7, ha="center", va="center")
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), columns, **(slant if slanted else {}))
    axes.set_yticks(range(len(rows)), rows)
    foot_title = style.short(", ".join(map(sweep.axes.title, others)), 60)
    axes.set(xlabel=foot_title, ylabel=style.short(sweep.axes.title(first), 60))
    axes.spines[:].set_visible(False)
    return figure
