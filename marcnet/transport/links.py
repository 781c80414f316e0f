"""All of one agent's links: what they deliver to its mailbox, and which of them are alive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

import numpy as np
import zmq

from marcnet.core.agent import Agent
from marcnet.core.arrays import Array
from marcnet.runtime.control import Timing
from marcnet.transport import frames
from marcnet.transport.curve import Credentials, KeyPair
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.sockets import Publisher, Subscriber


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
        self._silent = [False] * len(senders)
        self._kept = [False] * len(senders)
        self._awake_since = self._pulsed_at = monotonic()
        self._stuck_at = (-1, 0.0)  # a round, and when a pulse first found us there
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
        if round < self.publisher.limit:
            return True
        since = monotonic() - self._timing.deadline
        held = self.publisher.must_wait(round, 0.0 if self._awake_since > since else since)
        return not held or self._waited(monotonic()) > 3 * self._timing.patience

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

    def pulse(self, now: float, judging: bool) -> None:
        """Show that we are alive and, once the run is under way, see who else is."""
        timing = self._timing
        if not judging or now - self._pulsed_at > 3 * timing.pulse:
            self._awake_since = now  # silence counts only while we were listening
        self._pulsed_at = now
        if self._stuck_at[0] != self._agent.round or not judging:
            self._stuck_at = (self._agent.round, now)
        if not self._finished:
            self.publisher.flags = frames.WAITING if self._lockstep and self._waited(now) else 0
        self.publisher.pulse()
        self.acknowledge()
        for row, subscriber in enumerate(self._subscribers):
            subscriber.pulse()
            if judging and not subscriber.neighbor.final:
                self._judge(row, subscriber, now)

    def _waited(self, now: float) -> float:
        round, since = self._stuck_at
        return now - max(since, self._awake_since) if round == self._agent.round else 0.0

    def _judge(self, row: int, subscriber: Subscriber, now: float) -> None:
        neighbor, timing = subscriber.neighbor, self._timing
        silence = now - max(neighbor.heard_at, self._awake_since)
        dialing = (
            subscriber.dialed_at > neighbor.heard_at
        )  # a new subscriber keeps trying by itself
        if silence > timing.redial and (
            not dialing or now - subscriber.dialed_at > 5 * timing.redial
        ):
            subscriber.redial(now)
        if silence > timing.deadline and not self._silent[row]:
            self._silent[row] = True
            self._on_event("silent", row)
        elif self._silent[row] and now - neighbor.heard_at < timing.deadline:
            self._silent[row] = False
            self._on_event("back", row)
        if self._lockstep and neighbor.is_awaited(self._agent.round):
            # One that waits for another must get the time to give that one up first.
            patience = timing.patience * (3 if neighbor.waiting else 1)
            if silence > timing.deadline or self._waited(now) > patience:
                neighbor.given_up = True
                self._on_event("deadline", row)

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
