"""A run or a sweep as a pandas DataFrame."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from marcnet.errors import InputError, require, suggest
from marcnet.exports import tables
from marcnet.exports.sweeps import SWEEP_TABLES
from marcnet.records.loading import load
from marcnet.records.run import Run, Trace
from marcnet.records.sweeps import Sweep

if TYPE_CHECKING:
    import pandas as pd

TABLES = ("states", "weights", "links", "events")


def dataframe(run: Run | Sweep | str | Path, table: str | None = None) -> pd.DataFrame:
    """One row for each agent and round (`states`), link and round (`weights`), link, or event.

    Of a sweep, one for each trial (`trials`), each cell (`cells`), or each point of its `curves`.
    """
    require("a DataFrame", "export", "pandas")
    import pandas as pd

    source = run if isinstance(run, Run | Sweep) else load(run)
    known = SWEEP_TABLES if isinstance(source, Sweep) else TABLES
    if (table := table or next(iter(known))) not in known:
        raise InputError(f"there is no table {table!r}; {suggest(table, known)}")
    if isinstance(source, Sweep):
        for caveat in source.caveats:
            warnings.warn(caveat, stacklevel=2)
        frames = [pd.DataFrame(columns) for columns in SWEEP_TABLES[table](source)]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    run = source
    if table == "links":
        return pd.DataFrame(run.summary["links"], columns=tables.LINK_COLUMNS)
    if table == "events":
        return pd.DataFrame(run.events, columns=tables.EVENT_COLUMNS)

    metrics = tables.metric_names(run) if table == "states" else []
    parts = [
        _states(run, trace, metrics) if table == "states" else _weights(run, trace)
        for traces in ([tables.blank_trace(run)], tables.traces(run))
        for trace in traces
    ]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    for name in {"agent", "neighbor"} & set(columns):
        columns[name] = pd.Categorical.from_codes(columns[name], run.names)
    return pd.DataFrame(columns, copy=False)


def _states(run: Run, trace: Trace, metrics: list[str]) -> dict[str, Any]:
    agent = np.full(len(trace.round), run.topology.graph.index[trace.name])
    return {"agent": agent, **tables.state_columns(run, trace, metrics)}


def _weights(run: Run, trace: Trace) -> dict[str, Any]:
    graph, (rounds, degree) = run.topology.graph, trace.weights.shape
    agent = graph.index[trace.name]
    return {
        "agent": np.full(rounds * degree, agent),
        "neighbor": np.tile(graph.senders_of(agent), rounds),
        "round": trace.round.repeat(degree),
        "time": trace.time.repeat(degree),
        **{name: column.ravel() for name, column in tables.neighbor_columns(trace).items()},
    }
