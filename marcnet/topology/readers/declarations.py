"""What the opening of an edge list says of its format and its direction."""

import re

from marcnet.tables.rows import HEAD_ROWS, Row, Table
from marcnet.topology.schema import GraphTable

_KONECT = re.compile(r"(sym|asym|bip) [a-z_]*(weighted|signed|positive|dynamic)\b")
_SNAP = re.compile(r"(un)?directed( graph| network|$)")
_DIMACS = re.compile(r"p (edges?|col|sp|max|min|tw) \d+ \d+|[ea] \d+ \d+( \d+)?")


def is_konect(table: Table) -> bool:
    return any(_KONECT.match(" ".join(row.cells)) for row in table.remarks())


def declared_kind(remarks: list[Row], keys: GraphTable) -> str | None:
    """KONECT's word for what the remarks declare: "sym", "asym" or "bip"."""
    for row in remarks:
        text = " ".join(row.cells).lower()
        if konect := _KONECT.match(text):
            return konect[1]
        if snap := _SNAP.match(text):
            return "sym" if snap[1] else "asym"
        if (
            re.search(r"undirected|bidirectional|directed\W+(false|no)\b", text)
            and keys.directed is None
        ):
            raise row.error(
                "this may say that the edges work both ways; "
                "set directed = false in [graph] if they do, and directed = true if not"
            )
    return None


def refuse_other_formats(table: Table) -> None:
    """DIMACS and METIS files would pass for edge lists, and so would a line of counts."""
    head = table.head()
    fits = [row for row in head + table.remarks() if _DIMACS.fullmatch(" ".join(row.cells))]
    if fits == head or any(row.cells[0] == "p" for row in fits):
        raise fits[0].error(
            "DIMACS files are not read as they are; put # before the c and p lines, and set "
            "columns = { sender = 2, receiver = 3 }, with directed = false for e lines; "
            "or set header = false if these lines are edges as they stand"
        )
    if not (counts := re.fullmatch(r"(\d{1,9}) (\d{1,9})( [01]+)?", " ".join(head[0].cells))):
        return
    nodes, edges = int(counts[1]), int(counts[2])
    if nodes > 2 and any(0 < table.lines - count < HEAD_ROWS for count in (nodes, edges)):
        rows = [row.cells for row in table][1:]
        if len(rows) == nodes and sum(map(len, rows)) == 2 * edges:
            raise head[0].error(
                "METIS files, which list each node's neighbors, are not read; write one edge a "
                "line and no counts, or set header = false if this line is an edge"
            )
        if (
            len(rows) == edges > 1
            and len({end for cells in rows for end in cells[:2]}) == nodes
            and not counts[3]
        ):
            raise head[0].error(
                "this may count the nodes and edges; put # before it, "
                "or set header = false if it is an edge"
            )
