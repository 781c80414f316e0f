"""All of one agent's links: the sockets, joined to the rules and to its mailbox."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from time import monotonic
from typing import Any

import numpy as np
import zmq

from marcnet.core.agent import Agent
from marcnet.core.arrays import Array
from marcnet.core.proximity import Readings
from marcnet.transport import frames
from marcnet.transport.endpoints import split
from marcnet.transport.keys import Credentials, KeyPair
from marcnet.transport.liveness import Liveness
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.positions import Trail
from marcnet.transport.sockets import Publisher, Subscriber
from marcnet.transport.timing import Timing

_RESEND_AFTER = 0.015  # seconds; a slow sender's datagram goes twice, since one may be lost
_FEW_FRAMES = 8  # for each of an agent's steps; a socket's queue holds many times that

_array: Any = np.ndarray
_join: Any = b"".join
_FLOAT = np.dtype(np.float64)


@dataclass(frozen=True)
class Sender:
    address: str
    rate: float
    audience: int
    local: bool  # a process of this run on this machine
    keys: tuple[KeyPair, str] | None  # the receiver's own, and this sender's public one
    # For one of ours on another machine: its IPv4 address as a number, once that has changed.
    moved_to: Array | None = None


class _Afar:
    """A link from another machine: its datagrams, and where its sender is by now."""

    def __init__(
        self, sender: Sender, subscriber: Subscriber, agent: Agent, on_progress: Callable[[], None]
    ) -> None:
        from marcnet.transport.datagram_sockets import DatagramSubscriber

        def take(frame: bytes) -> None:
            if subscriber.neighbor.accept(frame, monotonic(), agent.round):
                on_progress()

        assert sender.keys and sender.moved_to is not None
        self._subscriber, self._moved_to, self._told = subscriber, sender.moved_to, 0
        self.datagrams = DatagramSubscriber(split(sender.address), sender.keys, take, self._move)

    def pulse(self) -> None:
        if (told := int(self._moved_to[0])) != self._told:
            self._told = told
            self._move(str(IPv4Address(told)))
        self.datagrams.pulse()

    def _move(self, interface: str) -> None:
        old, port = self.datagrams.address
        if interface != old:
            self.datagrams.address = (interface, port)
            self._subscriber.address = f"tcp://{interface}:{port}"
            self._subscriber.redial()


class Links:
    def __init__(
        self,
        agent: Agent,
        address: str,
        listener: int | None,
        datagram_socket: int | None,
        credentials: Credentials | None,
        senders: Sequence[Sender],
        timing: Timing,
        on_progress: Callable[[], None],
        on_event: Callable[[str, int | None], None],
        readings: Readings | None = None,
    ) -> None:
        self._agent, self.timing, self._on_event = agent, timing, on_event
        config, layout = agent.config, agent.layout
        self._lockstep = lockstep = config.run.lockstep
        window = frames.window(layout.size)
        self._acknowledge_every = window // 4
        self._shape = (len(senders), layout.width)
        self._nothing = bytes(8 * layout.width)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, 8 * len(senders) + 16)
        self._datagrams = None
        if datagram_socket is not None and credentials:
            from marcnet.transport.datagram_sockets import DatagramPublisher

            self._datagrams = DatagramPublisher(datagram_socket, credentials)
        self.publisher = Publisher(
            self._context,
            address,
            listener,
            config.receivers,
            window if lockstep else 1,
            on_progress,
            credentials,
            self._send_copy if self._datagrams and not lockstep else None,
        )
        self.neighbors = [
            Neighbor(
                config.name,
                layout,
                None if lockstep else each.rate,
                lockstep and not agent.round,
                each.moved_to is not None,
            )
            for each in senders
        ]
        self._proximity, self._readings = config.proximity, readings
        if config.proximity:
            for neighbor in self.neighbors:
                neighbor.trail = Trail(config.proximity, 2 * window + 2)
        self._subscribers = [
            Subscriber(
                self._context,
                each.address,
                neighbor,
                None if each.local else frames.largest_frame(layout.width, each.audience),
                lambda: agent.round,
                on_progress,
                each.keys,
                timing.wait,
            )
            for each, neighbor in zip(senders, self.neighbors, strict=True)
        ]
        self._afar = [
            _Afar(each, subscriber, agent, on_progress)
            for each, subscriber in zip(senders, self._subscribers, strict=True)
            if each.moved_to is not None
        ]
        self._patient = [
            subscriber
            for each, subscriber in zip(senders, self._subscribers, strict=True)
            if each.local
            and each.rate <= _FEW_FRAMES * (config.role.rate or 0)
            and not agent.mailbox.delays
        ]
        self._kept = [False] * len(senders)
        self._liveness = Liveness(self.neighbors, timing, lockstep, monotonic())
        self._finished = False
        self.publish()
        self.publisher.read()

    def publish(self) -> None:
        agent = self._agent
        position = self._position() if self._proximity else None
        self.publisher.publish(agent.round, agent.message, agent.layout, position)
        if self._lockstep and not agent.round % self._acknowledge_every:
            self.acknowledge()
            self.read()

    def _send_copy(self, frame: bytes, is_new: bool) -> None:
        assert self._datagrams
        self._datagrams.send(frame)
        if is_new and (self._agent.config.role.rate or 0) < 0.5 / _RESEND_AFTER:
            asyncio.get_running_loop().call_later(_RESEND_AFTER, self._datagrams.send, frame)

    def acknowledge(self) -> None:
        round = frames.LAST_ROUND if self._finished else self._agent.round
        for subscriber in self._subscribers if self._lockstep else ():
            subscriber.acknowledge(self._agent.config.name, round)

    def read(self) -> None:
        for subscriber in self._subscribers:
            subscriber.read()

    def round_is_complete(self, wait_until: float) -> bool:
        """Until that moment, a missing frame is waited for here, inside libzmq.

        That takes a quarter less time than a trip through the event loop. If this returns False,
        the link that holds up the round has been drained, so its next frame will wake the loop.
        """
        round = self._agent.round
        for subscriber in self._subscribers:
            neighbor = subscriber.neighbor
            if neighbor.newest < round:
                if neighbor.is_awaited(round) and (now := monotonic()) < wait_until:
                    subscriber.take_frame(round, now)
                if neighbor.newest < round:
                    subscriber.read()
                    if neighbor.is_awaited(round):
                        return False
        return round < self.publisher.window.limit or self._window_has_room(round)

    def _window_has_room(self, round: int) -> bool:
        window, liveness = self.publisher.window, self._liveness
        self.publisher.read()
        now = monotonic()
        since = now - self.timing.deadline
        held = window.is_full(round, 0.0 if liveness.awake_since > since else since)
        return not held or liveness.waited(round, now) > 3 * self.timing.patience

    def deliver_round(self) -> None:
        round = self._agent.round
        if self._proximity:
            self._find_who_is_near(round)
        if self._agent.backlog:  # it wants those too that a deadline has left behind
            self._deliver_waves(round - 1, None)
        parts = []
        for neighbor in self.neighbors:
            parts.append(neighbor.take(round))
        if None in parts:
            self._deliver(parts, round, 0.0)
            self._keep_final_values()
        else:
            self._agent.mailbox.receive(_array(self._shape, _FLOAT, _join(parts)), round)

    def read_only_at_steps(self) -> bool:
        """Spare an async agent a wake-up for each frame. Returns whether all links allow that.

        One does unless its frames' times of arrival matter, or they could fill its queue.
        """
        for subscriber in self._patient:
            subscriber.stop_waking_loop()
        return len(self._patient) == len(self._subscribers)

    def deliver_all(self, now: float) -> None:
        self.read()
        for each in self._afar:
            each.datagrams.read()
        if self._proximity:
            self._find_who_is_near(frames.LAST_ROUND)
        self._deliver_waves(frames.LAST_ROUND, now)
        for neighbor in self.neighbors:
            if neighbor.final:
                return self._keep_final_values()

    def _deliver_waves(self, last: int, now: float | None) -> None:
        """All that is pending up to the `last` round, oldest first."""
        mailbox, more = self._agent.mailbox, True
        while more:
            wave, came, more = [], False, False
            for neighbor in self.neighbors:
                pending = neighbor.pending
                if pending and pending[0][0] <= last:
                    wave.append(pending.popleft())
                    came, more = True, more or bool(pending)
                else:
                    wave.append((0, None, now or 0.0, 0.0))
            if not came:
                return
            rounds, parts, times, ages = zip(*wave)  # noqa: B905 (they are all of four)
            late = None
            if any(ages):  # in our own steps, and bounded, since a sender may lie about it
                steps = np.array(ages) * (self._agent.config.role.rate or 0)
                late = np.minimum(steps, 2**30).astype(np.int32)
            waited = now - np.array(times) if now and mailbox.delays else 0.0
            self._deliver(parts, np.array(rounds) if mailbox.draws else 0, waited, late)

    def _position(self) -> Array:
        assert self._proximity
        return self._proximity.position(self._agent.state, self._readings)

    def _find_who_is_near(self, round: int) -> None:
        assert self._proximity
        own = self._position()
        senders = np.array([each.trail.at(round) for each in self.neighbors if each.trail])
        self._agent.mailbox.near = self._proximity.near(own, senders.reshape(-1, len(own)))

    def _deliver(
        self,
        parts: Sequence[bytes | None],
        rounds: int | Array,
        waited: float | Array,
        late: Array | None = None,
    ) -> None:
        sent = None
        if None in parts:
            sent = np.array([part is not None for part in parts])
            parts = [part or self._nothing for part in parts]
        payload = _array(self._shape, _FLOAT, _join(parts))
        self._agent.mailbox.receive(payload, rounds, sent, waited, late)

    def _keep_final_values(self) -> None:
        final = [each.has_spoken_its_last for each in self.neighbors]
        if final != self._kept:
            self._kept = final
            self._agent.mailbox.keep_forever(np.array(final))

    def pulse(self, now: float, under_way: bool) -> None:
        """Show that we are alive and, once the run is under way, see who else is."""
        round = self._agent.round
        self.acknowledge()
        for subscriber in self._subscribers:
            subscriber.pulse()
        for finding, row in self._liveness.pulse(now, round, under_way):
            if finding == "redial":
                self._subscribers[row].redial()
            else:
                self._on_event(finding, row)
        if not self._finished:
            is_waiting = self._lockstep and self._liveness.waited(round, now)
            self.publisher.flags = frames.WAITING if is_waiting else 0
        self.publisher.pulse()
        for each in filter(None, (self._datagrams, *self._afar)):
            each.pulse()

    def keep_alive(self) -> None:
        """For while the behavior keeps the event loop from its pulse."""
        self.publisher.flags = 0
        self.publisher.repeat()
        self.acknowledge()

    def finish(self) -> None:
        self._finished, self.publisher.flags = True, frames.FINAL
        self.publisher.repeat()
        self.acknowledge()

    def counts(self) -> Array:
        """The mailbox's counts, with what happened to frames before they reached it."""
        counts = self._agent.mailbox.counts()
        before = [(n.skipped, n.lost, n.skipped, n.rejected) for n in self.neighbors]
        counts[:4] += np.array(before, np.int64).reshape(-1, 4).T
        return counts

    def close(self) -> None:
        for subscriber in self._subscribers:
            subscriber.close()
        for each in filter(None, (self._datagrams, *(each.datagrams for each in self._afar))):
            each.close()
        self.publisher.close()
        self._context.term()
