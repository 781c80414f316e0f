"""Graphs from the files that people already have.

Every reader takes what the file or the `[graph]` table declares. Where that leaves two readings,
it refuses, with the line and the key that settles it.
"""

import re
from codecs import BOM_UTF8
from pathlib import Path

from marcnet.errors import InputError, reading
from marcnet.tables.rows import Table, check_file
from marcnet.topology.graph import Graph
from marcnet.topology.readers import arrays, markup
from marcnet.topology.readers.declarations import is_konect, refuse_other_formats
from marcnet.topology.readers.edges import read_edges
from marcnet.topology.readers.listing import MAX_BYTES, Listing, build_graph
from marcnet.topology.readers.matrix import is_matrix, read_matrix
from marcnet.topology.readers.positions import read_positions
from marcnet.topology.schema import GraphTable

__all__ = ["read_graph"]

_TABLE_READERS = {"edges": read_edges, "matrix": read_matrix, "positions": read_positions}
# For each other format: its reader, its suffixes, and what marks the opening of its files.
_FORMATS = {
    "mat": (arrays.read_mat, ".mat", rb"\AMATLAB \d\.\d MAT-file"),
    "numpy": (arrays.read_numpy, ".npy .npz", rb"\A\x93NUMPY"),
    "matrix-market": (arrays.read_matrix_market, ".mtx", rb"(?i)\A%+MatrixMarket\s"),
    "graphml": (markup.read_graphml, ".graphml", rb"<graphml[\s>]"),
    "gexf": (markup.read_gexf, ".gexf", rb"<gexf[\s>]"),
    "gml": (markup.read_gml, ".gml", rb"(?m)^\s*graph\s*\["),
    "pajek": (markup.read_pajek, ".net .paj", rb"(?im)^\s*\*vertices\s"),
    "node-link": (markup.read_node_link, ".json", rb'\A\s*\{\s*"\w+"\s*:'),
}
_NOT_READ = dict.fromkeys((".gz", ".bz2", ".xz", ".zip"), "unpack it")
_NOT_READ |= dict.fromkeys((".ods", ".xls", ".xlsx"), "save it as CSV")
_NOT_READ |= dict.fromkeys(
    (".adjlist", ".dot", ".gv", ".pickle", ".pkl", ".gpickle"), "save it as an edge list or GraphML"
)
_FORMATS_OF_KEY = {
    "radius": ("positions",),
    "rows": ("matrix", "mat", "numpy", "matrix-market"),
    "variable": ("mat", "numpy"),
    "columns": ("edges", "positions"),
    "header": tuple(_TABLE_READERS),
}


def read_graph(path: Path, keys: GraphTable = GraphTable()) -> Graph:  # noqa: B008 (it is frozen)
    """Read a graph file as the `[graph]` table's keys say."""
    with reading(path):
        check_file(path, MAX_BYTES)
        return build_graph(_read(path, keys), keys, path.name)


def _read(path: Path, keys: GraphTable) -> Listing:
    format = keys.format or _declared_format(path)
    if format in _FORMATS:
        _check_keys(format, keys)
        return _FORMATS[format][0](path, keys)
    table = Table(path.read_text(encoding="utf-8-sig"))
    if format is None and (keys.radius or keys.rows or keys.columns or is_konect(table)):
        format = "positions" if keys.radius else "matrix" if keys.rows else "edges"
    if format in (None, "edges") and keys.columns is None and keys.header is None:
        refuse_other_formats(table)
    format = format or ("matrix" if is_matrix(table, keys) else "edges")
    _check_keys(format, keys)
    return _TABLE_READERS[format](table, keys)


def _declared_format(path: Path) -> str | None:
    """The format that the file's suffix or its opening declares."""
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"{suffix} files are not read; {_NOT_READ[suffix]}")
    with path.open("rb") as file:
        opening = file.read(4096).removeprefix(BOM_UTF8)
    by_suffix = [name for name, (_, ends, _) in _FORMATS.items() if suffix in ends.split()]
    by_mark = [name for name, (_, _, mark) in _FORMATS.items() if re.search(mark, opening)]
    return next(iter(by_suffix + by_mark), "edges" if suffix in (".edges", ".edgelist") else None)


def _check_keys(format: str, keys: GraphTable) -> None:
    for key, formats in _FORMATS_OF_KEY.items():
        if getattr(keys, key) is not None and format not in formats:
            raise InputError(
                f'{key} goes with format = "{formats[0]}", and this is "{format}"; remove {key}'
            )
