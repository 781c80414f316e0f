"""All of one agent's links: the sockets, joined to the rules and to its mailbox."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

import numpy as np
import zmq

from marcnet.core.agent import Agent
from marcnet.core.arrays import Array
from marcnet.transport import frames
from marcnet.transport.curve import Credentials, KeyPair
from marcnet.transport.liveness import Liveness
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.sockets import Publisher, Subscriber
from marcnet.transport.timing import Timing


@dataclass(frozen=True)
class Sender:
    address: str
    rate: float
    audience: int
    local: bool  # a process of this run on this machine
    keys: tuple[KeyPair, str] | None  # the receiver's own, and this sender's public one


class Links:
    def __init__(
        self,
        agent: Agent,
        address: str,
        listener: int | None,
        credentials: Credentials | None,
        senders: Sequence[Sender],
        timing: Timing,
        on_progress: Callable[[], None],
        on_event: Callable[[str, int | None], None],
    ) -> None:
        self._agent, self._timing, self._on_event = agent, timing, on_event
        config, layout = agent.config, agent.layout
        self._lockstep = lockstep = config.run.lockstep
        window = frames.window(layout.size)
        self._acknowledge_every = window // 4
        self._shape = (len(senders), layout.width)
        self._nothing = bytes(8 * layout.width)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, 8 * len(senders) + 16)
        self.publisher = Publisher(
            self._context,
            address,
            listener,
            config.receivers,
            window if lockstep else 1,
            on_progress,
            credentials,
        )
        self.neighbors = [
            Neighbor(
                config.name, layout, None if lockstep else each.rate, lockstep and not agent.round
            )
            for each in senders
        ]
        self._subscribers = [
            Subscriber(
                self._context,
                each.address,
                neighbor,
                None if each.local else frames.largest_frame(layout.width, each.audience),
                lambda: agent.round,
                on_progress,
                each.keys,
            )
            for each, neighbor in zip(senders, self.neighbors, strict=True)
        ]
        self._kept = [False] * len(senders)
        self._liveness = Liveness(self.neighbors, timing, lockstep, monotonic())
        self._finished = False
        self.publish()
        self.publisher.read()

    def publish(self) -> None:
        round = self._agent.round
        self.publisher.publish(round, self._agent.message, self._agent.layout)
        if self._lockstep and round % self._acknowledge_every == 0:
            self.acknowledge()
            self.read()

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
                if neighbor.is_awaited(round) and monotonic() < wait_until:
                    subscriber.take_frame(round)
                if neighbor.newest < round:
                    subscriber.read()
                    if neighbor.is_awaited(round):
                        return False
        window, liveness = self.publisher.window, self._liveness
        if round < window.limit:
            return True
        self.publisher.read()
        now = monotonic()
        since = now - self._timing.deadline
        held = window.is_full(round, 0.0 if liveness.awake_since > since else since)
        return not held or liveness.waited(round, now) > 3 * self._timing.patience

    def deliver_round(self) -> None:
        round = self._agent.round
        parts = [neighbor.take(round) for neighbor in self.neighbors]
        self._deliver(parts, round, 0.0)
        if None in parts:
            self._keep_final_values()

    def deliver_all(self, now: float) -> None:
        self.read()
        while any(neighbor.pending for neighbor in self.neighbors):
            wave = [n.pending.popleft() if n.pending else (0, None, now) for n in self.neighbors]
            rounds, parts, times = zip(*wave, strict=True)
            self._deliver(parts, np.array(rounds), now - np.array(times))
        self._keep_final_values()

    def _deliver(
        self, parts: Sequence[bytes | None], rounds: int | Array, waited: float | Array
    ) -> None:
        sent = None
        if None in parts:
            sent = np.array([part is not None for part in parts])
            parts = [part or self._nothing for part in parts]
        payload = np.ndarray(self._shape, np.float64, b"".join(parts))  # type: ignore[arg-type]
        self._agent.mailbox.receive(payload, rounds, sent, waited)

    def _keep_final_values(self) -> None:
        final = [each.final and each.spoke_last and not each.pending for each in self.neighbors]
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
        self.publisher.close()
        self._context.term()
