"""From the entries of a square matrix, whatever file held it, to edges with weights."""

from collections.abc import Sequence

import numpy as np

from marcnet.errors import InputError
from marcnet.topology.graph import Floats, Indices
from marcnet.topology.readers.listing import Listing
from marcnet.topology.schema import GraphTable

_ROUNDING = 1e-3  # of a Laplacian's diagonal entry: MATLAB prints four decimals


def matrix_edges(
    names: Sequence[str],
    rows: Indices,
    columns: Indices,
    values: Floats,
    keys: GraphTable,
    notes: list[str],
) -> Listing:
    """`values` are the entries that are not 0, of an adjacency matrix or a Laplacian."""

    def entry(wrong: np.ndarray) -> str:
        i = wrong.argmax()
        return f"entry in row {names[rows[i]]!r}, column {names[columns[i]]!r}"

    if not np.isfinite(values).all():
        raise InputError(f"the {entry(~np.isfinite(values))} is not finite; write 0 for no link")
    format = "an adjacency matrix" if (values == 1).all() else "a weighted adjacency matrix"
    if (values < 0).any():
        if not _is_laplacian(len(names), rows, columns, values):
            raise InputError(
                f"the {entry(values < 0)} is negative, but this is no Laplacian D − A, whose rows "
                "or columns sum to 0; give that, or the adjacency matrix A"
            )
        format, links = "a Laplacian", values < 0
        rows, columns, values = rows[links], columns[links], -values[links]
    codes, mirrored = rows * len(names) + columns, columns * len(names) + rows
    order = np.argsort(codes)
    mirror = order[np.searchsorted(codes[order], mirrored).clip(max=len(codes) - 1)]
    one_way = codes[mirror] != mirrored
    if one_way.any() and keys.rows is None and keys.directed is not False:
        row, column = names[rows[one_way.argmax()]], names[columns[one_way.argmax()]]
        raise InputError(
            "the matrix is not symmetric, so state its orientation in [graph]: its "
            f'{entry(one_way)} means that {column!r} hears {row!r} with rows = "senders", '
            f'and that {row!r} hears {column!r} with rows = "receivers"'
        )
    undirected = keys.directed is False or not (keys.rows or keys.directed)
    notes = notes + [f"rows are {keys.rows}"] * bool(keys.rows)
    unequal = ~one_way & ~np.isclose(values[mirror], values, rtol=1e-12, atol=0)
    if unequal.any() and (undirected or not keys.rows):
        values = np.where(unequal, np.nan, values)
        notes.append("weights that differ by direction need rows, and a directed graph")
    kept = one_way | (rows <= columns) | (not undirected)
    ends = (columns[kept], rows[kept]) if keys.rows == "receivers" else (rows[kept], columns[kept])
    return Listing(format, names, *ends, undirected, {"weight": values[kept]}, notes)


def _is_laplacian(size: int, rows: Indices, columns: Indices, values: Floats) -> bool:
    on_diagonal = rows == columns
    slack = _ROUNDING * np.bincount(rows, values * on_diagonal, size)
    balanced = any(
        (abs(np.bincount(side, values, size)) <= slack).all() for side in (rows, columns)
    )
    return balanced and bool(((values > 0) == on_diagonal).all())
