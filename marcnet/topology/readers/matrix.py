"""Matrices in text, bare or with the nodes' names along the top, the side or both."""

from itertools import dropwhile
from typing import NamedTuple, NoReturn

import numpy as np

from marcnet.errors import InputError
from marcnet.tables.cells import Numbers, is_number, number, stem
from marcnet.tables.layout import Layout
from marcnet.tables.rows import HEAD_ROWS, Row, Table
from marcnet.topology.graph import check_size
from marcnet.topology.readers.adjacency import matrix_edges
from marcnet.topology.readers.edges import ROLES
from marcnet.topology.readers.listing import Listing, cell_names, check_distinct
from marcnet.topology.schema import GraphTable

_TRUTH = {"true": "1", "false": "0"}


class _Square(NamedTuple):
    """A square of entries, and what surrounds it."""

    body: list[Row]
    top: Row | None
    side: list[str]
    titles: list[Row]


def is_matrix(table: Table, keys: GraphTable) -> bool:
    """Whether a table that could be an edge list is a matrix. Raises where it could be either."""
    square = _find_square(table, keys.header)
    if square and square.top and set(square.top.cells) == set(square.side):
        return True
    if {"sender", "receiver"} <= set(Layout(table, ROLES, None, keys.header).places):
        return False
    if square is None:  # a damaged matrix must not pass for edges with many weights
        rows = [row.cells for row in table.head()[-3:] if all(map(_is_entry, row.cells[1:]))]
        binary = {cell for cells in rows for cell in cells} == {"0", "1"}
        firsts = {row.cells[0] for row in table.head()[-3:]}
        labelled = table.width > 3 and any(firsts < set(row.cells) for row in table.head()[:-3])
        return labelled or max(map(len, rows), default=0) > (2 if binary else 3)
    body, side = square.body[:HEAD_ROWS], square.side
    values = np.array([[number(_TRUTH.get(c.lower(), c)) for c in row.cells] for row in body])
    if values.tolist() == [[0, 1], [1, 0]] and not side:  # the same graph either way
        return False
    pairs = [(*side[i : i + 1], *row.cells[:2])[:2] for i, row in enumerate(square.body)]
    ends = values[:, : 1 if side else 2]
    like_edges = (
        not (side and len(values) > 2)
        and len(set(pairs)) == len(pairs)
        and all(len(set(pair)) == 2 for pair in pairs)
        and (ends == abs(ends.round())).all()
    )
    like_matrix = len(values) > 3 or not values.diagonal().any() or abs(values).max() <= 1
    if like_edges == (like_matrix or ends.min() < 0):  # a negative entry: a Laplacian
        raise InputError(
            'this may be a matrix or an edge list; set format = "matrix" or "edges" in [graph]'
        )
    return not like_edges


def read_matrix(table: Table, keys: GraphTable) -> Listing:
    body, top, side, titles = _find_square(table, keys.header) or _refuse_shape(table)
    if top and not (table.separator or side or keys.header) and len(set(map(stem, top.cells))) > 1:
        raise top.error("set header = true if these are the nodes' names, or put # before a title")
    numbers = Numbers(table.separator)
    matrix = np.array([_entries(row, numbers) for row in body])
    numbers.check_marks(table)
    labels = side or (top.cells if top else list(map(str, range(len(body)))))
    check_distinct(names := cell_names(labels, table))
    if top and side:
        column = {name: i for i, name in enumerate(cell_names(top.cells, table))}
        if stray := [name for name in names if name not in column]:
            raise top.error(f"row {stray[0]!r} has no column of that name; label both alike")
        matrix = matrix[:, [column[name] for name in names]]
    check_size(len(names), int(np.count_nonzero(matrix)))
    rows, columns = np.nonzero(matrix)
    where = "column 1" if side else top and f"line {top.line}"
    notes = [f"names from {where}" if where else f"nodes 0 to {len(names) - 1:,}"]
    notes += [f"left out the title on line {row.line}" for row in titles]
    return matrix_edges(names, rows, columns, matrix[rows, columns], keys, notes)


def _find_square(table: Table, header: bool | None) -> _Square | None:
    """The square of numbers that ends the table, if only labels and titles surround it."""
    check_size((width := table.width) - 1)
    rows = table.head(width + HEAD_ROWS)
    for labelled in (False, True) if len(rows) < width + HEAD_ROWS else ():
        size = width - labelled
        above, last = rows[:-size], rows[-size:]
        body = [Row(row.line, row.cells[labelled:]) for row in last]
        if len(body) != size or not all(
            len(row.cells) == size and all(map(_is_entry, set(row.cells))) for row in body
        ):
            continue
        side = [row.cells[0] for row in last] if labelled else []
        declared = header or (size > 3 and [str(size)] in [row.cells for row in above])
        top = None
        if above and header is not False and _is_header(above[-1].cells, size, side, declared):
            top = Row(above[-1].line, above.pop().cells[-size:])
        titles = [
            row for row in above if not all(map(_is_entry, row.cells[labelled:] or row.cells))
        ]
        counted = all(row in titles or row.cells == [str(size)] for row in above)
        named = "" not in side + (top.cells if top else []) and (
            top or not any(map(_is_entry, side))
        )
        if counted and named and (size > 1 or len(rows) == 1):
            return _Square(body, top, side, titles)
    return None


def _is_header(cells: list[str], size: int, side: list[str], declared: bool) -> bool:
    labels = cells[-size:]
    if len(cells) not in (size, size + bool(side)) or len(set(labels)) < size:
        return False
    counts_up = (
        size > 3
        and not side
        and labels in ([str(i + first) for i in range(size)] for first in (0, 1))
    )
    return declared or counts_up or set(labels) == set(side) or not all(map(_is_entry, labels))


def _is_entry(cell: str) -> bool:
    return is_number(cell) or cell.lower() in _TRUTH


def _entries(row: Row, numbers: Numbers) -> list[float]:
    try:
        values = {c: numbers.read(_TRUTH.get(c.lower(), c)) for c in dict.fromkeys(row.cells)}
    except ValueError as error:
        raise row.error(f"the entry {error}") from None
    return [values[cell] for cell in row.cells]


def _refuse_shape(table: Table) -> NoReturn:
    rows = table.head(table.width + HEAD_ROWS)
    rows = list(dropwhile(lambda row: sum(map(_is_entry, row.cells)) < 2, rows)) or rows
    for row in rows:
        if bad := [cell for cell in row.cells[1:] if not _is_entry(cell)]:
            raise row.error(f"{bad[0]!r} is not a number; a matrix has 0 where there is no link")
    raise next((row for row in rows if len(row.cells) != len(rows[0].cells)), rows[0]).error(
        "the table is not square; "
        + "if this line names the nodes, set header = true; " * (len(rows) == table.width + 1)
        + "if each line is an edge, say which columns hold its ends, as in "
        "columns = { sender = 1, receiver = 2 }; if each is a position, set radius"
    )
