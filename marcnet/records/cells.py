"""The finished trials of one cell of a sweep, added up a part at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.records.estimates import Band, Estimate
from marcnet.records.outcome import finite
from marcnet.records.parts import Part, add_curves
from marcnet.records.scratch import Kept, Scratch
from marcnet.records.sweep_tables import MESSAGES

_VERDICT = ("agreed", "valid", "spread", "settled_round", "survivors", "died")
_NONE = type(None)


class Cell:
    """Totals stay in memory. Each trial's numbers are set aside, and read a column at a time."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._parts: list[tuple[int, dict[str, Kept]]] = []  # each one's size and columns
        self._metrics: dict[str, None] = {}
        self._measures = defaultdict[str, set[type]](set)  # the types of each one's values
        self._valued = Counter[str]()  # trials in which a column has a value
        self.count = self.unmeasured = 0
        self.error = self.measure_error = ""  # the first of each
        self.caveats = Counter[str]()  # trials to which each applies
        self.nan_shares = defaultdict[str, float](float)  # these two are sums over the trials
        self.curves: dict[str, Array] = {}
        self.bands: dict[str, Band] = {}

    def add(self, part: Part) -> None:
        self._keep_columns(part)
        self.count += len(part.trials)
        self.unmeasured += part.unmeasured
        self.error = self.error or part.error or ""
        self.measure_error = self.measure_error or part.measure_error or ""
        left = zip(part.survivors, part.honest, strict=True)
        self.caveats.update(
            trials_with_deaths=sum(died > 0 for died in part.died),
            trials_on_survivors=sum(survivors != honest for survivors, honest in left),
            trials_met_at_start=sum(part.met_at_start),
        )
        for name, shares in part.nan_share.items():
            self.nan_shares[name] = sum(filter(None, shares), self.nan_shares[name])
        for name, curve in part.curves.items():
            self.curves[name] = add_curves(self.curves.get(name), np.array(curve, float))
        for name, band in part.bands.items():
            self.bands[name] = band.joined(self.bands.get(name))

    def _keep_columns(self, part: Part) -> None:
        lists: dict[str, Any] = {name: getattr(part, name) for name in (*_VERDICT, *MESSAGES)}
        lists |= {f"metrics.{name}": column for name, column in part.metrics.items()}
        self._metrics |= dict.fromkeys(f"metrics.{name}" for name in part.metrics)
        self._valued["agreed"] += len(part.agreed) - part.agreed.count(None)
        columns = {"trial": np.array(part.trials)}
        for own, values in part.measures.items():
            name = f"measures.{own}"
            lists[name] = [None if value is None else float(value) for value in values]
            columns[f"has.{name}"] = np.array([value is not None for value in values])
            self._valued[name] += len(values) - values.count(None)
            self._measures[name] |= set(map(type, values)) - {_NONE}
        columns |= {name: np.array(values, float) for name, values in lists.items() if values}
        kept = {name: self._scratch.keep(column) for name, column in columns.items()}
        self._parts.append((len(part.trials), kept))

    @property
    def types(self) -> dict[str, type]:
        """Of the columns, in their order. Booleans become numbers where some trial has none."""
        names = [*_VERDICT, *self._metrics, *self._measures, *MESSAGES]
        flags = {"agreed", *filter(self._is_rate, self._measures)}
        return {"trial": int} | {
            name: bool if name in flags and self._valued[name] == self.count else float
            for name in names
        }

    def _is_rate(self, measure: str) -> bool:
        return self._measures[measure] == {bool}

    def column(self, name: str, dtype: type = float, missing: Any = np.nan) -> Array:
        """One entry for each trial."""
        column: Array = np.empty(self.count, dtype)
        first = 0
        for size, kept in self._parts:
            column[first : first + size] = kept[name][:] if name in kept else missing
            first += size
        return column

    def rows(self) -> Iterator[dict[str, list[Any]]]:
        """All columns, for a few trials at a time."""
        types = self.types
        for size, kept in self._parts:
            yield {
                name: kept[name][:].astype(dtype).tolist() if name in kept else [np.nan] * size
                for name, dtype in types.items()
            }

    def estimates(self) -> dict[str, Estimate]:
        """All quantities, by the names of their columns."""
        found = {}
        for name in self._measures:
            estimate = Estimate.rate if self._is_rate(name) else Estimate.mean
            found[name] = estimate(self.column(name)[self.column(f"has.{name}", bool, False)])
        found |= {name: Estimate.rate(self.column(name)) for name in ("agreed", "valid")}
        found["settled_round"] = Estimate(self._settled_round(), None, self.count)
        found["spread"] = Estimate(self._spread(), None, self.count)
        return found | {
            name: Estimate.mean(self.column(name)) for name in (*self._metrics, *MESSAGES)
        }

    def _settled_round(self) -> int | None:
        agreed = self.column("agreed") == 1
        settled = self.column("settled_round")[agreed]
        return round(_median(settled)) if len(settled) else None

    def _spread(self) -> float | None:
        spreads = np.nan_to_num(self.column("spread"), copy=False, nan=np.inf)
        return finite(_median(spreads))


def _median(values: Array) -> float:
    """In place. `np.median` copies, and imports `numpy.ma`, which a small sweep would notice."""
    values.sort()
    return float(values[(len(values) - 1) // 2 : len(values) // 2 + 1].mean())
