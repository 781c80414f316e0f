"""The ZeroMQ ends of an agent: one publisher, and one subscriber for each neighbor.

Plain sockets are driven from the event loop through `zmq.FD`, which is edge-triggered: every
reader drains its socket, and looks again after a send, which can swallow the edge.
There are no ZMTP heartbeats, which abort the process when a reader stalls, and no CONFLATE,
which cannot take the multipart message that a faulty neighbor may send.
"""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

import zmq
from numpy import ndarray
from zmq.utils.monitor import recv_monitor_message

from marcnet.core.arrays import Array
from marcnet.core.inbox import Layout
from marcnet.core.message import Message
from marcnet.transport import frames
from marcnet.transport.curve import Gatekeeper, pin, sender
from marcnet.transport.frames import Frame, encode
from marcnet.transport.keys import Credentials, KeyPair
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.transit import FIELD, STAMP
from marcnet.transport.window import Window

# The wrappers' enums and keyword handling cost more than the calls themselves.
_Plain: Any = zmq.backend.Socket
_get, _receive, _send = _Plain.get, _Plain.recv, _Plain.send
_EVENTS, _MORE, _READABLE = int(zmq.EVENTS), int(zmq.RCVMORE), int(zmq.POLLIN)

READS_PER_TURN = 256  # then the other links get theirs
JUNK_PER_PULSE = 1000  # then the socket is not read until the next pulse
_QUEUE = 64  # frames that libzmq holds for a reader


class Publisher:
    """Publishes, keeps the rounds that a late subscriber needs, and tracks who has used them."""

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        address: str,
        listener: int | None,
        receivers: Sequence[str],
        window: int,
        on_progress: Callable[[], None],
        credentials: Credentials | None = None,
        send_copy: Callable[[bytes, bool], None] | None = None,
    ) -> None:
        """`window` is 1 in async mode, where only the newest round matters.

        With `send_copy`, frames carry their time, and it is given each, and whether that is new.
        """
        self._send_copy, self._made_at = send_copy, 0.0
        self._receivers, self._on_progress = receivers, on_progress
        self.window = Window(window, receivers)
        self._epoch = secrets.randbits(32)
        self._history: deque[Frame] = deque(maxlen=window)
        self.flags = 0
        self._reads = self._resends = 0
        self._resend_due = self._sent = False
        self.socket = context.socket(zmq.XPUB)
        self.socket.setsockopt(zmq.XPUB_VERBOSE, 1)
        self.socket.setsockopt(zmq.SNDHWM, 4 * window + 64)
        self.socket.setsockopt(zmq.RCVHWM, _QUEUE)
        self.socket.setsockopt(zmq.MAXMSGSIZE, 4096)
        self.socket.setsockopt(zmq.LINGER, 200)
        self._gate = Gatekeeper(context) if credentials else None
        if self._gate and credentials:
            self._gate.serve(self.socket, credentials.own, credentials.admitted)
            self._gate.attach()
        if listener is not None:
            self.socket.setsockopt(zmq.USE_FD, listener)
        self.socket.bind(address)
        asyncio.get_running_loop().add_reader(self.socket.FD, self._on_readable)

    def publish(
        self,
        round: int,
        message: Array | Message | None,
        layout: Layout,
        position: Array | None = None,
    ) -> None:
        if isinstance(message, ndarray):
            frame = Frame(1, self._epoch, round, 0, message.tobytes())
        else:
            frame = frames.frame_of(message, self._epoch, round, self._receivers, layout)
        if position is not None:
            frame = frames.placed(frame, position)
        self._history.append(frame)
        self._sent = True
        if self._send_copy:
            self._made_at = monotonic()
            self._transmit(frame)
        else:
            _send(self.socket, encode(frame))

    def _transmit(self, frame: Frame) -> None:
        if self._send_copy:
            frame.fields = {**(frame.fields or {}), FIELD: STAMP.pack(self._made_at, monotonic())}
        _send(self.socket, data := encode(frame))
        if self._send_copy:
            self._send_copy(data, not frame.flags)

    def repeat(self, since: int = frames.LAST_ROUND) -> None:
        """Send the newest frame again, after any that are kept from round `since` on."""
        for frame in self._history:
            newest = frame is self._history[-1]
            if newest or frame.round >= since:
                frame.flags = frames.REPEAT | (self.flags if newest else 0)
                self._transmit(frame)

    def pulse(self) -> None:
        self._reads = self._resends = 0
        if not self._sent:
            self.repeat()
        self._sent = False
        self.read()

    def _on_readable(self) -> None:
        self.read()
        self._on_progress()

    def read(self) -> None:
        most = JUNK_PER_PULSE * (len(self._receivers) + 1)
        while True:
            while _get(self.socket, _EVENTS) & _READABLE and self._reads < most:
                self._reads += 1
                if self._gate:
                    frame = self.socket.recv(copy=False)
                    self._hear(frame.bytes, sender(frame))
                else:
                    self._hear(_receive(self.socket))
            # A subscriber that has just connected, or reconnected, has missed what was in flight.
            if not self._resend_due or self._resends > len(self._receivers):
                return
            self._resend_due, self._resends = False, self._resends + 1
            self.repeat(self.window.oldest_needed)

    def _hear(self, data: bytes, key_holder: str | None = None) -> None:
        if data[:1] == frames.SUBSCRIBE:
            self._resend_due = True
        elif data[:1] == frames.ACKNOWLEDGE:
            try:
                name, round = frames.decode_acknowledgement(data[1:])
            except frames.Undecodable:
                return
            if name == key_holder or not self._gate:
                self.window.acknowledge(name, round, monotonic())

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self.socket.FD)
        self.socket.close()
        if self._gate:
            self._gate.close()


