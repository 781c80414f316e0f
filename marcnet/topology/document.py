"""A topology file as nested tables, with its chosen case and `--set` applied."""

import copy
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marcnet.errors import InputError, check_utf8, suggest
from marcnet.topology.objects import plain

MAX_FILE_BYTES = 64 * 2**20
MAX_DEPTH = 32
_TOO_DEEP = f"has lists or tables nested more than {MAX_DEPTH} deep"

Settings = Mapping[str, Any] | Iterable[str]
Source = str | Path | Mapping[str, Any]  # a topology file, or a dict in its shape

# Setting one key of a group replaces the others.
_RIVALS = {"run": {"rounds", "duration"}, "graph": {"edges", "file", "generator"}}
_TAKES_KIND = {"behavior", "fault", "generator"}


@dataclass(frozen=True)
class Document:
    path: Path
    tables: dict[str, Any]
    typed: str = ""  # the settings' values, to tell a path on the command line from one in the file

    def locate(self, name: str) -> Path:
        """A path is relative to the file; one given as a setting may be relative to here too."""
        path = Path(name).expanduser()
        beside = self.path.parent / path
        if name in self.typed and not beside.exists():
            beside = path
        return Path(os.path.normpath(beside.absolute()))


def path_of(source: Source) -> Path:
    """A dict stands for a file in the working folder."""
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(
            f"an experiment is a topology file or a dict in its shape, not a "
            f'{type(source).__name__}; a graph goes into one, as in {{"graph": graph}}'
        )
    return Path("experiment" if isinstance(source, Mapping) else source)


def _read_tables(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise InputError("is over the limit of 64 MiB; put a large graph in `graph.file`")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not valid TOML: {error}{_syntax_help(text, str(error))}") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:  # a null byte in the path, or a number of thousands of digits
        raise InputError(f"cannot be read: {error}") from None


def read_document(source: Source, settings: Settings = ()) -> Document:
    path = path_of(source)
    tables = plain(source) if isinstance(source, Mapping) else _read_tables(path)
    _check_depth(tables)
    changes = as_mapping(settings)
    case, cases = changes.get("case", tables.get("case")), tables.get("cases", {})
    if case is not None and isinstance(cases, dict):
        changes = {**changes, "case": str(case)}
        if not isinstance(cases.get(str(case)), dict):
            raise InputError(f"case: there is no [cases.{case}]; {suggest(str(case), cases)}")
        _merge(tables, [], cases[str(case)])
    for key in sorted(changes, key=lambda key: len(_split_key(key))):  # a table, then its parts
        _assign(tables, _split_key(key), changes[key])
    _check_depth(tables)
    check_utf8(*_texts([changes, tables if isinstance(source, Mapping) else {}]))
    return Document(path, tables, repr(list(changes.values())))


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        if not (
            level := [item for items in inner for item in items if isinstance(item, dict | list)]
        ):
            return
    raise InputError(_TOO_DEEP)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _syntax_help(text: str, error: str) -> str:
    number = error.rpartition("at line ")[2].partition(",")[0]
    line = text.split("\n")[int(number) - 1].strip()[:80] if number.isdigit() else ""
    fix = '; text needs straight quotes, as in mode = "async"' if "Invalid value" in error else ""
    if not all(char.isprintable() for char in line.expandtabs()):
        fix = "; it has an invisible character, so type it anew"
    return f": {line!r}{fix}" if line else "; is a bracket or a quote left open?"


def as_mapping(settings: Settings) -> dict[str, Any]:
    if isinstance(settings, Mapping):
        return {key: plain(value) for key, value in settings.items()}
    pairs = map(split_setting, [settings] if isinstance(settings, str) else settings)
    return {key: parse_value(text) for key, text in pairs}


def split_setting(setting: str) -> tuple[str, str]:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip() or not text.strip():
        raise InputError(f"{setting!r} is not a setting; write KEY=VALUE, as in run.rounds=500")
    return key.strip(), text.strip()


def parse_value(text: str) -> Any:
    """A TOML value, or else a bare word."""
    try:
        table = tomllib.loads(f"value = {text}")
        _check_depth(table)
        return table["value"]
    except RecursionError:
        raise InputError(f"a setting {_TOO_DEEP}") from None
    except tomllib.TOMLDecodeError:
        if text.startswith(("[", "{", '"', "'")):
            raise InputError(
                f"{text} is not a TOML value; text inside it needs quotes, as in "
                """'{ kind = "w-msr", f = 1 }'"""
            ) from None
        return text


def parse_values(text: str) -> list[Any]:
    """Values between commas, where a comma inside a list, a table or quotes does not count."""
    values, start = [], 0
    for end in [i for i, char in enumerate(text) if char == ","] + [len(text)]:
        try:
            if not (piece := text[start:end].strip()):
                raise InputError(f"{text!r} has an empty value; write A,B")
            values.append(parse_value(piece))
            start = end + 1
        except InputError:
            if end == len(text) or not piece:
                raise
    return values


def _split_key(key: str) -> list[str]:
    if '"' not in key and "'" not in key:
        return key.split(".")
    table, parts = parse_value(f"{{{key} = 0}}"), []
    while isinstance(table, dict):
        ((part, table),) = table.items()
        parts.append(part)
    return parts


def _merge(tables: dict[str, Any], parts: list[str], value: Any) -> None:
    if isinstance(value, dict) and "kind" not in value and (value or not parts):
        for part, item in value.items():
            _merge(tables, [*parts, part], item)
    else:
        _assign(tables, parts, copy.deepcopy(value))


def _assign(tables: dict[str, Any], parts: list[str], value: Any) -> None:
    table: Any = tables
    for depth, part in enumerate(parts):
        slot: Any = part
        if isinstance(table, list) and part.isdecimal() and int(part) < len(table):
            slot = int(part)
        elif not isinstance(table, dict):
            raise InputError(f"{'.'.join(parts)}: {'.'.join(parts[:depth])} has no {part!r} to set")
        if depth == len(parts) - 1:
            rivals = _RIVALS.get(parts[0], set()) if depth == 1 else set()
            for rival in rivals if part in rivals else ():
                table.pop(rival, None)
            table[slot] = value
        else:
            inner = table[slot] if isinstance(table, list) else table.setdefault(slot, {})
            if part in _TAKES_KIND and isinstance(inner, str):
                inner = table[slot] = {"kind": inner}
            table = inner
