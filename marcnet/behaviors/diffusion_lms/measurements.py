"""A file of time, agent, value and regressors, read once and cut into rounds."""

from array import array
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from marcnet.behaviors.diffusion_lms.columns import Columns, find_layout
from marcnet.core.arrays import Array, frozen
from marcnet.core.settings import LARGEST
from marcnet.errors import InputError, reading, suggest
from marcnet.tables.cells import Numbers, Times, folded, name_in
from marcnet.tables.layout import Layout
from marcnet.tables.rows import Table, check_file

MAX_BYTES = 100_000_000
_EMPTY_ROUNDS = 1000  # for each reading; more means a stray time, or an interval in the wrong unit


@dataclass(frozen=True)
class Recording:
    """The readings of a file of measurements, by agent and round."""

    agents: dict[str, tuple[Array, Array]]  # each reading's round from 0; its value and regressors
    rounds: int
    length: int
    power: float  # the largest of the agents' mean ‖a‖²
    file: str
    notes: tuple[str, ...]  # on how the file was read
    wide: bool  # whether each agent has a column

    def reading(self, rounds: int | None = None, agents: Collection[str] | None = None) -> str:
        """How the file was read, in one line, for a run of so many rounds and of these agents."""
        notes = list(self.notes)
        if others := [name for name in self.agents if agents is not None and name not in agents]:
            listed = ", ".join(map(repr, others[:8])) + ", …" * (len(others) > 8)
            notes.append(f"left out {listed}, not in the topology")
        if rounds is not None and rounds < self.rounds:
            used = [when for name, (when, _) in self.agents.items() if name not in others]
            late = sum(int((when >= rounds).sum()) for when in used)
            notes.append(
                f"left out {late:,} of {sum(map(len, used)):,} readings, "
                f"since the run ends after {rounds:,} of the file's {self.rounds:,} rounds"
            )
        return f"Read {self.file} as {'; '.join(notes)}."

    def check_agent(self, name: str) -> None:
        """Raise `ValueError` for an agent of which the file says nothing."""
        if name not in self.agents:
            problem = f"{self.file} has no {'column' if self.wide else 'row'} for {name!r}"
            other = "; if one column names the agents, give it as columns.agent" * self.wide
            raise ValueError(f"{problem}; {suggest(name, self.agents)}{other}")

    def rows(self, agent: str, round: int) -> Array:
        rounds, rows = self.agents[agent]
        first, last = rounds.searchsorted((round, round + 1))
        return rows[first:last]


def load_recording(
    path: Path,
    columns: Columns = Columns(),  # noqa: B008 (it is frozen)
    time_format: str | None = None,
    interval: float | None = None,
    readings_a_round: int = 1,
) -> Recording:
    """Without an `interval`, a round lasts as long as an agent takes for `readings_a_round`."""
    with reading(path):
        check_file(path, MAX_BYTES)
        if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".mat", ".npy", ".parquet", ".gz"):
            raise InputError(f"{path.suffix} files are not read; save it as CSV")
        status = path.stat()
        version = (status.st_mtime_ns, status.st_size)
        return _load(path, version, columns, time_format, interval, readings_a_round)


@lru_cache(maxsize=64)  # on the version too: a notebook sees its edits
def _load(
    path: Path,
    version: tuple[int, int],
    columns: Columns,
    time_format: str | None,
    interval: float | None,
    readings_a_round: int,
) -> Recording:
    table = Table(path.read_text(encoding="utf-8-sig"))
    layout = find_layout(table, columns)
    series = _read_series(table, layout, time_format)
    start = min(rows[0, 0] for rows in series.values())
    span = max(rows[-1, 0] for rows in series.values()) - start
    gaps = np.concatenate([np.diff(rows[:, 0]) for rows in series.values()])
    usual = float(f"{np.median(gaps[gaps > 0]):.4g}") if gaps.any() else span or 1.0
    interval = interval or usual * readings_a_round
    if span / interval > _EMPTY_ROUNDS * sum(map(len, series.values())):
        raise InputError(
            f"its times span {span:g}, which makes rounds of {interval:g} nearly all empty; "
            "look for a stray time, or set a longer `interval`"
        )
    early = min(usual, interval) / 10  # a reading that is a little early keeps its round
    agents, powers = {}, []
    for name, rows in series.items():
        known = rows[~np.isnan(rows).any(axis=1)]
        agents[name] = frozen((known[:, 0] - start + early) // interval), frozen(known[:, 1:])
        powers.append((known[:, 2:] ** 2).sum() / max(1, len(known)))
    if not any(powers):
        raise InputError("no row has a value and regressors; say which is which with `columns`")
    length = next(iter(series.values())).shape[1] - 2
    rounds = int((span + early) // interval) + 1
    notes = ["measurements", *layout.notes(), f"{rounds:,} rounds of {interval:g}"]
    if empty := sum(map(len, series.values())) - sum(len(when) for when, _ in agents.values()):
        notes.append(f"{empty:,} gap{'s' * (empty > 1)}")
    wide = "agents" in layout.places
    return Recording(agents, rounds, length, float(max(powers)), path.name, tuple(notes), wide)


def _read_series(table: Table, layout: Layout, time_format: str | None) -> dict[str, Array]:
    """Each agent's rows of time, value and regressors, in order of time, with NaN for gaps."""
    places, numbers = layout.places, Numbers(table.separator)
    times, regressors = Times(numbers, time_format), places.get("regressors", [])
    spellings: dict[str, str] = {}
    flat: dict[str, array[float]] = defaultdict(lambda: array("d"))

    @cache
    def agent(cell: str) -> str:
        if not cell:
            raise ValueError("is missing: the row names no agent")
        name = name_in(cell)
        if (other := spellings.setdefault(folded(name), name)) != name:
            raise ValueError(f"{name!r} is spelled {other!r} above; use one spelling")
        return name

    padding = [""] * (1 + max(i for indices in places.values() for i in indices))
    for row in layout:
        cells = row.cells + padding
        if "agents" in places:
            values = [(layout.titles[i], cells[i]) for i in places["agents"]]
        else:
            values = [(cells[places["agent"][0]], cells[places["value"][0]])]
        try:
            role = "time"
            time = times.read(" ".join([cells[i] for i in places["time"]]))
            role = "regressor (see columns.regressors)"
            vector = [numbers.read(cells[i]) for i in regressors] or [1.0]
            for name, value in values:
                role = "agent"
                readings = flat[agent(name)]
                role = "value"
                readings.extend((time, numbers.read(value), *vector))
        except ValueError as error:
            raise row.error(f"the {role} {error}") from None
    numbers.check_marks(table)
    series = {name: np.reshape(r, (-1, 2 + max(1, len(regressors)))) for name, r in flat.items()}
    for name, rows in series.items():
        if (np.abs(rows) > LARGEST).any():
            raise InputError(f"agent {name!r} has a number over the limit of {LARGEST:g}")
    return {name: rows[rows[:, 0].argsort(kind="stable")] for name, rows in series.items()}
