"""Logs, which go round after round, read agent after agent.

Each log is read once, whatever its size. The log of a batch is turned on its side a slab at a
time and set aside; its agents are then read back from all slabs, a few at a time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from marcnet.core.arrays import Array
from marcnet.records.log import Block
from marcnet.records.outcome import Lives
from marcnet.records.scratch import Scratch
from marcnet.topology.resolved import Topology

_SLAB = 4 * 2**20  # bytes of one log that are turned at once
_WINDOW = 8 * 2**20  # bytes of all logs that are read back at once

_CLOCK = ("round", "time", "present")
_ARRAYS = (*_CLOCK, "state", "weights", "received", "age", "usable")
_METRIC = "metrics."

Columns = dict[str, Array]  # a trace's arrays and its metrics, by name


@dataclass(frozen=True)
class Trace:
    """Recorded rounds of one agent, on axis 0. Round 0 is the initial state."""

    name: str
    senders: tuple[str, ...]
    round: Array
    time: Array
    present: Array
    state: Array  # (rounds, d)
    weights: Array  # (rounds, neighbors)
    received: Array  # (rounds, neighbors, d); NaN where not usable
    age: Array
    usable: Array
    metrics: dict[str, Array]


def join(pieces: Sequence[Trace]) -> Trace:
    """Consecutive pieces of one agent, as one."""
    return _trace(pieces[0].name, pieces[0].senders, _joined(list(map(_columns, pieces)), axis=0))


def split(trace: Trace, rounds: int) -> Iterator[Trace]:
    """In pieces of at most so many rounds."""
    if len(trace.round) <= rounds:
        yield trace
        return
    for first in range(0, len(trace.round), rounds):
        rows = {key: column[first : first + rounds] for key, column in _columns(trace).items()}
        yield _trace(trace.name, trace.senders, rows)


def read_pieces(
    topology: Topology, lives: list[Lives], places: dict[int, tuple[int, int]]
) -> Iterator[Trace]:
    """`places` has the agents in their order: which of `lives` holds each, and in which column."""
    wanted, scratch, names = defaultdict(list), Scratch(), topology.names
    for number, column in places.values():
        wanted[number].append(column)
    readers = {
        number: _by_agent(lives[number], columns, _WINDOW * len(columns) // len(places), scratch)
        for number, columns in wanted.items()
    }
    for agent, (number, _) in places.items():
        senders = tuple(names[sender] for sender in topology.graph.senders_of(agent).tolist())
        for columns in next(readers[number]):
            yield _trace(names[agent], senders, columns)


def _by_agent(
    logs: Lives, columns: list[int], room: int, scratch: Scratch
) -> Iterator[Iterator[Columns]]:
    """For each of these columns of a batch, its pieces."""
    if len(columns) == 1:
        yield (_of_agent(slab, 0) for slab in _slabs(logs, columns))
        return
    kept, size = [], 1
    for slab in _slabs(logs, columns):
        kept.append({key: scratch.keep(array) for key, array in slab.items()})
        size += _bytes(slab)
    at_once = max(1, room * len(columns) // size) if kept else 1
    for first in range(0, len(columns), at_once):
        span = slice(first, first + at_once)
        slabs = ({key: array[span] for key, array in slab.items()} for slab in kept)
        if at_once == 1:  # even one agent may not fit
            yield (_of_agent(slab, 0) for slab in slabs)
        else:
            window = _joined(list(slabs), axis=1)
            for row in range(len(window["round"])):
                yield iter([_of_agent(window, row)])


def _slabs(logs: Lives, columns: list[int]) -> Iterator[Columns]:
    """Consecutive rounds of these columns, with agents on axis 0 and rounds on axis 1."""
    size, chosen, held, room = logs[0].header.size, np.array(columns), [], _SLAB
    for block in (block for log in logs for block in log.blocks()):
        held.append(_turned(block, chosen, size))
        if (room := room - _bytes(held[-1])) <= 0:
            slab, held, room = _joined(held, axis=1), [], _SLAB
            yield slab
    if held:
        yield _joined(held, axis=1)


def _turned(block: Block, chosen: Array, size: int) -> Columns:
    logged = {
        "state": block.state,
        "weights": block.weights,
        "received": block.payload[:, :, :size],
        "age": block.age,
        "usable": block.usable,
        **{_METRIC + name: curve for name, curve in block.metrics.items()},
    }
    turned = {key: np.moveaxis(array, -1, 0)[chosen] for key, array in logged.items()}
    turned["received"][~turned["usable"]] = np.nan
    return turned | {key: getattr(block, key)[None].repeat(len(chosen), 0) for key in _CLOCK}


def _joined(parts: list[Columns], axis: int) -> Columns:
    """Along their rounds, with NaN for a metric where it was not logged."""
    if len(parts) == 1:
        return parts[0]
    return {
        key: np.concatenate([p[key] if key in p else p["time"] * np.nan for p in parts], axis)
        for key in {key: None for part in parts for key in part}
    }


def _bytes(columns: Columns) -> int:
    return sum(array.nbytes for array in columns.values())


def _of_agent(slab: Columns, row: int) -> Columns:
    return {key: array[row] for key, array in slab.items()}


def _columns(trace: Trace) -> Columns:
    metrics = {_METRIC + name: curve for name, curve in trace.metrics.items()}
    return {key: getattr(trace, key) for key in _ARRAYS} | metrics


def _trace(name: str, senders: tuple[str, ...], columns: Columns) -> Trace:
    metrics = {k.removeprefix(_METRIC): x for k, x in columns.items() if k not in _ARRAYS}
    return Trace(name, senders, **{key: columns[key] for key in _ARRAYS}, metrics=metrics)
