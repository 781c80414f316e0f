"""One row for each agent and round. What concerns its neighbors is in list columns."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from marcnet.exports import tables
from marcnet.records.run import Run
from marcnet.records.traces import Trace

_GROUP_NUMBERS = 2**20
_CHUNK_NUMBERS = 100  # as much memory as the writer keeps for each column of each row group


def write(run: Run, out: Path) -> None:
    metrics, names = tables.metric_names(run), pa.array(run.names, pa.string())
    schema = _table(run, [tables.blank_trace(run)], metrics, names).schema
    repeating = ["agent", "neighbor.list.element"]  # a dictionary of floats only costs time
    with out.open("wb") as file, pq.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for traces in _row_groups(run, len(schema)):
            writer.write_table(_table(run, traces, metrics, names))
        writer.add_key_value_metadata({"marcnet": tables.description(run)})


def _row_groups(run: Run, columns: int) -> Iterator[list[Trace]]:
    """The writer holds its footer to the end. With many columns, small groups would make that
    larger than the data, so a group is never smaller than the footer so far.
    """
    group: list[Trace] = []
    held, footer = 0, columns * _CHUNK_NUMBERS
    for piece in tables.pieces(run, _GROUP_NUMBERS):
        group.append(piece)
        held += tables.numbers(piece)
        if held >= max(_GROUP_NUMBERS, footer):
            yield group
            group.clear()
            held, footer = 0, footer + columns * _CHUNK_NUMBERS
    if group:
        yield group


def _table(run: Run, traces: list[Trace], metrics: list[str], names: pa.Array) -> pa.Table:
    offsets = pa.array(np.r_[0, tables.degree_column(traces).cumsum()], pa.int32())
    senders = names.take(tables.sender_column(run, traces))
    heard = tables.flat(tables.neighbor_columns(traces))
    lists = {
        name: pa.ListArray.from_arrays(offsets, values)
        for name, values in {"neighbor": senders, **heard}.items()
    }
    agents = names.take(tables.agent_column(run, traces))
    own = tables.flat(tables.state_columns(run, traces, metrics))
    return pa.table({"agent": agents, **own, **lists})
