"""Node positions: two nodes hear each other when they are within the radio's range."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from marcnet.errors import InputError
from marcnet.tables.cells import Numbers, is_number, number
from marcnet.tables.layout import Layout, heading
from marcnet.tables.rows import Table
from marcnet.topology.graph import Floats, Indices, check_size
from marcnet.topology.readers.listing import TOTAL, Listing, cell_names, check_distinct
from marcnet.topology.schema import GraphTable

_PLACE = "(pos|position|coord|coordinate|loc|location)?"
_NODE = "(node|agent|robot|car|mote|sensor)"
_ROLES = {
    "name": (f"{_NODE}?(name|label)", f"{_NODE}(id)?|id", "row|"),
    **{axis: (axis, f"{_PLACE}{axis}{_PLACE}([cmk]?m)?") for axis in "xyz"},
}
_PAIRS_AT_ONCE = 1_000_000


def read_positions(table: Table, keys: GraphTable) -> Listing:
    if (radius := keys.radius) is None:
        raise InputError("positions need a radio range: set radius in [graph]")
    layout = _find_layout(table, keys)
    axes = [layout.places[axis][0] for axis in "xyz" if axis in layout.places]
    numbers, points, names = Numbers(table.separator), [], list[str]()
    for row in layout:
        cells = row.cells + [""] * (1 + max(layout.places.values())[0])
        try:
            points.append([numbers.read(cells[axis], gaps=False) for axis in axes])
        except ValueError as error:
            raise row.error(f"the coordinate {error}") from None
        names.append(
            cells[layout.places["name"][0]] if "name" in layout.places else str(len(names))
        )
        check_size(len(names))
    numbers.check_marks(table)
    if TOTAL.fullmatch(names[-1]):
        raise row.error("this looks like a total, not a position; put # before it")
    if not np.abs(points).max() < 1e15 * radius:
        raise InputError(f"a coordinate is too large beside radius = {radius}; check their units")
    check_distinct(names := cell_names(names, table))
    format, ends = f"positions linked within {radius:g}", within_range(np.array(points), radius)
    return Listing(format, names, *ends, True, {}, layout.notes())


def _find_layout(table: Table, keys: GraphTable) -> Layout:
    layout = Layout(table, _ROLES, keys.columns, keys.header)
    if {"x", "y"} <= set(layout.places):
        if not layout.given and "name" not in layout.places and 0 in layout.free:
            raise layout.error(
                "the first column's meaning is unclear; title it 'name' or remove it"
            )
        return layout
    if {"lat", "latitude"} & set(map(heading, layout.titles)):
        raise layout.error(
            "degrees are not distances; convert them to x and y in the radius's unit"
        )
    firsts, width = [row.cells[0] for row in layout.sample], layout.width
    whole = all(not is_number(cell) or number(cell).is_integer() for cell in firsts)
    named = width > 2 and (not is_number(firsts[0]) or (whole and len(set(firsts)) == len(firsts)))
    layout.places |= {
        role: [i] for i, role in enumerate(list(_ROLES)[not named :][: max(width, 2)])
    }
    if layout.header or layout.given or width > 3 + named or (named and is_number(firsts[0])):
        advice = layout.as_key(layout.places)
        raise layout.error(f"which columns are coordinates is unclear; say so, as in {advice}")
    return layout


def within_range(points: Floats, radius: float) -> tuple[Indices, Indices]:
    """Each pair at most `radius` apart, once, in time linear in the nodes and pairs."""
    reach = radius * (1 + 1e-9)  # 0.4 − 0.1 is a hair over 0.3
    found, arcs = [], 0
    for first, second in _in_adjacent_cells(points / reach):
        near = (((points[first] - points[second]) / reach) ** 2).sum(axis=1) <= 1
        found.append(np.stack([first[near], second[near]]))
        arcs += 2 * int(near.sum())
        check_size(len(points), arcs)
    first, second = np.concatenate(found, axis=1)
    return first, second


def _in_adjacent_cells(points: Floats) -> Iterator[tuple[Indices, Indices]]:
    """Batches of the pairs whose unit cells are the same or touch."""
    keys = np.zeros(len(points), dtype=np.int64)
    steps = [0]  # from a cell's key to those around it
    for coordinate in np.floor(points.T):
        # Closing up empty stretches keeps the key of a cell within 64 bits.
        used, rank = np.unique(coordinate, return_inverse=True)
        cell = np.minimum(np.diff(used, prepend=used[0] - 1), 2).cumsum().astype(np.int64)
        span = int(cell[-1]) + 2
        keys = keys * span + cell[rank]
        steps = [step * span + move for step, move in product(steps, (-1, 0, 1))]
    order = np.argsort(keys)
    keys = keys[order]
    nodes = np.arange(len(keys))
    for step in (step for step in steps if step >= 0):
        starts = np.searchsorted(keys, keys + step) if step else nodes + 1
        counts = np.searchsorted(keys, keys + step, side="right") - starts
        cuts = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
        for batch in np.split(nodes, cuts):
            sizes = counts[batch]
            offsets = (starts[batch] - sizes.cumsum() + sizes).repeat(sizes)
            yield order[batch.repeat(sizes)], order[offsets + np.arange(len(offsets))]
