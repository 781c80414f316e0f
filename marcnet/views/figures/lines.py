"""A sweep's results against one of its settings, or against the round, in lines and panels."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from marcnet.core.arrays import Array
from marcnet.errors import InputError
from marcnet.records.axes import Axes as SweepAxes
from marcnet.records.axes import Names
from marcnet.records.sweeps import Sweep
from marcnet.views.figures import style
from marcnet.views.figures.style import COLUMN, PAGE
from marcnet.views.history import metric_label

_MOST_PANELS = 48
_MOST_TICKS = 8  # values of a setting that each get their own

# Draws these cells as one line, and returns it with the values that the y-axis must hold.
DrawLine = Callable[[Axes, list[int], dict[str, Any], float], tuple[Any, Array]]


@dataclass(frozen=True)
class Layout:
    """What the user asked for. The rest follows from the sweep."""

    x: str | None = None
    y: str | None = None
    lines: Names = None
    panels: Names = None
    log: bool = False

    @property
    def is_chosen(self) -> bool:
        return bool(self.x or self.y or self.lines or self.panels)


def numeric_axis(axes: SweepAxes, keys: list[str]) -> str | None:
    """The one of these that makes the best x-axis."""
    return max(filter(axes.is_numeric, reversed(keys)), key=axes.size, default=None)


def _place(axes: SweepAxes, x: list[str], lines: list[str], panels: list[str]) -> None:
    """Give the other axes a place: a line for each law, and a panel for each of the rest."""
    others = axes.others(x, lines, panels)
    if panels:
        lines += others
    elif lines:
        panels += others
    else:
        laws = [key for key in others if "behavior" in key and not axes.is_numeric(key)]
        lines += (laws or others)[:1]
        panels += axes.others(x, lines)


def results(sweep: Sweep, names: list[str], layout: Layout) -> Figure:
    """Each of these quantities, with its interval."""
    axes, measured_x = sweep.axes, None
    if layout.x and not axes.matching(layout.x):
        try:
            measured_x = sweep.quantity(layout.x, "--x")
        except InputError as error:
            raise InputError(f"{error} (its axes are {', '.join(axes.keys) or 'none'})") from None
    x, lines, panels = axes.choose(
        x=None if measured_x else layout.x, lines=layout.lines, panels=layout.panels
    )
    if not x:  # a measured x still needs a setting along which each line runs
        free = axes.others(lines, panels)
        along = numeric_axis(axes, free)
        x = [along] if along else [] if measured_x else free[-1:]
    _place(axes, x, lines, panels)
    is_numeric = bool(x) and axes.is_numeric(x[0])
    steps = axes.groups(x)
    place = np.zeros(len(sweep.plan.cells))
    for rank, cells in enumerate(steps):
        place[cells] = axes.value(cells[0], x[0]) if is_numeric else rank
    is_joined = is_numeric or bool(measured_x)

    def drawer(name: str) -> DrawLine:
        def draw(panel: Axes, cells: list[int], look: dict[str, Any], shift: float) -> Any:
            cells = sorted(cells, key=place.__getitem__)
            y, low, high = estimates_of(sweep, name, cells)
            at = place[cells] + (0 if is_joined else 0.4 * shift)
            if measured_x:
                at, left, right = estimates_of(sweep, measured_x, cells)
                panel.hlines(y, left, right, color=look["color"], linewidth=0.6)
            panel.vlines(at, low, high, color=look["color"], linewidth=0.6)
            look = look | {"markevery": 1} | ({} if is_joined else {"linestyle": ""})
            if sweep.is_rate(name) and not layout.log:
                panel.set_ylim(-4, 104)
            return panel.plot(at, y, **look)[0], np.r_[y, high]

        return draw

    rows = [(label_of(sweep, name), drawer(name)) for name in names]
    across = label_of(sweep, measured_x) if measured_x else "".join(map(axes.title, x))
    figure = _figure(axes, rows, lines, panels, across, layout.log)
    for panel in figure.axes:
        panel.margins(x=0.05)
        if not measured_x:
            texts = [style.short(axes.text(cells[0], x[0]), 18) if x else "" for cells in steps]
            _mark_steps(panel, place[[cells[0] for cells in steps]], texts, is_numeric)
    return figure


def estimates_of(sweep: Sweep, name: str, cells: list[int]) -> Array:
    """Values, and the two ends of their intervals; rates in percent."""
    found = (sweep.estimates[cell].get(name) for cell in cells)
    rows = [[e.value, *(e.interval or (e.value, e.value))] if e else [None] * 3 for e in found]
    return style.drawable(np.array(rows, float).T * (100 if sweep.is_rate(name) else 1))


def label_of(sweep: Sweep, name: str) -> str:
    return style.short(metric_label(sweep.title(name)), 36) + " (%)" * sweep.is_rate(name)


def _mark_steps(panel: Axes, places: Array, texts: list[str], is_numeric: bool) -> None:
    if not is_numeric:
        slanted = sum(map(len, texts)) > 30
        slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        panel.set_xticks(places, texts, **(slant if slanted else {}))
        panel.set_xlim(-0.5, len(places) - 0.5)
        return
    spaced = np.sort(places)
    if spaced[0] > 0 and spaced[-1] >= 100 * spaced[0] and np.median(spaced) < spaced[-1] / 5:
        panel.set_xscale("log")  # the settings themselves go by factors
        panel.xaxis.set_minor_locator(NullLocator())
        panel.xaxis.set_major_formatter(lambda x, _: f"{x:g}")
        spaced = np.log(spaced)
    if len(places) <= _MOST_TICKS and (np.diff(spaced) > np.ptp(spaced) / 9).all():
        panel.set_xticks(places, [f"{each:g}" for each in places])


def curves(sweep: Sweep, name: str, layout: Layout) -> Figure:
    """A curve's name may give its axis, as in `msd_db_by_round` or `success_per_100_episodes`."""
    axes, count = sweep.axes, len(sweep.plan.cells)
    by_round = any(name in (b := sweep.bands(cell)) and b[name].by_round for cell in range(count))
    parts = None if by_round else re.fullmatch(r"(.+)_(?:by|per)_(?:(\d+)_)?([a-z]+?)s?", name)
    quantity, every, unit = parts.groups() if parts else (name, None, "point")
    unit = "round" if by_round else unit
    if layout.x not in (None, unit):
        raise InputError(f"--x: {name!r} is a curve by {unit}; place axes with --lines or --panels")
    lines, panels = axes.choose(lines=layout.lines, panels=layout.panels)
    if not (lines or panels) and count <= style.MOST_DISTINCT:
        lines += axes.others()
    _place(axes, [], lines, panels)

    def draw(panel: Axes, cells: list[int], look: dict[str, Any], _: float) -> tuple[Any, Array]:
        curve = style.drawable(sweep.curves(cells[0]).get(name, np.zeros(0)))
        x = int(every) * np.arange(1, len(curve) + 1) if every else np.arange(len(curve))
        if band := sweep.bands(cells[0]).get(name):
            low, high = map(style.drawable, band.interval)
            panel.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
        look = look | {"markevery": (look["markevery"][0] * len(x) // 600, max(1, len(x) // 4))}
        return panel.plot(x, curve, **look)[0], curve

    label = style.short(metric_label(quantity), 36)
    return _figure(axes, [(label, draw)], lines, panels, unit, layout.log)


def _figure(
    axes: SweepAxes,
    rows: list[tuple[str, DrawLine]],
    lines: list[str],
    panels: list[str],
    across: str,
    log: bool,
) -> Figure:
    """Each of `rows` is a quantity's label and what draws it, in panels of its own."""
    groups, series = axes.groups(panels), axes.groups(lines)
    if len(groups) > _MOST_PANELS:
        raise InputError(
            f"{' and '.join(panels)} make {len(groups)} panels, over the limit of {_MOST_PANELS}; "
            "put an axis on --x or --lines"
        )
    wide = len(groups) if len(groups) <= 4 else 3 if len(groups) in (5, 6, 9) else 4
    high = math.ceil(len(groups) / wide)
    size = COLUMN if wide == 1 else PAGE, 0.5 + 1.8 * high * len(rows)
    figure, grid = style.panels(high * len(rows), wide, size)
    handles = {}
    for row, (label, draw) in enumerate(rows):
        own, shown = grid[row * high * wide :][: high * wide], []
        for number, (panel, group) in enumerate(zip(own, groups, strict=False)):
            if number:
                panel.sharex(own[0])
                panel.sharey(own[0])
            for rank, line in enumerate(series):
                name = text_of(axes, line[0], lines) or "all trials"
                look = style.distinct(rank, 600, dashes=True) | {"label": name, "linewidth": 0.9}
                shift = (rank + 0.5) / len(series) - 0.5
                handles[rank], values = draw(panel, sorted({*group} & {*line}), look, shift)
                shown.append(values)
            panel.set_title(text_of(axes, group[0], panels))
            panel.set_xlabel(style.short(across, 40) if number + wide >= len(groups) else "")
            panel.set_ylabel("" if number % wide else label)
            panel.tick_params(labelleft=number % wide == 0)
        for panel in own[len(groups) :]:
            panel.remove()
        for panel in own[: len(groups)] if log else ():
            style.log_scale(panel, np.concatenate(shown))
    style.legend(figure, list(handles.values()) if lines else [])
    return figure


def text_of(axes: SweepAxes, cell: int, keys: list[str]) -> str:
    return ", ".join(style.short(part, 28) for part in axes.label(cell, keys))
