"""Edge lists: a sender and a receiver on each line, or one name for a node with no edges."""

import re
from array import array
from collections import Counter

import numpy as np

from marcnet.errors import InputError
from marcnet.tables.cells import Numbers, folded, is_number, is_word, number, stem
from marcnet.tables.layout import Layout, heading
from marcnet.tables.rows import Row, Table
from marcnet.topology.graph import MAX_NODES, Floats, Indices, check_size
from marcnet.topology.readers.declarations import declared_kind
from marcnet.topology.readers.listing import TOTAL, Listing, cell_names
from marcnet.topology.schema import GraphTable

_NOUN = "(?:node|agent|vertex|robot|car|bus)?(?:id|name)?"
ROLES = {
    "sender": (
        "sender|source|from|src",
        f"{_NOUN}(sender|source|src|from|tx|transmitter|speaker|origin)s?{_NOUN}|fbus",
    ),
    "receiver": (
        "receiver|target|to|dst",
        f"{_NOUN}(receiver|target|tgt|dst|dest(ination)?|to|rx|listener)s?{_NOUN}|tbus",
    ),
    "weight": ("weights?",),
}
_NUMBERED_ENDS = re.compile(
    r"u v|i j|start end|(node|agent|vertex|var|endnodes|id|v)(1 \1[2]|a \1b)"
)
_COLUMN_WORD = re.compile(
    "[uvij]|(node|agent|robot|car|vertex|peer|neighbou?r|name|parent|child|head|tail|leader|follower|hears)s?"
)
# What is left of "0 -> 1", "(0, 1)", "0: 1 2" or "0 1" when it is split as a plain list.
_OTHER_NOTATION = re.compile(
    r"<?[-=]+>?|[→←↔]|[(\[{][^)\]}]*|[^(\[{]*[)\]}],?|.*:|[0-9]+[,;]|[0-9]+[\s;]+[0-9]+"
)
_BOTH_WAYS = {  # by a column's title, what it holds for an undirected edge
    "directed": ("false", "no", "0"),
    "undirected": ("true", "yes", "1"),
    **dict.fromkeys(("type", "direction"), ("undirected", "mutual", "both", "bidirectional")),
}
_WEIGHTS = ("weight", "w", "value", "gain", "strength")  # in which 0 may mean no link
_OR_AN_EDGE = "set header = false if it is an edge; put # before a title"


