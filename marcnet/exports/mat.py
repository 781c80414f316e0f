"""A MATLAB file with one struct for each agent, so that one agent at a time is written."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab._mio5 import MatFile5Writer, VarWriter5

from marcnet.core.arrays import Array
from marcnet.errors import InputError
from marcnet.exports import tables
from marcnet.records.run import Run
from marcnet.records.scratch import Kept, Scratch
from marcnet.records.traces import Trace, join

_MOST_BYTES = 2**31 - 2**20  # of one variable, in the version 5 format
_CHAR_CLASS, _DOUBLE_CLASS, _DOUBLE, _UTF16, _UTF32 = 4, 6, 9, 17, 18  # its codes
_BATCH_NUMBERS = 2**20


class _Vectors:
    """An array that comes round after round, and is stored component after component."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._pieces = scratch, list[Kept]()
        self.shape: tuple[int, ...] = (0,)

    def add(self, piece: Array) -> None:
        self._pieces.append(self._scratch.keep(piece.T))
        self.shape = (self.shape[0] + len(piece), *piece.shape[1:])

    def components(self) -> Iterator[Array]:
        """A few at a time, in MATLAB's order."""
        *others, size = self.shape
        at_once = max(1, _BATCH_NUMBERS // max(1, math.prod(others)))
        for first in range(0, size, at_once):
            yield np.concatenate([piece[first : first + at_once] for piece in self._pieces], -1)


class _Writer(VarWriter5):  # type: ignore[misc]
    """SciPy's writer, with text in wide characters, as MATLAB itself saves it.

    `savemat` writes UTF-8 under a length in characters. Octave takes that many bytes, which cuts
    "Zoë" short, and `savemat` has no option for another encoding.
    """

    def write(self, value: Any) -> None:
        if not isinstance(value, _Vectors):
            super().write(value)
            return
        start = self.file_stream.tell()
        self.write_header(value.shape, _DOUBLE_CLASS)
        self.write_bytes(np.array([_DOUBLE, 8 * math.prod(value.shape)], np.uint32))
        for components in value.components():
            self.file_stream.write(components.tobytes())
        self.update_matrix_tag(start)

    def write_char(self, text: Array, codec: str = "") -> None:
        points = np.frombuffer((text.item() if text.size else "").encode("utf-32-le"), "<u4")
        self.write_header((min(1, len(points)), len(points)), _CHAR_CLASS)
        if points.max(initial=0) < 2**16:
            self.write_element(points.astype(np.uint16), _UTF16)
        else:  # SciPy cannot read UTF-16's surrogate pairs back
            self.write_element(points, _UTF32)


def write(run: Run, out: Path) -> None:
    _check_size(run)
    metrics = tables.metric_names(run)
    overview = {
        "names": _cells(run.names),
        "faulty": run.topology.faulty,
        "metric_names": _cells(metrics),
        "links": _columns(run.summarize()["links"], tables.LINK_COLUMNS),
        "events": _columns(run.events, tables.EVENT_COLUMNS),
        "marcnet": tables.description(run).decode(),
    }
    with out.open("wb") as file:
        mat = MatFile5Writer(file, oned_as="column")
        mat.write_file_header()
        writer = _Writer(mat)
        for variable, value in overview.items():
            writer.write_top(value, variable.encode(), is_global=False)
        for name, pieces in groupby(run.pieces(), lambda piece: piece.name):
            variable = f"agent_{run.topology.graph.index[name] + 1}"
            writer.write_top(_struct(pieces, metrics), variable.encode(), is_global=False)


def _check_size(run: Run) -> None:
    topology = run.topology
    degrees = np.diff(topology.graph.first_arc).tolist()
    for name, degree, rounds in zip(run.names, degrees, run.last_rounds.tolist(), strict=True):
        row_bytes = 8 * (topology.size + 3) * (degree + 1)
        if row_bytes * (rounds // topology.run.record_every) > _MOST_BYTES:
            raise InputError(
                f"{run.folder}: agent {name} recorded more than the 2 GB that a MATLAB variable "
                "holds; export to parquet, which MATLAB reads with parquetread"
            )


def _cells(texts: Sequence[str]) -> Array:
    return np.array(texts, object).reshape(-1, 1)


def _columns(rows: list[dict[str, Any]], names: Sequence[str]) -> dict[str, Array]:
    texts = ("from", "to", "kind", "agent", "neighbor", "detail")
    return {
        name: _cells([row[name] or "" for row in rows])
        if name in texts
        else np.array([row[name] for row in rows], float)
        for name in names
    }


def _struct(pieces: Iterable[Trace], metrics: list[str]) -> dict[str, Any]:
    """Whole numbers are doubles too, since MATLAB rounds whatever is computed from an integer."""
    scratch, rest, nothing = Scratch(), [], np.zeros(0)
    state, received = _Vectors(scratch), _Vectors(scratch)
    for piece in pieces:
        state.add(piece.state)
        received.add(piece.received)
        rest.append(replace(piece, state=nothing, received=nothing))
    trace = join(rest)
    curves = np.full((len(trace.round), len(metrics)), np.nan)
    for name, curve in trace.metrics.items():
        curves[:, metrics.index(name)] = curve
    return {
        "name": trace.name,
        "senders": _cells(trace.senders),
        "round": trace.round.astype(float),
        "time": trace.time,
        "present": trace.present,
        "state": state,
        "weights": trace.weights,
        "received": received,
        "age": trace.age.astype(float),
        "usable": trace.usable,
        "metrics": curves,
    }
