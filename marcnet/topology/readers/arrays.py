"""Matrices that MATLAB, NumPy and SciPy save. Sizes are checked first, and nothing is unpickled."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marcnet.errors import InputError, parsing, require, suggest
from marcnet.topology.graph import check_size
from marcnet.topology.readers.adjacency import matrix_edges
from marcnet.topology.readers.listing import MAX_BYTES, Listing
from marcnet.topology.schema import GraphTable

_SAVE_AGAIN = (
    "save its matrix with save('graph.mat', 'A', '-v7'), after A = adjacency(G) for a graph"
)
_COMPRESSED = 15  # the tag of a compressed variable in a MAT file


def read_mat(path: Path, keys: GraphTable) -> Listing:
    require("a MATLAB file", "export", "scipy")
    from scipy.io import loadmat, whosmat

    try:
        with parsing("MAT"):
            shapes = {name: shape for name, shape, _ in whosmat(path)}
    except InputError:
        raise InputError(
            f"it is not a MAT file of version 4 to 7 with a matrix; {_SAVE_AGAIN}"
        ) from None
    name = _choose(shapes, keys)
    check_size(min(shapes[name]))
    with parsing("MAT"):
        _check_unpacked(_largest_variable(path))
        matrix = loadmat(path, variable_names=[name])[name]
    return _edges(matrix, keys, f"MATLAB variable {name!r}", len(shapes) - 1)


def _largest_variable(path: Path) -> int:
    """Its unpacked bytes. SciPy tells shapes, but a sparse matrix's says little of its size."""
    largest = 0
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(128)[126:])
        while order and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end = file.tell() + size
            if kind == _COMPRESSED:
                tag = zlib.decompressobj().decompress(file.read(min(size, 1024)), 8)
                largest = max(largest, struct.unpack(f"{order}II", tag)[1])
            file.seek(end)
    return largest


def read_numpy(path: Path, keys: GraphTable) -> Listing:
    with parsing("NumPy data without Python objects"):
        if not zipfile.is_zipfile(path):
            return _edges(np.lib.format.open_memmap(path, "r"), keys, "NumPy array")
        with zipfile.ZipFile(path) as archive:
            _check_unpacked(sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            if {"format", "shape", "data"} <= set(arrays):
                require("a sparse matrix", "export", "scipy")
                from scipy.sparse import load_npz

                return _edges(load_npz(path), keys, "SciPy sparse matrix")
            name = keys.variable if keys.variable in arrays else None
            name = name or _choose({name: arrays[name].shape for name in arrays}, keys)
            return _edges(arrays[name], keys, f"NumPy array {name!r}", len(arrays) - 1)


def read_matrix_market(path: Path, keys: GraphTable) -> Listing:
    require("a Matrix Market file", "export", "scipy")
    from scipy.io import mminfo, mmread

    text = path.read_text(encoding="utf-8-sig")
    with parsing("Matrix Market"):
        size, width, entries, layout, field, _ = mminfo(io.StringIO(text[:1_000_000]))
        check_size(max(size, width), entries if layout == "coordinate" else 0)
        _check_unpacked(8 * entries)
        # SciPy reads a number up to the first character that does not fit, so 0,5 would be 0.
        stray = "0-9" if field in ("integer", "pattern") else "0-9.eE"
        if found := re.search(rf"(?m)^(?!\s*%)[-+{stray} \t]*+\S.*", text):
            raise InputError(f"{found[0][:80]!r} is not a line of plain {field} entries; mend it")
        return _edges(mmread(io.StringIO(text)), keys, "Matrix Market")


def _check_unpacked(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it unpacks to {size:,} bytes, more than the limit of {MAX_BYTES:,}")


def _choose(shapes: Mapping[str, tuple[int, ...]], keys: GraphTable) -> str:
    """The variable that the keys name, or else the file's only square matrix."""
    if keys.variable is not None:
        if keys.variable not in shapes:
            raise InputError(
                f"it has no variable {keys.variable!r}; {suggest(keys.variable, shapes)}"
            )
        return keys.variable
    square = [
        name for name, shape in shapes.items() if len(shape) == 2 and shape[0] == shape[1] > 1
    ]
    if len(square) > 1:
        raise InputError(
            f"it holds the matrices {', '.join(map(repr, square))}; "
            f'say which is the graph, as in variable = "{square[0]}"'
        )
    if not square and len(shapes) != 1:
        raise InputError("it holds no square matrix; save an adjacency matrix or a Laplacian")
    return next(iter(square or shapes))


def _edges(matrix: Any, keys: GraphTable, source: str, others: int = 0) -> Listing:
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{source} does not hold real numbers; save the adjacency matrix alone")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{source} has the shape {matrix.shape}, so it is no square matrix; "
            "save a list of edges or of positions as CSV"
        )
    size = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        check_size(size, int(np.count_nonzero(matrix)))
        rows, columns = np.nonzero(matrix)
        values = matrix[rows, columns]
    else:
        check_size(size, matrix.nnz)
        with parsing(source):
            if hasattr(matrix, "check_format"):  # SciPy would follow a stray index
                matrix.check_format()
            entries = matrix.tocoo()
        entries.eliminate_zeros()  # a stored 0 is no link
        rows, columns, values = (
            entries.row.astype(np.intp),
            entries.col.astype(np.intp),
            entries.data,
        )
    names = [str(i) for i in range(size)]
    notes = [f"{source}, nodes 0 to {size - 1:,}"]
    notes += [f"left out {others} other variable{'s' * (others > 1)}"] if others else []
    return matrix_edges(names, rows, columns, np.asarray(values, float), keys, notes)