def read_edges(table: Table, keys: GraphTable) -> Listing:
    layout = _find_layout(table, keys)
    kind = declared_kind(sorted(table.remarks() + layout.above), keys)
    others = _OtherColumns(layout, table.separator)
    if not (layout.header or layout.given):
        _check_notation(table, layout.sample[0].cells[:2])
    cells, ends, lone = _gather(layout, others)
    names = cell_names([*cells, *(row.cells[-1] for row in lone)], table)
    _check_notation(table, names)
    _check_for_notes(table, layout, cells, ends, lone)
    _check_spellings(table, names, [str(name) for name in keys.nodes])
    if layout.header is None and keys.header is None:
        _check_for_a_header(table, cells, ends)
    format, attributes = "an edge list", others.attributes()
    for row in [row for row in layout.above if " ".join(row.cells).isdecimal()]:
        names += _counted_nodes(row, set(names), listed=bool(lone))
        layout.above.remove(row)
        format += f" whose nodes are counted on line {row.line}"
    if kind == "bip":  # each side has its own numbering
        used, ends = np.unique(ends * 2 + np.arange(len(ends)) % 2, return_inverse=True)
        names = ["LR"[code % 2] + names[code // 2] for code in used.tolist()]
        format = "a bipartite edge list whose sides are named L… and R…"
    undirected = kind in ("sym", "bip") or others.undirected or False
    return Listing(
        format, names, ends[::2], ends[1::2], undirected, attributes, layout.notes() + others.notes
    )


def _find_layout(table: Table, keys: GraphTable) -> Layout:
    header, (first, *rest) = keys.header, filter(table.spans, table.head())
    if header is None and _NUMBERED_ENDS.fullmatch(" ".join(map(heading, first.cells[:2]))):
        # Titles such as node1 and node2, unless they are an edge of the series that follows.
        series = {stem(cell) for row in rest for cell in row.cells[:2] if is_word(cell)}
        if rest and (stem(first.cells[0]) not in series or any(map(is_word, first.cells[2:]))):
            header = True
    layout = Layout(table, ROLES, keys.columns, header)
    if missing := {"sender", "receiver"} - set(layout.places):
        titles = list(map(heading, layout.titles))
        if {"x", "y"} <= set(titles):
            raise layout.error("these look like positions; set radius in [graph]")
        if (layout.header and not header) or len(missing) == 1:
            ends = [i for i, title in enumerate(titles) if title not in ("", "id", "row")]
            sender, receiver = ends[:2] if len(ends) > 1 else (0, 1)
            advice = layout.as_key({"sender": [sender], "receiver": [receiver]})
            raise layout.error(
                f"if this is a header, say which column sends, as in {advice}; {_OR_AN_EDGE}"
            )
        layout.places = {"sender": [0], "receiver": [1]} | layout.places
    if not layout.given and len(layout.titles) < 3 <= layout.width:
        layout.places["weight"] = [2]
    if layout.given and (last := max(layout.places.values())[0] + 1) > layout.width:
        raise layout.error(f"columns: there is no column {last}, since it has {layout.width}")
    return layout


class _OtherColumns:
    """The columns beside the ends: numbers become attributes, and a type may give a direction."""

    def __init__(self, layout: Layout, separator: str | None) -> None:
        self._layout, self.undirected = layout, array("b")
        self.notes: list[str] = []
        self._titles = dict.fromkeys(layout.places.get("weight", ()), "weight")
        self._titles |= {
            i: title for i, title in enumerate(layout.titles) if title and i in layout.free
        }
        layout.places.pop("weight", None)  # until it proves to hold numbers
        self._numbers = {i: (Numbers(separator), array("d")) for i in self._titles}
        titled = {heading(title): i for i, title in self._titles.items()}
        self._weights = [titled[title] for title in _WEIGHTS if title in titled][:1]
        self._types = [(titled[t], words) for t, words in _BOTH_WAYS.items() if t in titled][:1]

    def add(self, row: Row, cells: list[str]) -> None:
        for i, (numbers, values) in self._numbers.items():
            try:
                values.append(numbers.read(cells[i]))
            except ValueError as error:
                if i in self._weights:
                    self.notes.append(f"no weights, since on line {row.line} {error}")
                self._numbers = {other: kept for other, kept in self._numbers.items() if other != i}
                if not (self._layout.header or self._layout.given or is_number(cells[i])):
                    raise row.error(
                        "there is more here than a sender, a receiver and a weight; quote names "
                        "that hold spaces, or set columns = { sender = 1, receiver = 2 }"
                    ) from None
        for i in self._weights:
            if not cells[i].strip("+-0.,eE") and is_number(cells[i]) and not number(cells[i]):
                raise row.error(
                    "a weight of 0 may mean a link or none; remove the line, or if these are no "
                    "weights, title them otherwise, as in a header 'sender, receiver, cost'"
                )
        for i, both_ways in self._types:
            self.undirected.append(cells[i].lower() in both_ways)

    def attributes(self) -> dict[str, Floats]:
        """The columns of nothing but numbers and gaps. They join the layout's places."""
        columns = {i: np.asarray(v) for i, (read, v) in self._numbers.items() if not read.doubtful}
        kept = [i for i, values in columns.items() if not np.isnan(values).all()]
        self._layout.places["direction"] = [i for i, _ in self._types if any(self.undirected)]
        for i in kept:
            self._layout.places.setdefault(
                "weight" if self._titles[i] == "weight" else "attributes", []
            ).append(i)
        return {self._titles[i]: columns[i] for i in kept}


def _gather(layout: Layout, others: _OtherColumns) -> tuple[list[str], Indices, list[Row]]:
    """The names, each edge's two ends among them, and the rows that name one node."""
    (sender,), (receiver,) = layout.places["sender"], layout.places["receiver"]
    width = max(layout.width, 2)
    places, ends, lone = dict[str, int](), array("q"), []
    for row in layout:
        cells = row.cells
        if len(cells) < width:
            if len(cells) == 1 or len(cells) == sender + 1 <= receiver:
                lone.append(row)
                check_size(len(lone))
                continue
            if not (layout.header or layout.given):
                raise row.error(
                    f"write one edge a line, each with {width} cells as the others have"
                )
            cells = cells + [""] * width
        if not (cells[sender] and cells[receiver]):
            raise row.error("an edge needs both a sender and a receiver")
        if width > 2:
            others.add(row, cells)
        ends.append(places.setdefault(cells[sender], len(places)))
        ends.append(places.setdefault(cells[receiver], len(places)))
        if len(places) > MAX_NODES:
            raise InputError(f"it has more nodes than the limit of {MAX_NODES:,}")
    if not ends:
        raise InputError("it holds no edges; each line needs a sender and a receiver")
    return list(places), np.asarray(ends, np.intp), lone


def _counted_nodes(row: Row, names: set[str], listed: bool) -> list[str]:
    """The nodes that a lone number above the edges adds."""
    count = int(row.cells[0][:18])
    if count == len(names):
        return []
    if listed or count == 0:  # it opens a list of nodes
        return row.cells
    check_size(count)
    fitting = [
        nodes for first in (0, 1) if names <= set(nodes := [str(first + i) for i in range(count)])
    ]
    if len(fitting) != 1:
        raise row.error(
            f"this may be a node or a count of nodes, and the edges name {len(names):,}; "
            "remove it, and list nodes that have no edges one to a line below the edges"
        )
    return fitting[0]


def _check_for_notes(
    table: Table, layout: Layout, names: list[str], ends: Indices, lone: list[Row]
) -> None:
    """Refuse a note that would pass for a node, and a node that would pass for a title."""
    words = {name for name in names if not is_number(name)}
    for row in lone:
        if row.cells[-1] not in words and words & set(re.split(r"[\s,;]+", row.cells[-1])):
            raise row.error("it is not separated like the other lines; use one separator")
        if not words and not is_number(row.cells[-1]):
            raise row.error("it is not an edge, nor numbered like the nodes; put # before a note")
    for row in layout.above:
        if words and not layout.header and len(row.cells) == 1 and is_word(row.cells[0]):
            raise row.error("set header = false if this is a node, or put # before it if a title")
    if TOTAL.fullmatch(last := names[ends[-2]]) and np.count_nonzero(ends == ends[-2]) == 1:
        raise table.row_with(last).error("this looks like a total, not an edge; put # before it")


def _check_notation(table: Table, cells: list[str]) -> None:
    for cell in cells:
        if not cell.isalnum() and _OTHER_NOTATION.fullmatch(cell):
            raise table.row_with(cell).error(
                f"{cell!r} is not a node's name; write each edge as a sender and a receiver, "
                "with the same separator on every line and no arrows or brackets"
            )


def _check_spellings(table: Table, names: list[str], declared: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in declared + names:
        other = seen.setdefault(folded(name), name)
        if other != name and name not in declared:
            raise table.row_with(name).error(
                f"{other!r} and {name!r} may be one node or two; spell them alike, "
                f'or set nodes = ["{other}", "{name}"] in [graph]'
            )


def _check_for_a_header(table: Table, names: list[str], ends: Indices) -> None:
    """Refuse a line, wherever it is, whose two names are on no other and look like no others."""
    pairs = ends.reshape(-1, 2)
    apart = pairs[(np.bincount(ends)[pairs] == 1).all(axis=1)].tolist() if len(pairs) > 1 else []
    styles = Counter(map(_style, names if apart else ()))
    for pair in ([names[end] for end in each] for each in apart):
        unlike = not (styles - Counter(map(_style, pair))).keys() & map(_style, pair)
        if all(map(is_word, pair)) and (
            unlike or all(map(_COLUMN_WORD.fullmatch, map(heading, pair)))
        ):
            raise table.row_with(pair[0]).error(
                f"set header = true if this is a header with the sender first; {_OR_AN_EDGE}"
            )


def _style(name: str) -> tuple[bool, ...]:
    return name[0].isupper(), name[-1].isdigit(), len(name) == 1