class Subscriber:
    """The subscriber of one link. The sender is known by this connection, not by what it says."""

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        address: str,
        neighbor: Neighbor,
        largest_frame: int | None,
        own_round: Callable[[], int],
        on_progress: Callable[[], None],
        keys: tuple[KeyPair, str] | None = None,
        wait: float = 0.02,
    ) -> None:
        """`largest_frame` is None for a process of our own on this machine: it needs no guard.

        `keys` are our own and the sender's public one, if it publishes under CURVE.
        `take_frame` may keep the event loop waiting for `wait` seconds.
        """
        self.neighbor, self._keys, self._wait = neighbor, keys, wait
        self._context, self.address, self._largest = context, address, largest_frame
        self._own_round, self._on_progress = own_round, on_progress
        self._loop = asyncio.get_running_loop()
        self._junk, self._wakes_loop = 0, True
        self._monitor: zmq.Socket[bytes] | None = None
        self._dial()

    def _dial(self) -> None:
        self.socket = socket = self._context.socket(zmq.XSUB)
        socket.setsockopt(zmq.LINGER, 0)
        socket.setsockopt(zmq.RCVHWM, _QUEUE)
        socket.setsockopt(zmq.SNDHWM, _QUEUE)
        socket.setsockopt(zmq.RECONNECT_IVL, 10)
        socket.setsockopt(zmq.RCVTIMEO, round(1000 * self._wait))
        if self._keys:
            pin(socket, *self._keys)
        if self._largest:
            socket.setsockopt(zmq.CONNECT_TIMEOUT, 250)
            socket.setsockopt(zmq.HANDSHAKE_IVL, 1500)
            socket.setsockopt(zmq.MAXMSGSIZE, self._largest)
            events = zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
            name = f"inproc://monitor-{secrets.token_hex(8)}"
            socket.monitor(name, events)
            self._monitor = self._context.socket(zmq.PAIR)
            self._monitor.setsockopt(zmq.RCVHWM, 0)  # a full monitor would block libzmq's thread
            self._monitor.connect(name)
        socket.connect(self.address)
        socket.send(frames.SUBSCRIBE)
        if self._wakes_loop:
            self._loop.add_reader(socket.FD, self._on_readable)
        self._loop.call_soon(self._on_readable)

    def stop_waking_loop(self) -> None:
        """From now on, frames wait in the socket until a step or a pulse reads them."""
        self._wakes_loop = False
        self._loop.remove_reader(self.socket.FD)

    def redial(self) -> None:
        """A subscriber never recovers from a silent reboot, and holds a partition's backlog."""
        self.close()
        self._dial()

    def close(self) -> None:
        self._loop.remove_reader(self.socket.FD)
        if self._monitor:
            self.neighbor.rejected += self._was_cut_off(self._monitor)
            self.socket.monitor(None, 0)
            self._monitor.close(0)
        self.socket.close()

    @staticmethod
    def _was_cut_off(monitor: zmq.Socket[bytes]) -> bool:
        """An oversize frame leaves one trace: libzmq disconnects, and does not try again."""
        event = None
        while monitor.poll(0):
            event = recv_monitor_message(monitor)["event"]
        return event == zmq.EVENT_DISCONNECTED

    def acknowledge(self, name: str, round: int) -> None:
        _send(self.socket, frames.ACKNOWLEDGE + encode((name, round)))

    def pulse(self) -> None:
        self._junk = 0
        self.read()

    def _on_readable(self) -> None:
        if not self.socket.closed and self.read():
            self._on_progress()

    def read(self) -> bool:
        """Drain the socket, within its share of time. Returns whether anything came."""
        socket, reads = self.socket, 0
        while _get(socket, _EVENTS) & _READABLE and self._junk < JUNK_PER_PULSE:
            if reads == READS_PER_TURN:
                self._loop.call_soon(self._on_readable)
                break
            reads += 1
            self.take_frame(self._own_round(), monotonic())
        return reads > 0

    def take_frame(self, own_round: int, now: float) -> None:
        """Take one frame, waiting briefly. The descriptor may then be quiet until a `read`."""
        socket = self.socket
        try:
            data = _receive(socket)
        except zmq.Again:
            return
        if self._largest and _get(socket, _MORE):
            while _get(socket, _MORE):
                _receive(socket)
            data = b""
        if not self.neighbor.accept(data, now, own_round):
            self._junk += 1
