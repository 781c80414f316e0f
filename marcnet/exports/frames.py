"""A run or a sweep as a pandas DataFrame."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from marcnet.errors import InputError, require, suggest
from marcnet.exports import tables
from marcnet.exports.sweeps import SWEEP_TABLES
from marcnet.records.loading import load
from marcnet.records.run import Run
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

    columns: dict[str, Any] = tables.flat(_states(run) if table == "states" else _weights(run))
    for name in {"agent", "neighbor"} & set(columns):
        columns[name] = pd.Categorical.from_codes(columns[name], run.names)
    return pd.DataFrame(columns, copy=False)


def _states(run: Run) -> dict[str, Any]:
    blank = tables.blank_trace(run)
    unheard = {name: getattr(blank, name) for name in ("weights", "received", "age", "usable")}
    traces = [blank, *(replace(piece, **unheard) for piece in run.pieces())]  # to save memory
    metrics = tables.metric_names(run)
    return {"agent": tables.agent_column(run, traces), **tables.state_columns(run, traces, metrics)}


def _weights(run: Run) -> dict[str, Any]:
    traces = [tables.blank_trace(run), *run.pieces()]
    degrees = tables.degree_column(traces)
    return {
        "agent": tables.agent_column(run, traces).repeat(degrees),
        "neighbor": tables.sender_column(run, traces),
        "round": np.concatenate([trace.round for trace in traces]).repeat(degrees),
        "time": np.concatenate([trace.time for trace in traces]).repeat(degrees),
        **tables.neighbor_columns(traces),
    }
