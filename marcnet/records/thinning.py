"""Thins a whole log to what `run.record_every` asks for, once a measure has seen all of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from marcnet.records.log import End, Event, Log, Steps, append, writing

_COLUMNS = ("round", "time", "present", "state", "payload", "age", "usable")
_FOR_REPLAY = ("sent", "arrivals", "overheard", "sensed", "device")


def thin(log: Log, every: int) -> None:
    """The log is replaced whole or not at all."""
    partial = log.path.with_name(f".{log.path.name}.partial")
    append(partial, [log.header, *log.records(Event)])
    for steps in _thinned(log, every):
        append(partial, [steps])
    append(partial, list(log.records(End)))
    with writing(log.path):
        partial.replace(log.path)


def _thinned(log: Log, every: int) -> Iterator[Steps]:
    """With its first and last round, as a log that was thin from the start has them."""
    first, last = None, log.last_round()
    for steps in log.records(Steps):
        rounds = np.frombuffer(steps.round, "<i8")
        first = rounds[0] if first is None else first
        kept = (rounds % every == 0) | (rounds == first) | (rounds == last)

        def rows(column: memoryview | None, kept: Any = kept) -> Any:
            if column is None:
                return None
            return memoryview(
                np.frombuffer(column, np.uint8).reshape(len(kept), -1)[kept].tobytes()
            )

        if kept.any():
            row_bytes = 8 * log.header.degree * len(log.header.agents)
            is_one_row = steps.weights is None or steps.weights.nbytes == row_bytes
            names = _COLUMNS if is_one_row else (*_COLUMNS, "weights")
            columns = {name: rows(getattr(steps, name)) for name in names}
            metrics = {name: rows(column) for name, column in steps.metrics.items()}
            yield replace(steps, **columns, metrics=metrics, **{name: {} for name in _FOR_REPLAY})
