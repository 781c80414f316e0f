"""Recomputes each agent of a run from what it really received."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from marcnet import usercode
from marcnet.core.agent import Agent, AgentDied, Ending
from marcnet.core.arrays import Array, wrap
from marcnet.core.inbox import Inbox
from marcnet.core.mailbox import COUNTS
from marcnet.core.message import Message
from marcnet.core.overheard import Overheard
from marcnet.core.plugins import is_batch_safe, is_built_in, omniscient_faults
from marcnet.errors import InputError
from marcnet.records.folder import Fate, create_folder, log_path, write_manifest
from marcnet.records.log import Block, Log, Packed, Sent, unpack
from marcnet.records.measures import store_outcome
from marcnet.records.outcome import conclude, finite
from marcnet.records.recorder import Recorder
from marcnet.records.run import Run, read_lives
from marcnet.simulation.attempts import as_a_program
from marcnet.simulation.batch_check import CheckedBatch
from marcnet.topology.catalog import Catalog, check_admission
from marcnet.topology.document import Document
from marcnet.topology.population import Population
from marcnet.topology.resolved import Topology
from marcnet.topology.tolerated_faults import with_tolerated_faults
from marcnet.usercode.snapshot import has_a_name

TOLERANCE = 1e-9  # relative; machines differ in the last digits of exp and the like


@dataclass(frozen=True)
class Difference:
    agent: str
    round: int
    recorded: list[float | None]
    replayed: list[float | None]
    error: str | None = None  # in place of those two: a traceback, or what the logs lack
    part: str = "state"  # or "message", or one of its fields


@dataclass(frozen=True)
class Replay:
    steps: int
    difference: Difference | None  # the earliest
    run: Run | None  # what another behavior made of the messages
    messages_checked: bool = True  # a log of format 1 does not hold what its agent sent


def replay_run(run: Run, behavior: Any, out: str | Path | None) -> Replay:
    # The code as it is now, not as it was: a stored run is a test of it.
    code = usercode.Snapshot.beside(run.topology.source)
    at_hand = run.topology.code.objects if run.topology.code else {}
    code.objects.update({name: each for name, each in at_hand.items() if not has_a_name(name)})
    topology = replace(run.topology, code=code)
    if topology.run.record_every > 1:
        raise InputError(f"{run.folder}: a thinned log cannot be replayed; set run.record_every=1")
    if topology.run.record != "all":
        raise InputError(f"{run.folder}: its logs lack what the agents heard; set run.record=all")
    if not any(block.round[-1] for block in run.blocks()):
        raise InputError(f"{run.folder}: its logs hold no step, so there is nothing to replay")
    topology.use_code()
    if behavior is not None:
        topology = _with_behavior(topology, code.adopt(behavior))
    for role in topology.roles:
        for plugin in role.plugins:
            Catalog.load(plugin.reference, f"{run.folder}: {plugin.kind}")
    if behavior is not None:
        _check_logs_serve(run, topology)
    folder = None
    if out or behavior is not None:
        folder = create_folder(out, f"{Path(topology.source).stem}-replay.toml")
        write_manifest(folder, "sim", topology, run.manifest.agents)

    population, steps, differences = Population([topology]), 0, list(_gaps(run))
    with np.errstate(all="ignore"), as_a_program(population):
        for logs in run.lives:
            for life, log in enumerate(logs):
                agents = log.header.agents
                batched = len(agents) > 1 and is_batch_safe(topology.role(agents[0]))
                for columns in [np.arange(len(agents))] if batched else range(len(agents)):
                    player = _Player(population, log, np.asarray(columns))
                    difference = player.play(folder, life)
                    steps += player.steps
                    differences += [difference] if difference else []
    if folder:
        replayed = Run(folder)
        outcome = conclude(topology, read_lives(folder), replayed.logged_fates)
        store_outcome(topology, folder, outcome)
    first = min(differences, key=lambda difference: difference.round, default=None)
    has_messages = all(logs[0].header.format > 1 for logs in run.lives)
    return Replay(steps, first, Run(folder) if folder else None, has_messages)


def _gaps(run: Run) -> Iterator[Difference]:
    """Where the logs hold less than the agents did."""
    logged = {agent: logs for logs in run.lives for agent in logs[0].header.agents}
    whole = {id(logs): _first_missing_round(logs) for logs in run.lives}
    for agent in np.flatnonzero(~run.topology.external).tolist():
        name, logs = run.names[agent], logged.get(agent)
        fate = run.outcome.fates.get(name, Fate("finished"))
        # One that died in `setup` has no log. In format 1, nobody ended that of a killed one.
        excused = fate.status in ("died", "stalled", "absent") or fate.restarts > 0
        if logs and (logs[0].header.format > 1 or not excused):
            if (round := whole[id(logs)]) is not None:
                yield Difference(name, round, [], [], "its log is cut short or damaged there")
        elif not excused:
            yield Difference(name, 0, [], [], "its log is missing")


def _first_missing_round(logs: list[Log]) -> int | None:
    for log in logs:
        expected = None
        for block in log.blocks():
            if expected not in (None, block.round[0]):
                return expected
            expected = int(block.round[-1]) + 1
        if not log.end():
            return expected or 0
    return None


def _with_behavior(topology: Topology, behavior: Any) -> Topology:
    document = Document(Path(topology.source), {}, typed=repr(behavior))
    catalog = Catalog(document, topology.run.context(topology.source))
    plugin = catalog.plugin(behavior, "behavior", "--behavior")
    if set(catalog.state_sizes) - {topology.size}:
        raise InputError(f"--behavior: {plugin.kind} does not fit states of size {topology.size}")
    roles = [r if r.faulty or r.pinned else replace(r, behavior=plugin) for r in topology.roles]
    topology = with_tolerated_faults(replace(topology, roles=tuple(roles)))
    check_admission(topology)
    return topology


def _check_logs_serve(run: Run, topology: Topology) -> None:
    """Another law may ask for messages that the recorded one let go."""
    for log in (log for logs in run.lives for log in logs):
        role, counts = topology.role(log.header.agents[0]), log.counts()
        if role.faulty or counts is None:
            continue
        cls = usercode.load(role.behavior.reference)
        for member, count in (("backlog", "superseded"), ("silence_means_unchanged", "expired")):
            if getattr(cls, member) and counts[COUNTS.index(count)].any():
                raise InputError(
                    f"--behavior: {role.behavior.kind} sets {member}, but {run.folder} lacks the "
                    f"messages that it counts as {count}"
                )


class _Player:
    """Steps one agent of a log, or all of its batch, through the recorded inboxes."""

    def __init__(self, population: Population, log: Log, columns: Array) -> None:
        self._population, self._log, self._columns = population, log, columns
        self._members = np.array(np.array(log.header.agents)[columns])
        self._names = population.names[self._members.ravel()]
        self.steps = 0
        self._overheard: Packed | None = None  # in the round that is being played
        self._device: Packed | None = None

    @cached_property
    def _counts(self) -> Array:
        """The messages met the same fate as in the run, since they are the same."""
        counts = self._log.counts()
        assert counts is not None  # the first block has them
        return counts[..., self._columns]

    def _rows(self) -> Iterator[tuple[Block, int]]:
        return ((block, row) for block in self._log.blocks() for row in range(len(block.round)))

    def _create(self, round: int) -> Agent:
        config = self._population.config(self._members)
        overhear = self._overhear if omniscient_faults(config.role) else None
        read = self._read_device if self._population.has_device[self._members.flat[0]] else None
        if self._members.ndim and not is_built_in(config.role):
            return CheckedBatch(self._population, self._members, round, True, overhear, read)
        return Agent(config, round, True, overhear, read)

    def _own(self, packed: Packed) -> dict[str, Array]:
        return {name: array[..., self._columns] for name, array in unpack(packed).items()}

    def _overhear(self) -> Overheard:
        if self._overheard is None:
            raise AgentDied("its fault is omniscient now, but was not in the run")
        _, names, faulty = self._population.honest_beside(self._members)
        return Overheard.from_arrays(names, faulty, self._own(self._overheard))

    def _read_device(self) -> dict[str, Array]:
        if self._device is None:
            raise LookupError("the law reads its device now, but had not by this round of the run")
        return self._own(self._device)

    def play(self, folder: Path | None, life: int) -> Difference | None:
        """Returns the first difference. With a `folder`, it goes on, and logs there."""
        agent, recorder, first, round, time = None, None, None, 0, 0.0
        end = self._log.end()
        try:
            for block, row in self._rows():
                round, time = int(block.round[row]), float(block.time[row])
                self._overheard, self._device = block.overheard.get(row), block.device.get(row)
                if agent is None:
                    agent = self._create(round)
                    if folder:
                        agents = self._members.ravel().tolist()
                        path = log_path(folder, agents[0], life)
                        recorder = Recorder(path, agents, agent, lambda: self._counts)
                        recorder.note_start(time)
                else:
                    if agent.senses and agent.has_sensor:
                        missing = LookupError("the law has a `sense` now, but had none in the run")
                        agent.senses.ahead = block.sensed.get(row, missing)
                    agent.step(time, self._inbox(agent, block, row))
                    self.steps += self._members.size
                    if recorder:
                        recorder.note_step(time)
                first = first or self._compare(agent, block, row)
                if first and not recorder:
                    break
            ending = Ending(end.status, end.error) if end else Ending("stopped")
            if agent and ending.status in ("finished", "stopped"):
                ending = agent.end(ending.status)
        except AgentDied as death:
            ending = Ending("died", str(death))
            first = first or Difference(self._names[0], round, [], [], str(death))
        finally:
            if agent:
                agent.close()
        if recorder:
            recorder.close(ending, time)
        return first

    def _inbox(self, agent: Agent, block: Block, row: int) -> Inbox:
        payload, age, usable = (
            np.ascontiguousarray(column[row][..., self._columns])
            for column in (block.payload, block.age, block.usable)
        )
        arrivals = None
        if agent.backlog and row in block.arrivals:
            logged = self._own(block.arrivals[row])
            arrivals = self._laid_out(agent, logged["payload"], axis=2), logged["usable"]
        elif agent.backlog:  # the recorded law kept only the newest
            new = usable & (age == 0)
            waves = slice(int(new.any()))
            arrivals = (
                (self._laid_out(agent, payload, 1) * new[:, None])[None][waves],
                new[None][waves],
            )
        return agent.inbox_of(self._laid_out(agent, payload, axis=1), age, usable, arrivals)

    def _laid_out(self, agent: Agent, payload: Array, axis: int) -> Array:
        """With the fields that the agent has now."""
        if agent.layout.fields != self._log.layout.fields:
            positions = agent.layout.positions_in(self._log.layout)
            payload = payload.take(positions, axis)
            payload.swapaxes(0, axis)[positions < 0] = 0
        return payload

    def _compare(self, agent: Agent, block: Block, row: int) -> Difference | None:
        state = block.state[row]
        parts: list[tuple[str, Array, Any]] = [("state", state, agent.state)]
        both_bare = row not in block.sent and type(agent.message) is np.ndarray
        if self._log.header.format > 1 and not both_bare:
            parts += self._message_parts(
                agent, block.sent.get(row, Sent(state.tobytes(), {}, None))
            )
        for part, recorded, replayed in parts:
            recorded = recorded[..., self._columns]
            if recorded.shape == replayed.shape and (recorded == replayed).all():
                continue
            was, now = (np.reshape(each, (-1, self._members.size)) for each in (recorded, replayed))
            rows = np.lcm(len(was), len(now))  # a value for everyone, against one for each
            same = np.zeros((1, self._members.size), bool)
            if rows:
                was, now = (np.tile(each, (rows // len(each), 1)) for each in (was, now))
                if part == "message" and agent.config.run.circle:
                    now = np.where(np.isclose(wrap(now - was), 0), was, now)
                same = np.isclose(now, was, TOLERANCE, 1e-300, equal_nan=True)
            if not same.all():
                column = int(same.all(axis=0).argmin())
                old, new = ([finite(x) for x in each[:, column]] for each in (was, now))
                return Difference(self._names[column], int(block.round[row]), old, new, None, part)
        return None

    def _message_parts(self, agent: Agent, sent: Sent | None) -> list[tuple[str, Array, Any]]:
        """Each part of the message as it was, for all the log's agents, and as it is now."""
        width, batch, message = len(self._log.header.agents), self._members.shape, agent.message
        if message is not None and not isinstance(message, Message):
            message = Message(message)

        def stored(data: bytes, dtype: str = "<f8") -> Array:
            return np.frombuffer(data, dtype).reshape(-1, width)

        was_to = stored(sent.to, "?") if sent and sent.to else np.full((1, width), bool(sent))
        to = np.full((1, *batch), message is not None)
        if message and message.to is not None and message.to.size:
            to = message.to
        parts = [("message's receivers", was_to, to)]
        if sent and message:
            parts.append(("message", stored(sent.value), message.value))
            for name in sorted(sent.fields.keys() | message.fields.keys()):
                now = message.fields.get(name, np.zeros((0, *batch)))
                parts.append((f"field {name!r}", stored(sent.fields.get(name, b"")), now))
        return parts
