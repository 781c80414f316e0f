"""Writes what an agent does to its log, in batches."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy import asarray, ndarray

from marcnet.core.agent import Agent, Ending
from marcnet.core.arrays import Array
from marcnet.core.message import Message
from marcnet.records.folder import FORMAT
from marcnet.records.log import End, Event, Header, Packed, Sent, States, append, pack
from marcnet.records.rows import WIDTH, Rows, clock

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
        implied_senders: list[int] | None = None,
    ) -> None:
        """A device's `readings` are logged beside the metrics.

        `for_judge`: nobody judges this run as it goes, so a thinned log must tell enough.
        With `implied_senders`, this log relies on theirs for its inboxes, as others do on it.
        """
        self._path, self._agents, self._agent = path, agents, agent
        self._counts = counts or agent.mailbox.counts
        self._readings = readings
        run, role, layout = agent.config.run, agent.config.role, agent.layout
        self._every = run.logs_every
        self._keeps_states, self._keeps_all = run.record != "metrics", run.record == "all"
        self._links = links = agent.config.link_keys.shape
        self._unknown_weights = np.full(links, np.nan).tobytes()
        numbers = layout.size * self._keeps_states + (layout.width + 2) * links[0] * self._keeps_all
        row_bytes = 8 * (numbers + 2) * len(agents)
        overheard = agent.overheard.arrays().values() if agent.overheard else ()
        row_bytes = row_bytes * (1 + bool(agent.backlog)) + sum(each.nbytes for each in overheard)
        self._most_cells = WIDTH * min(_MOST_ROWS, _MOST_BYTES // row_bytes + 1)
        self._rows = Rows()
        self.is_implying = self._is_implied = implied_senders is not None
        self._near: Any = True
        names = tuple(readings()) if readings else ()
        self._pending: list[Any] = [
            Header(
                agents, links[0], layout.size, layout.fields, FORMAT, names, implied_senders or []
            )
        ]
        # Agreement is decided in the last tenth. An eighth leaves room for clocks that differ.
        kept = (role.rounds or 0) // 8 + 2
        fits = kept * 8 * (layout.size + 2) <= _MOST_FOR_JUDGE
        has_gaps = self._every > 1 or not self._keeps_states
        wanted = for_judge and has_gaps and fits and not role.faulty
        self._judged_from = role.rounds - kept if role.rounds and wanted else None
        self._states: list[tuple[int, float, bool, bytes]] = []
        self._first_round = self._noted = self.last_round = agent.round
        self._scheduled = [each for each in self._schedule() if each[0] >= agent.round]
        self._next_news = 0  # before this round, no step has an event or a state for the judge
        self._began = self._time = 0.0
        self._uncounted, self._noted_state = 0, -1
        inputs = agent.backlog or agent.overheard or agent.senses
        self._has_extras = bool(inputs or readings or agent.has_metrics)

    def note_start(self, time: float = 0.0) -> None:
        self._add_row(time)
        self._add_state(time)
        self.flush()

    def note_step(self, time: float) -> None:
        round = self.last_round = self._agent.round
        self._time = time
        if round >= self._next_news:
            self._note_news(round, time)
        if not round % self._every:
            if len(self._rows.cells) >= self._most_cells:  # not after: `close` needs a row
                self.flush(counted=self._uncounted + len(self._rows) >= _COUNT_EVERY)
            self._add_row(time)
            if self.is_implying:
                self.flush()

    def _note_news(self, round: int, time: float) -> None:
        if round == self._first_round + 1:
            self._began = time
        while self._scheduled and self._scheduled[0][0] <= round:
            self._announce(*self._scheduled.pop(0))
        if (near := self._agent.mailbox.near) is not None:
            self._announce(round, "out-of-range", self._near & ~near)
            self._announce(round, "in-range", near > self._near)
            self._near = near
        if self._judged_from is not None:
            episode = self._agent.config.run.episode
            is_logged = self._keeps_states and not round % self._every
            if is_logged or round >= self._judged_from or (episode and not round % episode):
                self._add_state(time)
        elif not self._agent.config.proximity:
            self._next_news = self._scheduled[0][0] if self._scheduled else sys.maxsize

    def note_event(self, kind: str, time: float, neighbor: int | None, detail: str = "") -> None:
        event = Event(kind, self._agent.round, time, self._agents[0], neighbor, detail)
        self._pending.append(event)
        self._is_implied &= kind != "deadline"  # a late value may then be of any earlier round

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
        agent, rows = self._agent, self._rows
        state = agent.state.tobytes() if self._keeps_states else None
        given = payload = None
        if self._keeps_all:
            inbox, weights = agent.inbox, agent.weights
            given = self._unknown_weights if weights is None else asarray(weights, float).tobytes()
            if inbox is None:
                links = len(self._unknown_weights) // 8
                payload = bytes(8 * links * agent.layout.width)
                rows.ages[len(rows)] = bytes(4 * links), bytes(links)
            else:
                if not (all_new := inbox.age is agent.mailbox.all_new):
                    rows.ages[len(rows)] = inbox.age.tobytes(), inbox.usable.tobytes()
                if not (all_new and self._is_implied):
                    payload = inbox.payload.tobytes()
            if type(agent.message) is not ndarray and self._every == 1:
                rows.sent[len(rows)] = as_sent(agent.message)
        if self._has_extras:
            self._add_metrics()
            if self._keeps_all and self._every == 1:
                self._add_other_inputs()
        self._noted = round = agent.round
        rows.cells += (round, time, agent.present, state, given, payload)

    def _add_metrics(self) -> None:
        metrics, batch = self._agent.metrics, self._links[1:]
        if self._readings:
            metrics = {**metrics, **self._readings()}
        if metrics:
            row = {name: np.full(batch, value, float).tobytes() for name, value in metrics.items()}
            self._rows.metrics[len(self._rows)] = row

    def _add_other_inputs(self) -> None:
        """What replay needs beside the newest values."""
        agent, rows, row = self._agent, self._rows, len(self._rows)

        def packed(arrays: Mapping[str, Array]) -> Packed:  # with agents on the last axis
            return pack(
                {name: a if self._links[1:] else a[..., None] for name, a in arrays.items()}
            )

        if agent.backlog and agent.inbox is not None:
            waves = agent.inbox.arrivals
            payload = np.array([wave.payload for wave in waves])
            usable = np.array([wave.usable for wave in waves], bool)
            rows.arrivals[row] = packed(
                {
                    "payload": payload.reshape(len(waves), *agent.inbox.payload.shape),
                    "usable": usable.reshape(len(waves), *self._links),
                }
            )
        if agent.overheard:
            rows.overheard[row] = packed(agent.overheard.arrays())
        if agent.senses and agent.senses.device:
            rows.device[row] = packed(agent.senses.device)
        if agent.senses and (sensed := agent.senses.sensed):
            rows.sensed[row] = sensed
            self._most_cells = min(self._most_cells, WIDTH * (_MOST_BYTES // len(sensed) + 1))

    def _add_state(self, time: float) -> None:
        """For the judge, where the rows alone cannot tell it enough."""
        agent = self._agent
        rows_suffice = self._keeps_states and self._judged_from is None
        if not rows_suffice and self._noted_state != agent.round:
            self._noted_state = agent.round
            self._states.append((agent.round, time, agent.present, agent.state.tobytes()))

    def flush(self, counted: bool = True) -> None:
        if self._states:
            *columns, states = zip(*self._states, strict=True)
            self._pending.append(States(*clock(*columns), memoryview(b"".join(states))))
            self._states = []
        if rows := self._rows:
            counts = self._counts() if counted else None
            self._pending.append(
                rows.as_steps(len(self._agents), self._links[0], counts, self._began)
            )
            self._rows, self._uncounted = Rows(), 0 if counted else self._uncounted + len(rows)
        if self._pending:
            records, self._pending = self._pending, []
            append(self._path, records)

    def note_last(self) -> None:
        """Record the last round however thin the log, unless an interrupt cut its step short."""
        if self._noted != self.last_round == self._agent.round:
            self._add_row(self._time)
        if self.last_round == self._agent.round:
            self._add_state(self._time)

    def close(self, ending: Ending, time: float) -> None:
        if ending.error:
            death = Event("died", self.last_round + 1, time, self._agents[0], None, ending.error)
            self._pending.append(death)
        self.flush()
        means = ending.means
        stored = None if means is None else {name: mean.tobytes() for name, mean in means.items()}
        append(self._path, [End(ending.status, ending.error, pack(ending.results), stored)])


def as_sent(message: Any) -> Sent | None:
    if not isinstance(message, Message):
        return None
    fields = {name: field.tobytes() for name, field in message.fields.items()}
    return Sent(
        message.value.tobytes(), fields, None if message.to is None else message.to.tobytes()
    )
