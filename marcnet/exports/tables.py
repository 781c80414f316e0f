"""What every format holds, as named columns.

The vectors `x` and `y` have a row for each component, which `flat` turns into x0, x1, ….
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from marcnet.core.arrays import Array
from marcnet.records.run import Run
from marcnet.records.traces import Trace, split
from marcnet.topology.resolved import to_plain

FORMAT = 1

LINK_COLUMNS = ("from", "to", "received", "lost", "superseded", "rejected", "mean_age", "max_age")
EVENT_COLUMNS = ("kind", "time", "round", "agent", "neighbor", "detail")


def pieces(run: Run, most: int) -> Iterator[Trace]:
    """Agent after agent, in pieces of at most so many numbers, or of one round."""
    for piece in run.pieces():
        yield from split(piece, max(1, most * len(piece.round) // numbers(piece)))


def numbers(trace: Trace) -> int:
    """About how many it holds."""
    scalars = len(trace.round) * (4 + len(trace.metrics)) + 3 * trace.weights.size
    return scalars + trace.state.size + trace.received.size


def metric_names(run: Run) -> list[str]:
    return list({name: None for block in run.blocks() for name in block.metrics})


def blank_trace(run: Run) -> Trace:
    """No rounds: it gives the columns' types even for a run that recorded nothing."""
    size, flags, none = run.topology.size, np.zeros((0, 0), bool), np.zeros((0, 0))
    return Trace(
        run.names[0],
        (),
        round=np.zeros(0, np.int64),
        time=np.zeros(0),
        present=flags.ravel(),
        state=np.zeros((0, size)),
        weights=none,
        received=np.zeros((0, 0, size)),
        age=none.astype(np.int32),
        usable=flags,
        metrics={},
    )


def agent_column(run: Run, traces: Sequence[Trace]) -> Array:
    """For each round of each trace, its agent's place in the graph."""
    agents = [run.topology.graph.index[trace.name] for trace in traces]
    return np.repeat(agents, [len(trace.round) for trace in traces])


def state_columns(run: Run, traces: Sequence[Trace], metrics: list[str]) -> dict[str, Array]:
    """One entry for each round of each trace."""

    def metric(name: str) -> Array:
        return np.concatenate([t.metrics.get(name, t.time * np.nan) for t in traces])

    return {
        "round": np.concatenate([trace.round for trace in traces]),
        "time": np.concatenate([trace.time for trace in traces]),
        "x": _by_component([trace.state for trace in traces]),
        "faulty": ~run.honest[agent_column(run, traces)],
        "present": np.concatenate([trace.present for trace in traces]),
        **{f"metrics.{name}": metric(name) for name in metrics},
    }


def degree_column(traces: Sequence[Trace]) -> Array:
    """For each round of each trace, how many entries it has in the neighbors' columns."""
    return np.repeat([len(t.senders) for t in traces], [len(t.round) for t in traces])


def sender_column(run: Run, traces: Sequence[Trace]) -> Array:
    """For each entry of the neighbors' columns, that neighbor's place in the graph."""
    graph, degrees = run.topology.graph, degree_column(traces)
    starts = graph.first_arc[agent_column(run, traces)] - (degrees.cumsum() - degrees)
    senders: Array = graph.senders[starts.repeat(degrees) + np.arange(degrees.sum())]
    return senders


def neighbor_columns(traces: Sequence[Trace]) -> dict[str, Array]:
    """One entry for each neighbor in each round. `y` is the value that was held from it."""
    size = traces[0].state.shape[1]
    return {
        "weight": np.concatenate([trace.weights.ravel() for trace in traces]),
        "age": np.concatenate([trace.age.ravel() for trace in traces]),
        "usable": np.concatenate([trace.usable.ravel() for trace in traces]),
        "y": _by_component([trace.received.reshape(-1, size) for trace in traces]),
    }


def _by_component(vectors: list[Array]) -> Array:
    """Each is contiguous, so that no format needs another copy."""
    columns = np.empty((vectors[0].shape[1], sum(map(len, vectors))))
    np.concatenate(vectors, out=columns.T)
    return columns


def flat(columns: dict[str, Array]) -> dict[str, Array]:
    arrays = (each for column in columns.values() for each in np.atleast_2d(column))
    return dict(zip(flat_names(columns), arrays, strict=True))


def flat_names(columns: dict[str, Array]) -> list[str]:
    names: list[str] = []
    for name, column in columns.items():
        names += _numbered(name, len(column)) if column.ndim == 2 else [name]
    return names


@lru_cache(2)
def _numbered(letter: str, count: int) -> list[str]:
    return [f"{letter}{index}" for index in range(count)]


def description(run: Run) -> bytes:
    """The rest, as JSON: the settings, the summary with each link's totals, and the events."""
    parts: dict[str, Any] = {"manifest": run.manifest, "summary": run.summarize()}
    return msgspec.json.encode({"format": FORMAT, **parts, "events": run.events}, enc_hook=to_plain)
