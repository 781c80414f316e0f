"""The log file: an append-only series of records, each a length, a kind and a msgpack body.

One file holds one life of one agent, or of a batch of agents on a trailing axis. A reader stops
at the first incomplete record, so a log that is cut anywhere loads up to the cut.
"""

import math
import os
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from marcnet.core.arrays import Array
from marcnet.core.inbox import Layout
from marcnet.core.mailbox import COUNTS
from marcnet.errors import RunError
from marcnet.records.upgrades import FORMAT_1_READINGS

_PREFIX = struct.Struct("<IB")


class Header(Struct):
    agents: list[int]
    degree: int
    size: int
    fields: dict[str, tuple[int, ...]]
    format: int = 1
    readings: tuple[str, ...] = FORMAT_1_READINGS  # the metrics that a device gave
    senders: list[int] = []  # (neighbors, agents), if their logs may imply this one's payloads


Packed = dict[str, tuple[str, tuple[int, ...], bytes]]  # arrays by name: dtype, shape and data


def pack(arrays: Mapping[str, Array]) -> Packed:
    return {name: (a.dtype.str, a.shape, a.tobytes()) for name, a in arrays.items()}


def unpack(packed: Packed) -> dict[str, Array]:
    return {
        name: np.frombuffer(data, dtype).reshape(shape)
        for name, (dtype, shape, data) in packed.items()
    }


class Sent(Struct, array_like=True):
    """A message other than the bare state."""

    value: bytes
    fields: dict[str, bytes]
    to: bytes | None


class Steps(Struct):
    """Recorded rounds, as little-endian columns with rounds on the first axis."""

    round: memoryview
    time: memoryview
    present: memoryview
    # Each of these three is None where `run.record` leaves it out.
    state: memoryview | None
    weights: memoryview | None  # one row stands for all
    payload: memoryview | None
    age: memoryview | None  # None where all are new
    usable: memoryview | None  # None where all are
    metrics: dict[str, memoryview]
    counts: memoryview | None  # of this life so far
    began: float  # when this life took its first step
    sent: dict[int, Sent | None] = {}  # by row, where it is not the state; None is silence
    arrivals: dict[int, Packed] = {}  # by row, for a class that sets `backlog`
    overheard: dict[int, Packed] = {}  # by row, for an omniscient fault
    sensed: dict[int, bytes] = {}  # by row, for a class with a `sense`
    device: dict[int, Packed] = {}  # by row, once a law has asked what its device reports
    implied: bool = False  # the payload is left out: it is the senders' states of the round before


class States(Struct):
    """In a log that lacks some states: all the rounds that the judge needs."""

    round: memoryview
    time: memoryview
    present: memoryview
    state: memoryview


class Event(Struct):
    kind: str
    round: int
    time: float
    agent: int
    neighbor: int | None = None  # a row of that agent's inbox
    detail: str = ""


class End(Struct):
    status: str
    error: str | None = None
    results: Packed = {}
    means: dict[str, bytes] | None = None  # of each metric over the last tenth, if it finished


_KINDS = (Header, Steps, Event, End, States)
Record = TypeVar("Record", Header, Steps, Event, End, States)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"cannot write {path}: {error.strerror}; what was written before is still readable"
        ) from None


def append(path: Path, records: list[Any]) -> None:
    with writing(path), path.open("ab") as file:
        for record in records:
            body = msgspec.msgpack.encode(record)
            file.write(_PREFIX.pack(len(body), _KINDS.index(type(record)) + 1))
            file.write(body)


