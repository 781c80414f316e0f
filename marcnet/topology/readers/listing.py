"""What every reader returns, and the one way from there to a graph."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marcnet.errors import InputError
from marcnet.tables.cells import is_number, name_in
from marcnet.tables.rows import SPREADSHEET_ERROR, Table
from marcnet.topology.graph import Floats, Graph, natural_order
from marcnet.topology.schema import GraphTable

MAX_BYTES = 300_000_000  # of a file, and of what a compressed one unpacks to

TOTAL = re.compile("(grand )?totals?|sum|count|average|mean", re.IGNORECASE)
_NO_NUMBER = frozenset({"NaN", "nan", "Inf", "inf", "NA", "N/A", "n/a", "None", "null"})


class Listing(NamedTuple):
    """A graph as its file lists it: edges between places in `names`, in any order."""

    format: str
    names: Sequence[str]
    senders: ArrayLike
    receivers: ArrayLike
    undirected: ArrayLike  # whether the file says so: of all edges, or of each
    attributes: dict[str, Floats]
    notes: Sequence[str] = ()  # what else the user should hear of how it was read


def build_graph(listing: Listing, keys: GraphTable, file: str) -> Graph:
    names = sorted(dict.fromkeys([*listing.names, *map(str, keys.nodes)]), key=natural_order)
    index = {name: i for i, name in enumerate(names)}
    if not names or "" in index:
        raise InputError("a node has an empty name" if names else "it holds no nodes")
    place = np.array([index[name] for name in listing.names], np.intp)
    senders = place[np.asarray(listing.senders, np.intp)]
    receivers = place[np.asarray(listing.receivers, np.intp)]
    both_ways = np.broadcast_to(np.asarray(listing.undirected, bool), senders.shape)
    declared = bool(both_ways.any() and both_ways.all())
    if declared and keys.directed:
        raise InputError("the file says that its edges work both ways; remove directed = true")
    directed, attributes = not declared and keys.directed is not False, listing.attributes
    direction = "directed" if directed else "undirected"
    if directed and both_ways.any():
        back, direction = both_ways & (senders != receivers), "partly directed"
        senders, receivers = np.r_[senders, receivers[back]], np.r_[receivers, senders[back]]
        attributes = {name: np.r_[values, values[back]] for name, values in attributes.items()}
    graph = Graph.from_indices(names, senders, receivers, directed, attributes)
    notes = [f"{listing.format}, {direction}", *listing.notes]
    for name, values in graph.attributes.items():
        if missing := int(np.isnan(values).sum()):
            notes.append(f"{name!r} has no single value on {missing:,} of {len(values):,} arcs")
    return replace(graph, reading=f"Read {file} as {'; '.join(notes)}.")


def cell_names(cells: Sequence[str], table: Table) -> list[str]:
    """The node that each cell of a table names. Refuses a missing or a mangled name."""
    numbered = any(map(str.isdigit, cells))
    for cell in (cell for cell in cells if not cell.isdigit()):
        if re.fullmatch(SPREADSHEET_ERROR, cell) or (numbered and cell in _NO_NUMBER):
            problem = "stands where a node's name belongs; fill it in"
        elif numbered and re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
            problem = "is unclear as a node's name; write it with no thousands separator"
        elif is_number(cell) and re.search("[.,]", name_in(cell)):
            problem = "is a fraction, not a node's name; for positions, set radius in [graph]"
        else:
            continue
        raise table.row_with(cell).error(f"{cell!r} {problem}")
    return [cell if cell.isdigit() else name_in(cell) for cell in cells]


def check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"two nodes are named {Counter(names).most_common(1)[0][0]!r}; rename one")
