"""The arrays that the user's measure returned, as curves of the page."""

import math
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.records.folder import Outcome
from marcnet.views.history import History, metric_label

_MOST_CURVES = 6
_STRETCHES = 600  # of a longer curve, the lowest and the highest point of each are drawn
_DECADES = 3  # that a curve spans, from which its axis is logarithmic


def measured_curves(history: History, outcome: Outcome | None) -> list[dict[str, Any]]:
    """One with a value for each round goes on the run's clock, and any other by its index."""
    curves = list(outcome.curves.items())[:_MOST_CURVES] if outcome else []
    return [_curve(history, name, np.array(values, float)) for name, values in curves if values]


def _curve(history: History, name: str, y: Array) -> dict[str, Any]:
    x: Array = np.arange(len(y))
    if timed := len(y) - 1 in history.run.last_rounds:
        x = history.clock_of(x)
        x, y = x[np.isfinite(x)], y[np.isfinite(x)]
    kept, positive = _peaks(y), y[y > 0]
    is_wide = len(positive) > 0 and positive.max() > 10**_DECADES * positive.min()
    log = is_wide and not (y < 0).any()
    return {"name": metric_label(name), "x": x[kept], "y": y[kept], "timed": timed, "log": log}


def _peaks(values: Array) -> list[int]:
    """The places of the points to draw, among which is every spike."""
    step = max(1, math.ceil(len(values) / _STRETCHES))
    places = {0, len(values) - 1} if len(values) else set()
    for start in range(0, len(values), step):
        stretch = values[start : start + step]
        places |= {start + int(stretch.argmin()), start + int(stretch.argmax())}
    return sorted(places)
