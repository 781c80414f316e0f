"""Where a table's data begins, and which column plays which role."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Annotated

from msgspec import Meta

from marcnet.errors import InputError, suggest
from marcnet.tables.cells import is_number, is_word, stem
from marcnet.tables.rows import Row, Table

Column = str | Annotated[int, Meta(ge=1)]  # its title, or its number from 1
Roles = Mapping[str, Sequence[str]]  # for each role, patterns of its headings, the surest first


def heading(cell: str) -> str:
    """A column's title without case, punctuation or a bracketed unit."""
    return re.sub(r"[(\[].*|[\W_]", "", cell.lower())


class Layout:
    """A table's titles, header and columns.

    The header is the row or remark with the most known titles, or else a first row that has words
    above numbers. `columns` and `header` are the user's keys of those names, and outrank both.
    An `eager` layout takes a remark for the header on one known title, and numbers for titles.
    """

    def __init__(
        self,
        table: Table,
        roles: Roles,
        columns: object,
        header: bool | None,
        eager: bool = False,
    ) -> None:
        self._table, self._roles, self._head = table, roles, table.head()
        self.given = {
            role: named if isinstance(named, tuple) else (named,)
            for role in roles
            if (named := getattr(columns, role, None)) is not None
        }
        self.header = self._find_header(header, eager)
        if self.header:
            self.above = [row for row in self._head if row.line < self.header.line]
        else:
            self.above = list(takewhile(self._is_title, self._head[:-1] if header is None else []))
        self._start = (self.header or max(self.above, default=Row(0, []))).line
        self.sample = [row for row in self._head if row.line > self._start]
        self.titles = self.header.cells if self.header else []
        self.width = len(self.titles) if self.header in self._head else table.width
        self._check_header()
        self._place_columns()

    @property
    def free(self) -> list[int]:
        """The columns that have no role."""
        return sorted(set(range(self.width)).difference(*self.places.values()))

    def __iter__(self) -> Iterator[Row]:
        """The rows of data, none of which is too wide."""
        taken = [index for indices in self.places.values() for index in indices]
        if len(set(taken)) < len(taken):
            raise InputError("columns: one column is given two jobs; name each of them")
        # Where the user picks columns by number, nothing says how many others there are.
        start, titles, picked = self._start, self.titles, self.given and not self.header
        for row in self._table:
            if row.line > start and row.cells != titles:  # joined files repeat them
                if len(row.cells) > self.width and not picked:
                    raise row.error(
                        f"it has {len(row.cells)} cells, but the table has {self.width} columns; "
                        "quote names that hold spaces and numbers with a decimal comma, "
                        "and put # before a note"
                    )
                yield row

    def error(self, problem: str) -> InputError:
        return (self.header or self.sample[0]).error(problem)

    def as_key(self, places: Mapping[str, Sequence[int]]) -> str:
        """These places and those already given, as a user would write them in the topology."""
        entries = []
        for role, indices in {**{r: self.places[r] for r in self.given}, **places}.items():
            listed, one = self.spell(indices), len(indices) == 1 and not role.endswith("s")
            entries.append(f"{role} = {listed if one else f'[{listed}]'}")
        return f"columns = {{ {', '.join(entries)} }}"

    def spell(self, indices: Sequence[int]) -> str:
        """Columns by their titles in quotes, or by number where a title will not do."""
        words = []
        for index in indices:
            title = self.titles[index] if index < len(self.titles) else ""
            plain = title.isprintable() and re.fullmatch(r'[^"\\]+', title)
            words.append(f'"{title}"' if plain and self.titles.count(title) == 1 else index + 1)
        return ", ".join(map(str, words))

    def notes(self) -> list[str]:
        """Phrases that say which columns were taken, and what was left out."""

        def listed(indices: Sequence[int]) -> str:
            words = self.spell(indices[:8]) + ", …" * (len(indices) > 8)
            return f"column {words}" if len(indices) == 1 else f"columns {words}"

        taken = [f"{role} from {listed(found)}" for role, found in self.places.items() if found]
        notes = [f"header on line {self.header.line}" if self.header else "no header"]
        notes += [", ".join(taken)]
        notes += [f"left out {listed(self.free)}"] if self.free else []
        return notes + [f"left out the title on line {row.line}" for row in self.above]

    def _known(self, titles: list[str]) -> dict[str, list[int]]:
        """The roles for which there are titles, with their columns."""
        headings, places = list(map(heading, titles)), dict[str, list[int]]()
        for role, patterns in self._roles.items():
            named = [re.escape(heading(c)) for c in self.given.get(role, ()) if isinstance(c, str)]
            for pattern in *named, *patterns:
                if found := [i for i, title in enumerate(headings) if re.fullmatch(pattern, title)]:
                    places.setdefault(role, found)
        return places

    def _find_header(self, declared: bool | None, eager: bool) -> Row | None:
        rows = [] if declared is False else self._head
        remarks = [] if declared else self._table.remarks()
        first = next(filter(self._table.spans, rows[:-1]), None)
        candidates = [row for row in rows + remarks if self._has_known_titles(row, eager)]
        if first and (declared or self._has_words_above_numbers(first, eager)):
            candidates.append(first)
        return max(
            candidates,
            key=lambda row: (len(self._known(row.cells)), row in rows, -row.line),
            default=None,
        )

    def _has_known_titles(self, row: Row, eager: bool) -> bool:
        roles = self._known(row.cells)
        known = {index for found in roles.values() for index in found}
        if {row.cells[index] for index in known} <= self._cells_besides(row):
            return False  # agents that happen to have such names
        is_remark = row not in self._head
        in_line = len(row.cells) == self._table.width if is_remark else self._table.spans(row)
        if len(roles) == 1:
            return eager and is_remark and in_line
        # Out of line with the columns it may be a sentence, such as "links from car to car".
        return in_line or {0, 1} <= known or 2 * len(known) > len(row.cells)

    def _has_words_above_numbers(self, row: Row, eager: bool) -> bool:
        later = (other.cells for other in self._head if other.line > row.line)
        below = [cells for cells in later if cells != row.cells and len(cells) > 1]
        worded = {i for cells in below for i, cell in enumerate(cells) if is_word(cell)}
        above = {cell for i, cell in enumerate(row.cells[: self._table.width]) if i not in worded}
        apart = bool(below) and any(map(is_word, above - self._cells_besides(row)))
        return apart and (eager or sum(map(is_number, row.cells)) < 2)

    def _cells_besides(self, row: Row) -> set[str]:
        return {cell for other in self._head if other.cells != row.cells for cell in other.cells}

    def _is_title(self, row: Row) -> bool:
        """Whether a row is a count, or has another form than the data and none of their names."""
        cells, width = row.cells, self._table.width
        if len(cells) == 1 and cells[0].isdecimal():
            return True
        series = {stem(cell) for cell in self._cells_besides(row) if is_word(cell)}
        prose = all(map(is_word, cells)) if len(cells) < width else any(map(is_word, cells[width:]))
        return prose and is_word(cells[0]) and not series & set(map(stem, cells[: width + 1]))

    def _check_header(self) -> None:
        if not self.sample:
            raise InputError("it has a header, but no rows below it")
        firsts = {row.cells[0] for row in self.sample if len(row.cells) == self.width + 1}
        if self.header and len(firsts) == len(self.sample) > 1:
            raise self.error(
                "it has one title fewer than the rows have cells; if the first column holds row "
                "names, as R writes them, put the title 'row' at the start of this line; "
                "otherwise add the title that is missing"
            )
        if len(self.titles) > self.width > 2:
            raise self.error(
                "these titles do not line up with the columns; put commas between them"
            )
        for row in self.above:
            if len(row.cells) == self.width and set(row.cells[:2]) <= self._cells_besides(row):
                raise row.error("this may be a title or data; put # before it, or the header above")

    def _place_columns(self) -> None:
        self.places = {role: [self._index(c, role) for c in of] for role, of in self.given.items()}
        for role, found in self._known(self.titles).items():
            if role not in self.given and (free := [i for i in found if i in self.free]):
                self.places[role] = free
                if len(free) > 1:
                    advice = f"say which, as in {self.as_key({role: free[:1]})}"
                    raise self.error(f"several columns could be the {role}; {advice}")

    def _index(self, column: Column, role: str) -> int:
        if isinstance(column, int):
            return column - 1
        found = [i for i, title in enumerate(self.titles) if title == column]
        found = found or [i for i, t in enumerate(self.titles) if heading(t) == heading(column)]
        if len(found) != 1:
            problem = (
                "is there twice" if found else f"is no title here; {suggest(column, self.titles)}"
            )
            raise self.error(f"columns.{role}: {column!r} {problem}; a number from 1 will do too")
        return found[0]
