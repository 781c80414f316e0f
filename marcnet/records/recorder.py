"""Writes what an agent does to its log, in batches."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marcnet.core.agent import Agent, Ending
from marcnet.core.arrays import Array
from marcnet.core.message import Message
from marcnet.records.folder import FORMAT
from marcnet.records.log import End, Event, Header, Packed, Sent, States, Steps, append, pack

_MOST_ROWS = 512
_MOST_BYTES = 2**20
_COUNT_EVERY = 64  # rows; where each row is a block, the counts would be most of the log
_MOST_FOR_JUDGE = 2**24  # bytes of states that a thinned log keeps for the judge


class Recorder:
    def __init__(
        self,
        path: Path,
        agents: list[int],
        agent: Agent,
        counts: Callable[[], Array] | None = None,
        readings: Callable[[], Mapping[str, Any]] | None = None,
        for_judge: bool = False,
    ) -> None:
        """A device's `readings` are logged beside the metrics.

        `for_judge`: nobody judges this run as it goes, so a thinned log must tell enough.
        """
        self._path, self._agents, self._agent = path, agents, agent
        self._counts = counts or agent.mailbox.counts
        self._readings = readings
        self._every = agent.config.run.logs_every
        self._links = links = agent.config.link_keys.shape
        layout = agent.layout
        self._unknown_weights = np.full(links, np.nan).tobytes()
        row_bytes = 8 * (layout.width + 2) * (links[0] + 1) * len(agents)
        overheard = agent.overheard.arrays().values() if agent.overheard else ()
        row_bytes = row_bytes * (1 + bool(agent.backlog)) + sum(each.nbytes for each in overheard)
        self._capacity = min(_MOST_ROWS, _MOST_BYTES // row_bytes + 1)
        self._rows: list[tuple[Any, ...]] = []
        self._metrics: list[tuple[int, dict[str, bytes]]] = []
        self._sent: dict[int, Sent | None] = {}
        self._arrivals: dict[int, Packed] = {}
        self._overheard: dict[int, Packed] = {}
        self._sensed: dict[int, bytes] = {}
        self._device: dict[int, Packed] = {}
        self._near: Any = True
        names = tuple(readings()) if readings else ()
        self._pending: list[Any] = [
            Header(agents, links[0], layout.size, layout.fields, FORMAT, names)
        ]
        # Agreement is decided in the last tenth. An eighth leaves room for clocks that differ.
        role, self._episode = agent.config.role, agent.config.run.episode
        kept = (role.rounds or 0) // 8 + 2
        fits = kept * 8 * (layout.size + 2) <= _MOST_FOR_JUDGE
        wanted = for_judge and self._every > 1 and fits and not role.faulty
        self._judged_from = role.rounds - kept if role.rounds and wanted else None
        self._states: list[tuple[int, float, bool, bytes]] = []
        self._first_round = self._noted = self.last_round = agent.round
        self._scheduled = [each for each in self._schedule() if each[0] >= agent.round]
        self._began = self._time = 0.0
        self._uncounted, self._noted_state = 0, -1

    def note_start(self, time: float = 0.0) -> None:
        self._add_row(time)
        self.flush()

    def note_step(self, time: float) -> None:
        round = self.last_round = self._agent.round
        self._time = time
        if round == self._first_round + 1:
            self._began = time
        while self._scheduled and self._scheduled[0][0] <= round:
            self._announce(*self._scheduled.pop(0))
        if (near := self._agent.mailbox.near) is not None:
            self._announce(round, "out-of-range", self._near & ~near)
            self._announce(round, "in-range", near > self._near)
            self._near = near
        if round % self._every == 0:
            if len(self._rows) >= self._capacity:  # not after: `close` needs a row for its counts
                self.flush(counted=self._uncounted >= _COUNT_EVERY)
            self._add_row(time)
        elif self._judged_from is not None and (
            round >= self._judged_from or (self._episode and round % self._episode == 0)
        ):
            self._add_state(time)

    def note_event(self, kind: str, time: float, neighbor: int | None, detail: str = "") -> None:
        event = Event(kind, self._agent.round, time, self._agents[0], neighbor, detail)
        self._pending.append(event)

    def _schedule(self) -> list[tuple[int, str, Array | None]]:
        config = self._agent.config
        entries: list[tuple[int, str, Array | None]] = []
        entries += [(round, change, None) for round, change in config.role.schedule]
        entries += [
            (round, "down" if down else "up", links) for round, links, down in config.outages
        ]
        for phase in config.role.phases:
            if phase.window.start:
                entries.append((phase.window.start, "fault-start", None))
            if phase.window.stop:
                entries.append((phase.window.stop, "fault-stop", None))
        return sorted(entries, key=lambda entry: entry[0])

    def _announce(self, round: int, kind: str, links: Array | None) -> None:
        if links is None:
            self._pending += [Event(kind, round, self._time, agent) for agent in self._agents]
        else:
            for row, column in np.argwhere(links.reshape(len(links), len(self._agents))).tolist():
                self._pending.append(Event(kind, round, self._time, self._agents[column], row))

    def _add_row(self, time: float) -> None:
        agent = self._agent
        inbox, weights = agent.inbox, agent.weights
        if inbox is None:
            links = len(self._unknown_weights) // 8
            heard = bytes(8 * links * agent.layout.width), bytes(4 * links), bytes(links)
        else:
            heard = inbox.payload.tobytes(), inbox.age.tobytes(), inbox.usable.tobytes()
        given = self._unknown_weights if weights is None else np.asarray(weights, float).tobytes()
        if type(agent.message) is not np.ndarray and self._every == 1:
            self._sent[len(self._rows)] = as_sent(agent.message)
        if (agent.backlog or agent.overheard or agent.senses) and self._every == 1:
            self._add_other_inputs()
        if self._judged_from is not None:
            self._add_state(time)
        metrics = agent.metrics
        if self._readings:
            metrics = {**metrics, **self._readings()}
        if metrics:
            batch = self._links[1:]
            row = {name: np.full(batch, value, float).tobytes() for name, value in metrics.items()}
            self._metrics.append((len(self._rows), row))
        self._rows.append((agent.round, time, agent.present, agent.state.tobytes(), given, *heard))
        self._noted = agent.round
        self._uncounted += 1

    def _add_other_inputs(self) -> None:
        """What replay needs beside the newest values."""
        agent, row = self._agent, len(self._rows)

        def packed(arrays: Mapping[str, Array]) -> Packed:  # with agents on the last axis
            return pack(
                {name: a if self._links[1:] else a[..., None] for name, a in arrays.items()}
            )

        if agent.backlog and agent.inbox is not None:
            waves = agent.inbox.arrivals
            payload = np.array([wave.payload for wave in waves])
            usable = np.array([wave.usable for wave in waves], bool)
            self._arrivals[row] = packed(
                {
                    "payload": payload.reshape(len(waves), *agent.inbox.payload.shape),
                    "usable": usable.reshape(len(waves), *self._links),
                }
            )
        if agent.overheard:
            self._overheard[row] = packed(agent.overheard.arrays())
        if agent.senses and agent.senses.device:
            self._device[row] = packed(agent.senses.device)
        if agent.senses and (sensed := agent.senses.sensed):
            self._sensed[row] = sensed
            self._capacity = min(self._capacity, _MOST_BYTES // len(sensed) + 1)

    def _add_state(self, time: float) -> None:
        agent = self._agent
        if self._noted_state != agent.round:
            self._noted_state = agent.round
            self._states.append((agent.round, time, agent.present, agent.state.tobytes()))

    def flush(self, counted: bool = True) -> None:
        if self._states:
            *columns, states = zip(*self._states, strict=True)
            self._pending.append(States(*_clock(*columns), memoryview(b"".join(states))))
            self._states = []
        if self._rows:
            rounds, times, present, *columns = zip(*self._rows, strict=True)
            missing = np.full(len(self._agents), np.nan).tobytes()
            metrics: dict[str, list[bytes]] = {}
            for index, row in self._metrics:
                for name, value in row.items():
                    if name not in metrics:
                        metrics[name] = [missing] * len(rounds)
                    metrics[name][index] = value
            state, weights, payload, age, usable = (memoryview(b"".join(c)) for c in columns)
            steps = Steps(
                *_clock(rounds, times, present),
                state,
                weights,
                payload,
                age if np.frombuffer(age, np.int32).any() else None,
                None if np.frombuffer(usable, bool).all() else usable,
                {name: memoryview(b"".join(column)) for name, column in metrics.items()},
                memoryview(self._counts().tobytes()) if counted else None,
                self._began,
                self._sent,
                self._arrivals,
                self._overheard,
                self._sensed,
                self._device,
            )
            self._pending.append(steps)
            self._rows, self._metrics, self._sent = [], [], {}
            self._arrivals, self._overheard, self._sensed, self._device = {}, {}, {}, {}
            self._uncounted *= not counted
        if self._pending:
            records, self._pending = self._pending, []
            append(self._path, records)

    def note_last(self) -> None:
        """Record the last round however thin the log, unless an interrupt cut its step short."""
        if self._noted != self.last_round == self._agent.round:
            self._add_row(self._time)

    def close(self, ending: Ending, time: float) -> None:
        if ending.error:
            death = Event("died", self.last_round + 1, time, self._agents[0], None, ending.error)
            self._pending.append(death)
        self.flush()
        means = ending.means
        stored = None if means is None else {name: mean.tobytes() for name, mean in means.items()}
        append(self._path, [End(ending.status, ending.error, pack(ending.results), stored)])


def _clock(rounds: Any, times: Any, present: Any) -> tuple[memoryview, memoryview, memoryview]:
    return np.array(rounds, "<i8").data, np.array(times, "<f8").data, memoryview(bytes(present))


def as_sent(message: Any) -> Sent | None:
    if not isinstance(message, Message):
        return None
    fields = {name: field.tobytes() for name, field in message.fields.items()}
    return Sent(
        message.value.tobytes(), fields, None if message.to is None else message.to.tobytes()
    )
