"""The tables of a topology file, and the one function that validates them."""

import re
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from msgspec import Meta

from marcnet.core.plugins import construct
from marcnet.core.settings import (
    Finite,
    NonNegative,
    Positive,
    Probability,
    Rate,
    Round,
    Table,
)
from marcnet.errors import InputError, suggest
from marcnet.tables.layout import Column

MAX_STATE_SIZE = 1_000_000

Name = int | Annotated[str, Meta(min_length=1, max_length=200)]
Names = Name | list[Name]
Choice = str | dict[str, Any]  # a name, or a table with `kind` and parameters
Vector = Annotated[list[Finite], Meta(min_length=1, max_length=MAX_STATE_SIZE)]
Raw = dict[str, Any]


class FileTable(Table, frozen=True):
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] | None = None
    run: Raw = {}
    graph: Raw = {}
    links: Raw = {}
    defaults: Raw = {}
    agents: dict[str, Any] = {}
    faults: Raw | list[Raw] = []
    events: list[Raw] = []
    case: str | None = None
    cases: dict[str, Raw] = {}


Format = Literal[
    "edges", "matrix", "positions",  # tables of text
    "graphml", "gml", "gexf", "pajek", "node-link",
    "mat", "numpy", "matrix-market",
]  # fmt: skip


class GraphColumns(Table, frozen=True):
    """Which columns of a file hold its edges, or its positions."""

    sender: Column | None = None
    receiver: Column | None = None
    weight: Column | None = None
    name: Column | None = None
    x: Column | None = None
    y: Column | None = None
    z: Column | None = None


class Edge(Table, frozen=True, array_like=True):
    sender: Name
    receiver: Name
    data: float | dict[str, float | list[float]] = {}  # the weight, or attributes by name


class GraphTable(Table, frozen=True):
    edges: list[Edge] | None = None
    file: str | None = None
    generator: Choice | None = None
    nodes: list[Name] = []
    directed: bool | None = None
    redraw: bool = False
    format: Format | None = None
    rows: Literal["senders", "receivers"] | None = None
    radius: Positive | None = None
    columns: GraphColumns | None = None
    header: bool | None = None
    variable: str | None = None


class DrawnState(Table, frozen=True):
    low: Finite | None = None
    high: Finite | None = None
    size: Annotated[int, Meta(ge=1, le=MAX_STATE_SIZE)] | None = None


class AgentTable(Table, frozen=True):
    behavior: Choice | None = None
    fault: Choice | list[Choice] | None = None
    initial: Finite | Vector | Raw | None = None
    rate: Rate | None = None
    process_noise: NonNegative = 0.0
    pinned: bool = False
    restarts: Annotated[int, Meta(ge=0, le=1000)] = 0
    host: Annotated[str, Meta(min_length=1)] | None = None
    address: Annotated[str, Meta(pattern=r"^(tcp://[^/]+:\d{1,5}|ipc://.+)$")] | None = None
    external: bool = False
    key: str | None = None


class PlacementTable(Table, frozen=True):
    fault: Choice | list[Choice]
    count: Annotated[int, Meta(ge=0)] | None = None
    fraction: Probability | None = None
    local: Annotated[int, Meta(ge=0)] | None = None


class LinkEnds(Table, frozen=True, rename={"sender": "from", "receiver": "to"}):
    sender: Name
    receiver: Name


class EventTable(Table, frozen=True):
    round: Round | None = None
    time: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    down: list[tuple[Name, Name]] = []
    up: list[tuple[Name, Name]] = []
    partition: list[list[Name]] = []
    heal: bool = False
    join: Names = []
    leave: Names = []
    restart: Names = []


T = TypeVar("T", bound=msgspec.Struct)


@cache
def with_tables(table: type[T], *names: str) -> type[T]:
    """The same table with further keys, each an optional table that someone else validates."""
    fields: Any = [(name, Raw | None, None) for name in names]
    return cast(type[T], msgspec.defstruct(table.__name__, fields, bases=(table,), frozen=True))


def validate(value: Any, table: type[T], key: str) -> T:
    """Convert a table, or raise an error that names the key at fault and the likely fix."""
    try:
        return msgspec.convert(value, table, dec_hook=construct)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        place = place.rstrip("`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            fix = suggest(unknown[1], table.__struct_encode_fields__)
            place, problem = f"{place}.{unknown[1]}", f"unknown key; {fix}"
        elif wrong := re.fullmatch(r"Invalid enum value '(.*)'", problem):
            problem = f"{wrong[1]!r} is not allowed; {suggest(wrong[1], _choices(table, place))}"
        else:
            problem = _plain(problem) + _given(value, place)
        raise InputError(f"{(key + place).lstrip('.') or 'the file'}: {problem}") from None


def _choices(table: type, place: str) -> list[str]:
    info: Any = msgspec.inspect.type_info(table)
    kinds = [field.type for field in info.fields if f".{field.encode_name}" == place]
    kinds += [part for kind in kinds for part in getattr(kind, "types", ())]
    return [str(choice) for kind in kinds for choice in getattr(kind, "values", ())]


def _plain(problem: str) -> str:
    words = {"object": "table", "array": "list", "float": "number", "int": "integer", "str": "text"}
    problem = problem.replace(" | null", "").replace("Object missing required field", "needs")
    problem = re.sub(r"\b(object|array|float|int|str)\b", lambda word: words[word[0]], problem)
    return problem[0].lower() + problem[1:].replace("`", "").replace(" | ", " or ")


def _given(table: Any, place: str) -> str:
    value = table.get(place[1:]) if isinstance(table, dict) else None
    return f" ({value!r})" if isinstance(value, int | float | str) else ""
