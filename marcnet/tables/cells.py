"""Numbers, times and names as the cells of a table spell them."""

import math
import re
from datetime import UTC, datetime
from unicodedata import normalize

from marcnet.tables.rows import SPREADSHEET_ERROR, Table

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_GAP = re.compile(rf"|-+|–|—|\?|na|n/a|[-+]?nan|null|none|{SPREADSHEET_ERROR}", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?![0-9])")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def number(cell: str) -> float:
    """The value of a cell that `is_number`, with a decimal point or comma."""
    return float(cell.replace(",", "."))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number, a date nor a gap."""
    return not (cell[:1].isdigit() or is_number(cell) or _GAP.fullmatch(cell))


def stem(name: str) -> str:
    """What names of one series share: car1 and car2, or a and b."""
    return "" if len(name) == 1 else name.rstrip("0123456789")


def name_in(cell: str) -> str:
    """The agent that a cell names. `7.0` and `7.0000000e+00` are how programs write agent 7."""
    whole = is_number(cell) and re.search("[.,+]", cell) and number(cell).is_integer()
    return str(int(number(cell))) if whole else normalize("NFC", cell)


def folded(name: str) -> str:
    """What spellings of one name share, whatever their case, width, spacing or leading zeros."""
    if name.isascii() and name.isalnum():  # the usual case, and much quicker
        return name.lower().lstrip("0")
    plain = normalize("NFKC", name).casefold().replace("\N{ZERO WIDTH SPACE}", "")
    return " ".join(plain.split()).lstrip("0").rstrip(".")


class Numbers:
    """Reads the numbers of one file, which must all have the same decimal mark."""

    def __init__(self, separator: str | None) -> None:
        self._separator = separator
        self._mark = ""
        self.doubtful = ""  # such as 1,234, while no other cell settles it

    def read(self, cell: str, gaps: bool = True) -> float:
        """NaN for a gap. Raises `ValueError`, with words that can follow the cell's role."""
        if not _NUMBER.fullmatch(cell):
            if gaps and _GAP.fullmatch(cell):
                return math.nan
            raise ValueError(f"{cell!r} is not a plain number{'; leave a gap empty' * gaps}")
        mark = "." if "." in cell else "," if "," in cell else self._mark
        if mark != self._mark:
            if self._separator != ";" and _GROUPED.fullmatch(cell):
                self.doubtful = self.doubtful or cell
            elif self._mark:
                raise ValueError(
                    f"{cell!r} has another decimal mark than the numbers above it; "
                    "use one mark, and no separator of thousands"
                )
            else:
                self._mark, self.doubtful = mark, "" if mark == "," else self.doubtful
        return float(cell.replace(",", "."))

    def check_marks(self, table: Table) -> None:
        """After the last cell: refuse a comma whose meaning no other cell has settled."""
        if self.doubtful:
            raise table.row_with(self.doubtful).error(
                f"the comma in {self.doubtful} may mark decimals or thousands; "
                "write a decimal point, and no separator of thousands"
            )


class Times:
    """Reads the times of one file as seconds. They must all be of one kind."""

    def __init__(self, numbers: Numbers, time_format: str | None) -> None:
        self._numbers, self._format, self._kind = numbers, time_format, ""

    def read(self, cell: str) -> float:
        if is_number(cell) and not self._format:
            kind, seconds = "a number", self._numbers.read(cell)
        else:
            time = self._moment(cell)
            kind = "a date with a time zone" if time.tzinfo else "a date without a time zone"
            seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        if self._kind not in ("", kind):
            raise ValueError(f"is {kind}, but above it is {self._kind}")
        self._kind = kind
        return seconds

    def _moment(self, cell: str) -> datetime:
        try:
            if self._format:
                return datetime.strptime(cell, self._format)
            iso = _YEAR_FIRST.sub(lambda date: "{}-{:0>2}-{:0>2}".format(*date.groups()), cell)
            return datetime.fromisoformat(iso)
        except (ValueError, re.error):
            if self._format:
                raise ValueError(f"{cell!r} does not fit time_format = {self._format!r}") from None
            raise ValueError(
                f"{cell!r} is neither seconds nor a date such as 2024-03-17 14:05:00; "
                'say how to read it, as in time_format = "%d/%m/%Y %H:%M"'
            ) from None
