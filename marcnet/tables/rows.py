"""Rows of cells from text, as editors, spreadsheets, MATLAB and NumPy write it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from marcnet.errors import InputError

MAX_LINES = 20_000_000
HEAD_ROWS = 20  # titles and the header stand within these

SPREADSHEET_ERROR = "[#](?:N/A|NAME[?]|(?:DIV/0|NULL|NUM|REF|VALUE)!)"
_QUOTED = r'"[^"]*"'
_REMARK = re.compile(
    rf"""{_QUOTED} | (
        ^[ ]*(?:%|//|```|sep=.$)
        | \s%\s
        | (?:^|\s)(?!{SPREADSHEET_ERROR})[#](?![0-9])  # but "car #2" is a name
        | [\s,;][{{]['}}]  # NetworkX ends a line with a dict of attributes
    )""",
    re.VERBOSE,
)
_REMARK_HINT = re.compile("[#%{/=`]")


class Row(NamedTuple):
    """The cells of one line of a file."""

    line: int
    cells: list[str]

    def error(self, problem: str) -> InputError:
        text = " | ".join(self.cells[:8])
        return InputError(f"line {self.line} ({text[:80]!r}): {problem}")


def check_file(path: Path, most_bytes: int) -> None:
    """Refuse what is missing or too large, before any of it is read."""
    if not path.is_file():
        raise InputError("it is not a file" if path.exists() else "there is no such file")
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(f"{size:,} bytes are more than the limit of {most_bytes:,}")


class Table:
    """A text's rows, without remarks and empty lines. They are split as they are asked for."""

    def __init__(self, text: str) -> None:
        if "\0" in text:
            raise InputError("it is not UTF-8 text; save it as UTF-8")
        self.lines = text.count("\n") + 1
        if self.lines > MAX_LINES + HEAD_ROWS:
            raise InputError(f"it has more lines than the limit of {MAX_LINES:,}")
        self._text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{MINUS SIGN}", "-")
        self._has_remarks = bool(_REMARK_HINT.search(text))
        self.separator = _separator([line for _, line in islice(self._lines(), 2 * HEAD_ROWS)])
        self._margin = 0  # empty columns to the left of a spreadsheet's table
        margins = [_leading_blanks(row.cells) for row in self.head() if any(row.cells[:-1])]
        self._margin = min(margins, default=0)
        if not (widths := [len(row.cells) for row in self.head()]):
            raise InputError("it is empty")
        widths = [width for width in widths if width > 1] or [1]
        self.width = max(widths[len(widths) // 2 :])  # of the data, since titles come first

    def __iter__(self) -> Iterator[Row]:
        margin = self._margin
        for line, text in self._lines():
            try:
                cells = self._split(text)
            except csv.Error:
                raise Row(line, [text]).error("its quotation marks do not pair up") from None
            if cells:
                yield Row(line, cells[margin:] if margin and not any(cells[:margin]) else cells)

    def head(self, count: int = HEAD_ROWS) -> list[Row]:
        return list(islice(self, count))

    def spans(self, row: Row) -> bool:
        """Whether a row has a cell for each column, and is not just a line of many words."""
        return len(row.cells) == self.width or bool(self.separator and row.cells[self.width :])

    def row_with(self, cell: str) -> Row:
        """The first row that holds this cell, for an error."""
        return next((row for row in self if cell in row.cells), self.head(1)[0])

    def remarks(self) -> list[Row]:
        """The words of each comment line in the head. Programs declare things and titles there."""
        last, rows = self.head()[-1].line, []
        for line, found in enumerate(islice(re.finditer(r"(?m)^.*", self._text), last), 1):
            if remark := re.match(
                r"\s*(?:[#%]+|//)\s*(?i:columns:|fields:|format:|header:)?(.*)",
                found[0].replace('"', ""),
            ):
                text = remark[1].strip(",;|\t ")
                parts = re.split(r"[,;|\t]", text)
                words = re.findall(r"\w\S*(?:\s+[(\[].*?[)\]])?", text)  # a unit stays attached
                rows.append(Row(line, list(map(str.strip, parts)) if len(parts) > 1 else words))
        return rows

    def _lines(self) -> Iterator[tuple[int, str]]:
        for line, found in enumerate(re.finditer(r"(?m)^.*", self._text), 1):
            text = found[0]
            if self._has_remarks and _REMARK_HINT.search(text):
                text = text[: next((m.start() for m in _REMARK.finditer(text) if m[1]), None)]
            if text.strip():
                yield line, text

    def _split(self, text: str) -> list[str]:
        if self.separator is None:
            text = text.strip().removesuffix(";")  # as MATLAB ends a row
        if '"' in text:
            text = re.sub(r'"\s+(?=[,;]|$)', '"', text if self.separator else text.expandtabs(1))
            mark = self.separator or " "
            cells = next(csv.reader([text], delimiter=mark, skipinitialspace=True, strict=True))
        elif self.separator is None:
            return text.split()
        else:
            cells = text.split(self.separator)
        cells = list(map(str.strip, cells))
        while cells and not cells[-1]:
            cells.pop()
        return cells


def _separator(lines: list[str]) -> str | None:
    """What parts the cells in most lines; None for runs of white space."""
    bare = [re.sub(_QUOTED, "q", line).strip().removesuffix(";") for line in lines]
    # Titles are a poor guide, so lines of numbers decide where there are any.
    numeric = [line for line in bare if re.fullmatch(r"[-+.,;|eE0-9\s]+", line)]
    split = [line for line in numeric if re.search(r"[,;|\s]", line)]
    if split and all(re.fullmatch(r"[^\s,;|]+(\s+[^\s,;|]+)+", line) for line in split):
        spaced = any(" " in line for line in split) and all("\t\t" not in line for line in split)
        if spaced or not any("\t" in line for line in split):
            return None
    sample = split or bare
    parted = sum(bool(re.search(r"[,;|\s]", line)) for line in sample)
    counts = {mark: sum(mark in line for line in sample) for mark in ";\t,|"}
    if split and all(re.search(r"[0-9] +[-+0-9]", line) for line in split):
        counts[","] = 0  # decimal commas
    best = max(counts, key=lambda mark: counts[mark])
    return best if counts[best] and 2 * counts[best] >= min(parted, 4) else None


def _leading_blanks(cells: list[str]) -> int:
    return next(i for i, cell in enumerate(cells) if cell)