@dataclass(frozen=True)
class Block:
    """Recorded rounds of one log. Rounds are on the first axis and `agents` on the last."""

    agents: list[int]
    round: Array
    time: Array
    present: Array  # false before an agent joins and after it leaves
    state: Array  # (rounds, d, agents)
    weights: Array  # (rounds, neighbors, agents); NaN where a law reports none
    read_payload: Callable[[], Array]
    age: Array
    usable: Array
    metrics: dict[str, Array]  # (rounds, agents) each
    counts: Array | None  # (COUNTS, neighbors, agents); a large batch has them only now and then
    began: float
    sent: dict[int, Sent | None]
    arrivals: dict[int, Packed]
    overheard: dict[int, Packed]
    sensed: dict[int, bytes]
    device: dict[int, Packed]

    @cached_property
    def payload(self) -> Array:
        """(rounds, neighbors, d + fields, agents), as the mailbox held it."""
        return self.read_payload()


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._followed = 0
        self._block_of_round: dict[int, tuple[int, int]] = {}

    def _spans(self, start: int = 0) -> Iterator[tuple[type, int, int]]:
        with self.path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            while start + _PREFIX.size <= size:
                file.seek(start)
                length, kind = _PREFIX.unpack(file.read(_PREFIX.size))
                start += _PREFIX.size
                if not 1 <= kind <= len(_KINDS) or start + length > size:
                    return
                yield _KINDS[kind - 1], start, length
                start += length

    def _decode(self, kind: type[Record], start: int, length: int) -> Record | None:
        with self.path.open("rb") as file:
            file.seek(start)
            try:
                return msgspec.msgpack.decode(file.read(length), type=kind)
            except msgspec.DecodeError:  # a power cut can leave a tail of the right length
                return None

    def records(self, kind: type[Record], backwards: bool = False) -> Iterator[Record]:
        spans = (span[1:] for span in self._spans() if span[0] is kind)
        for start, length in reversed(list(spans)) if backwards else spans:
            if record := self._decode(kind, start, length):
                yield record

    @cached_property
    def header(self) -> Header:
        """With no agents in it, if the file was cut that early."""
        return next(self.records(Header), Header([], 0, 0, {}))

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.header.size, self.header.fields)

    def blocks(self, backwards: bool = False) -> Iterator[Block]:
        return map(self._block, self.records(Steps, backwards))

    def states(self, backwards: bool = False) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Rounds, times, presence and states, for as many rounds as the log has them."""
        kind: Any = States if any(span[0] is States for span in self._spans()) else Steps
        for each in (each for each in self.records(kind, backwards) if each.state is not None):
            rounds = np.frombuffer(each.round, "<i8")
            states = np.frombuffer(each.state, "<f8").reshape(len(rounds), self.header.size, -1)
            yield rounds, np.frombuffer(each.time, "<f8"), np.frombuffer(each.present, "?"), states

    def last_state(self) -> Array | None:
        """That of its last recorded round, as (d, agents), unless `run.record` left it out."""
        last = next(self.states(backwards=True), None)
        return last[3][-1] if last and last[0][-1] >= self.last_round() else None

    def news(self) -> Iterator[Block | Event | End]:
        """What was added since the last call, a record at a time."""
        for kind, start, length in self._spans(self._followed):
            self._followed = start + length
            record: Any = None if kind in (Header, States) else self._decode(kind, start, length)
            if record:
                yield self._block(record) if isinstance(record, Steps) else record

    def counts(self) -> Array | None:
        """The latest that were recorded."""
        return next((b.counts for b in self.blocks(backwards=True) if b.counts is not None), None)

    def end(self) -> End | None:
        return next(self.records(End), None)

    def results(self) -> dict[str, Array]:
        """What the behavior stored when it ended, with agents on the last axis."""
        end = self.end()
        return unpack(end.results) if end else {}

    def means(self) -> dict[str, Array] | None:
        if (end := self.end()) is None or end.means is None:
            return None
        return {name: np.frombuffer(data, "<f8") for name, data in end.means.items()}

    def last_round(self) -> int:
        """The last that was recorded, or -1."""
        last = next(self.blocks(backwards=True), None) if self.path.exists() else None
        return int(last.round[-1]) if last else -1

    def seal(self, status: str, error: str | None, round: int = 0, time: float = 0.0) -> None:
        """End the log of an agent that was killed, unless it had ended the log itself."""
        if self.path.exists() and self.header.agents and not self.end():
            with writing(self.path):
                os.truncate(self.path, max(start + length for _, start, length in self._spans()))
            if not round and (last := next(self.blocks(backwards=True), None)):
                round, time = int(last.round[-1]) + 1, float(last.time[-1])
            death = Event("died", round, time, self.header.agents[0], None, error or "")
            append(self.path, [*[death] * (status == "died"), End(status, error)])

    def _states_of_senders(self, rounds: Array) -> Array:
        """As a payload. It is NaN where a sender's log has been removed or cut short."""
        header = self.header
        payload = np.full((len(rounds), header.degree, header.size, len(header.agents)), np.nan)
        for row, round in enumerate(rounds.tolist()):
            state_in = cache(partial(Log._state_in, round=round))  # senders may share a log
            for link, sender in enumerate(header.senders):
                log, place = self._senders.get(sender, (None, 0))
                if log and (state := state_in(log)) is not None:
                    neighbor, column = divmod(link, len(header.agents))
                    payload[row, neighbor, :, column] = state[:, place]
        return payload

    @cached_property
    def _senders(self) -> "dict[int, tuple[Log, int]]":
        """Each one's log and its place there. A log is named after its first agent."""
        paths = {
            int(path.name.partition("-")[0]): path for path in self.path.parent.glob("[0-9]*.log")
        }
        wanted = {*self.header.senders}
        logs = map(Log, map(paths.__getitem__, wanted) if wanted <= {*paths} else paths.values())
        return {agent: (log, i) for log in logs for i, agent in enumerate(log.header.agents)}

    def _state_in(self, round: int) -> Array | None:
        """Of a log that others rely on, which has a block for each round from 0."""
        if round not in self._block_of_round:
            spans = (span[1:] for span in self._spans() if span[0] is Steps)
            self._block_of_round = dict(enumerate(spans))
        span = self._block_of_round.get(round)
        steps = span and self._decode(Steps, *span)
        block = steps and self._block(steps)
        return block.state[0] if block and block.round[0] == round and not block.sent else None

    def _block(self, steps: Steps) -> Block:
        header, rounds = self.header, np.frombuffer(steps.round, "<i8")
        counts = None
        if steps.counts is not None:  # format 1 lacks the last of them
            counts = np.zeros((len(COUNTS), header.degree, len(header.agents)), np.int64)
            stored = np.frombuffer(steps.counts, "<i8")
            counts.reshape(-1)[: len(stored)] = stored

        def column(data: memoryview | None, dtype: str, *inner: int, usual: Any = np.nan) -> Array:
            shape = (len(rounds), *inner, len(header.agents))
            if data is None:
                return np.broadcast_to(np.array(usual, dtype), shape)
            numbers = np.frombuffer(data, dtype)
            if len(numbers) < math.prod(shape):
                return np.broadcast_to(numbers.reshape(shape[1:]), shape)
            return numbers.reshape(shape)

        def payload() -> Array:
            if steps.implied:
                return self._states_of_senders(rounds - 1)
            return column(steps.payload, "<f8", header.degree, self.layout.width)

        return Block(
            header.agents,
            rounds,
            np.frombuffer(steps.time, "<f8"),
            np.frombuffer(steps.present, "?"),
            column(steps.state, "<f8", header.size),
            column(steps.weights, "<f8", header.degree),
            payload,
            column(steps.age, "<i4", header.degree, usual=0),
            column(steps.usable, "?", header.degree, usual=steps.weights is not None),
            {name: column(data, "<f8") for name, data in steps.metrics.items()},
            counts,
            steps.began,
            steps.sent,
            steps.arrivals,
            steps.overheard,
            steps.sensed,
            steps.device,
        )
