"""Several runs on one set of axes.

Noisy lines would bury each other, so each is drawn through a few stretches of its run.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from marcnet.core.arrays import Array
from marcnet.records.run import Run
from marcnet.views.figures import style, traces
from marcnet.views.history import History, metric_label
from marcnet.views.timeline import Span

_STRETCHES = 100


def on_offer(runs: list[History], labels: Sequence[str]) -> dict[str, Callable[[], Figure]]:
    compared = _Comparison(runs, labels)
    metrics = {name: None for run in runs for name in run.metrics}
    offer: dict[str, Callable[[], Figure]] = {"states": compared.states, "spread": compared.spread}
    return offer | {f"metric-{name}": partial(compared.metric, name) for name in metrics}


def labels_of(runs: list[History]) -> list[str]:
    """The laws, if they tell the runs apart; otherwise the folders."""
    laws = [each.topology.main_role.behavior.kind for each in runs]
    names = [each.run.folder.resolve().name for each in runs]
    telling = (labels for labels in (laws, names) if len(set(labels)) == len(runs))
    return next(telling, [str(each.run.folder) for each in runs])


def curve(runs: list[Run], labels: Sequence[str], name: str, span: Span) -> Figure:
    """An array that the runs' measure returned."""
    figure, (axes,) = style.panels(size=(style.COLUMN, 2.2))
    unit = "round"
    for rank, (run, label) in enumerate(zip(runs, labels, strict=True)):
        if (values := run.curves.get(name)) is not None:
            if len(values) - 1 not in run.last_rounds:
                unit = "point"
            x = np.arange(len(values))
            per_round = 1 if run.topology.run.lockstep else 1 / (run.topology.main_role.rate or 1)
            x = x[(span[0] <= x * per_round) & (x * per_round <= span[1])]
            look = style.distinct(rank, len(x), dashes=True)
            axes.plot(x, style.drawable(values[x]), label=style.short(label, 48), **look)
    axes.set(xlabel=unit, ylabel=style.short(metric_label(name), 36))
    style.legend(figure, axes.get_lines() if len(runs) > 1 else [])
    return figure


def _coarse(series: Array, pick: np.ufunc = np.fmax) -> Array:
    """The first moment, and then the highest (or what `pick` picks) of each stretch."""
    step = max(1, math.ceil((len(series) - 1) / _STRETCHES))
    coarse: Array = pick.reduceat(series, np.r_[0, 1 : len(series) : step])
    return coarse


class _Comparison:
    def __init__(self, runs: list[History], labels: Sequence[str]) -> None:
        self._runs, self._labels = runs, labels
        self._clock = runs[0].clock if len({run.clock for run in runs}) == 1 else "round"

    def _each(self) -> Iterator[tuple[History, Array, dict[str, Any]]]:
        for rank, (run, label) in enumerate(zip(self._runs, self._labels, strict=True)):
            x = run.moments if run.clock == self._clock else np.median(run.round.clip(0), axis=1)
            look = style.distinct(rank, len(_coarse(x)), dashes=True)
            yield run, x, look | {"label": style.short(label, 48), "linewidth": 0.9}

    def states(self) -> Figure:
        figure, panels = traces.state_panels(min(run.topology.size for run in self._runs))
        for component, axes in enumerate(panels):
            for run, x, look in self._each():
                if run.topology.run.circle:  # headings have a mean direction, but no range
                    turns = np.nansum(np.exp(1j * run.state[:, component, ~run.faulty]), axis=1)
                    heading = np.angle(_coarse(turns, np.add))
                    axes.plot(*traces.broken_at_turns(_coarse(x), heading), **look)
                    continue
                low, high = traces.band(run, component, ~run.faulty)
                x, low, high = _coarse(x), _coarse(low, np.fmin), _coarse(high)
                axes.fill_between(x, low, high, color=look["color"], alpha=0.13, linewidth=0)
                axes.plot(x, (low + high) / 2, **look)
            axes.set_ylabel(f"honest {traces.state_label(self._runs[0], component)}")
        panels[-1].set_xlabel(self._clock)
        style.legend(figure, panels[0].get_lines())
        return figure

    def spread(self) -> Figure:
        figure, (axes,) = style.panels(size=(style.COLUMN, 2.2))
        tolerances = sorted({run.topology.run.tolerance for run in self._runs})
        peaks = [_coarse(style.drawable(run.peak_spread)) for run in self._runs]
        style.log_scale(axes, np.concatenate([tolerances, *peaks]))
        for peak, (_, x, look) in zip(peaks, self._each(), strict=True):
            axes.plot(_coarse(x), peak, **look)
        if len(tolerances) == 1:
            traces.tolerance_line(axes, tolerances[0])
        axes.set(xlabel=self._clock, ylabel=f"peak {traces.spread_label(self._runs[0])}")
        style.legend(figure, axes.get_lines())
        return figure

    def metric(self, name: str) -> Figure:
        figure, (axes,) = style.panels(size=(style.COLUMN, 2.2))
        for run, x, look in self._each():
            if name in run.metrics:
                x, mean = traces.known(x, run.metric(name)[1])
                look["markevery"] = max(1, len(x) // 5)
                axes.plot(x, mean, **look)
                axes.set_ylabel(style.short(run.metric_label(name), 36))
        axes.set_xlabel(self._clock)
        style.legend(figure, axes.get_lines())
        return figure
