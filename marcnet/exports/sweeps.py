"""A sweep's tables as named columns, a cell at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from marcnet.records.sweep_tables import cell_rows, column_names
from marcnet.records.sweeps import Sweep


def _finished(sweep: Sweep) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each cell that has trials, and its settings: numbers as they are, and the rest as text."""
    axes = sweep.axes
    shown = {key: axes.value if axes.is_numeric(key) else axes.text for key in axes.keys}
    for cell in (cell for cell, found in enumerate(sweep.estimates) if found):
        yield cell, {key: show(cell, key) for key, show in shown.items()}


def _trials(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for cell, settings in _finished(sweep):
        columns = sweep.trials(cell)
        names = column_names(sweep.own_quantities, [*settings, *columns])
        yield settings | {names.get(name, name): column for name, column in columns.items()}


def _cells(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for (_, settings), row in zip(_finished(sweep), cell_rows(sweep), strict=True):
        yield settings | {name: [np.nan if x is None else x] for name, x in row.items()}


def _curves(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for cell, settings in _finished(sweep):
        for name, mean in sweep.curves(cell).items():
            band = sweep.bands(cell).get(name)
            low, high = band.interval if band else (np.nan, np.nan)
            points = {"point": np.arange(len(mean)), "mean": mean, "low": low, "high": high}
            yield settings | {"curve": name, **points}


SWEEP_TABLES = {"trials": _trials, "cells": _cells, "curves": _curves}
