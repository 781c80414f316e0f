"""What passes between a guard and the lab computer, and the sockets that carry it.

A guard listens on one address. The bridge and `marcnet stop` connect to it, and it answers every
request with its `Status`. On the lab computer that address is in a private folder; on another
machine it is under CURVE, and admits the coordinator's key alone.
"""

import time
from contextlib import suppress
from typing import Generic, Literal, TypeVar

import msgspec
import zmq
from msgspec import Struct

from marcnet.fleet.keys import coordinator_pair
from marcnet.transport.curve import Credentials, Gatekeeper, pin
from marcnet.vehicles.boards import Telemetry
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.tracking.natnet import Pose

T = TypeVar("T")
Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]


REDIAL_AFTER = 2.0  # a connection to a machine that silently rebooted never recovers by itself


class GuardEndpoint(Struct, frozen=True):
    """Where a guard listens."""

    address: str
    listener: int | None = None  # a descriptor that is bound there already
    credentials: Credentials | None = None

    @property
    def descriptors(self) -> list[int]:
        return [] if self.listener is None else [self.listener]


class Contact(Struct, frozen=True):
    """How to reach a guard. It holds no secret, so it may be stored."""

    address: str
    fleet: str | None = None  # whose coordinator's key to show, on another machine
    key: str | None = None  # the guard's public one


class Plan(Struct, frozen=True):
    """All that an agent needs to drive its car."""

    name: str
    cars: Cars
    car: Car
    endpoint: GuardEndpoint


class Heartbeat(Struct, frozen=True, tag=True):
    """The operator's heartbeat, with this car's pose and the positions of the cars close to it.

    `echo` repeats the clock in the guard's last answer. The guard dates the message by it, so one
    that sat in a queue is known to be old although the machines' clocks do not agree.
    """

    bridge: int
    echo: float | None
    pose: Pose | None = None
    pose_age: float = 0.0
    others: tuple[tuple[float, float], ...] = ()
    halted: bool = False  # a stop is in force, which may not have reached this guard directly


class Order(Struct, frozen=True, tag=True):
    """Arming is for one bridge: another operator's heartbeat does not set the car going."""

    action: Literal["arm", "disarm", "stop", "release", "report"]
    bridge: int = 0


class Status(Struct, frozen=True):
    clock: float  # the guard's own
    hold: str | None = "starting"  # why the wheels are held, or None while they are driven
    unready: str | None = "starting"  # what would hold them though armed and commanded
    armed_for: int | None = None  # a bridge
    stopped: bool = False
    limited: bool = True
    heading: float | None = None
    pose: Pose | None = None
    telemetry: Telemetry = Telemetry()
    address: str = ""
    error: str | None = None  # why the guard has ended


def _open(context: Context, kind: int) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.maxmsgsize = 1 << 16
    socket.sndhwm = socket.rcvhwm = 100
    socket.connect_timeout, socket.reconnect_ivl = 250, 10
    return socket


def connect(context: Context, contact: Contact) -> Socket:
    own = coordinator_pair(contact.fleet) if contact.fleet else None
    socket = _open(context, zmq.DEALER)
    try:
        if own and contact.key:
            pin(socket, own, contact.key)
        socket.connect(contact.address)
    except zmq.ZMQError:
        socket.close()
        raise
    return socket


class Server:
    """The end that listens on a car. Its Context is its own."""

    def __init__(self, endpoint: GuardEndpoint) -> None:
        self._context: Context = zmq.Context()
        self.socket = _open(self._context, zmq.ROUTER)
        self._gate = Gatekeeper(self._context)
        self._poller = zmq.Poller()
        for socket in (self.socket, self._gate.socket):
            self._poller.register(socket, zmq.POLLIN)
        if endpoint.credentials:
            self._gate.serve(self.socket, endpoint.credentials.own, endpoint.credentials.admitted)
        if endpoint.listener is not None:
            self.socket.setsockopt(zmq.USE_FD, endpoint.listener)
        try:
            self.socket.bind(endpoint.address)
        except zmq.ZMQError:
            self.close()
            raise

    def requests(self, milliseconds: int) -> list[tuple[bytes, Heartbeat | Order]]:
        """Those that are waiting, or the first to come in this time."""
        if self._gate.socket in dict(self._poller.poll(milliseconds)):
            self._gate.answer()
        return receive(self.socket, REQUESTS)

    def close(self) -> None:
        self.socket.close()
        self._gate.close()  # or `term` would wait for its socket forever
        self._context.term()


class Line(Generic[T]):
    """A lasting connection to a car, and its latest answer."""

    def __init__(
        self,
        context: Context,
        contact: Contact,
        decoder: msgspec.msgpack.Decoder[T],
        patience: float = REDIAL_AFTER,
    ) -> None:
        self._context, self._contact, self._decoder = context, contact, decoder
        self._patience = patience
        self.heard = time.monotonic()
        self.socket = connect(context, contact)
        self.answer: T | None = None

    def listen(self, now: float) -> None:
        for _, answer in receive(self.socket, self._decoder):
            self.answer, self.heard = answer, now
        if now - self.heard > self._patience:
            self.socket.close()
            self.socket = connect(self._context, self._contact)
            self.answer, self.heard = None, now


def send(socket: Socket, message: object, *route: bytes) -> None:
    """Never waits: a full queue means that the other end is not listening."""
    with suppress(zmq.Again):
        socket.send_multipart([*route, msgspec.msgpack.encode(message)], zmq.DONTWAIT)


def receive(socket: Socket, decoder: msgspec.msgpack.Decoder[T]) -> list[tuple[bytes, T]]:
    """The well-formed messages that are waiting, each with the route back to its sender."""
    messages = []
    with suppress(zmq.Again):
        for _ in range(200):  # bounded, so that a flood cannot starve the wheels
            frames = socket.recv_multipart(zmq.DONTWAIT)
            with suppress(msgspec.DecodeError, UnicodeError):
                messages.append((frames[0], decoder.decode(frames[-1])))
    return messages


REQUESTS: msgspec.msgpack.Decoder[Heartbeat | Order] = msgspec.msgpack.Decoder(Heartbeat | Order)
STATUSES = msgspec.msgpack.Decoder(Status)
