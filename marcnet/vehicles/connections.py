"""The sockets between a car and the lab computer: a `Server` on the car, and a `Line` to it.

On one machine they use ZeroMQ in a private folder. Between machines, each message goes both by
ZeroMQ under CURVE and as a sealed datagram, and the first copy counts: over TCP a lost packet
stalls all that follow, while UDP may be blocked. Both ways admit the coordinator's key alone.
"""

import math
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

import msgspec
import zmq
from msgspec.structs import replace

from marcnet.fleet.keys import coordinator_pair
from marcnet.transport.curve import Gatekeeper, pin
from marcnet.transport.datagrams import MAX_DATAGRAM, MAX_PAYLOAD, SealedChannel, claimed_sender
from marcnet.transport.endpoints import ANYWHERE, split
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.protocol import REQUESTS, GuardEndpoint, Heartbeat, Order, Request

REDIAL_AFTER = 2.0  # a connection to a machine that silently rebooted never recovers by itself
CALL_EVERY = 0.1  # seconds between a car's calls to an operator that it no longer hears
PURPOSE, MAX_AGE = "car", 1.0  # of a datagram
_BURST = 200  # messages read at once, so that a flood cannot starve the wheels
_PEERS = 16  # senders of datagrams that a car remembers


class Answer(Protocol):
    @property
    def clock(self) -> float:
        """The car's own, by which the newest answer is known."""


T = TypeVar("T")
A = TypeVar("A", bound=Answer)
Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]
Address = tuple[str, int]
Route = bytes | Address  # back to a sender, by ZeroMQ or by datagram


class Server:
    """The end that listens on a car. Its Context is its own."""

    def __init__(self, endpoint: GuardEndpoint) -> None:
        self._context: Context = zmq.Context()
        self.socket = _open(self._context, zmq.ROUTER)
        self._gate = Gatekeeper(self._context)
        self._credentials = endpoint.credentials
        self._datagrams: socket.socket | None = None
        self._channels: dict[Address, SealedChannel] = {}  # the bridge and `stop` share one key
        self._operator: Address | None = None
        self._called = -math.inf
        self._poller = zmq.Poller()
        for each in (self.socket, self._gate.socket):
            self._poller.register(each, zmq.POLLIN)
        if endpoint.datagrams is not None:
            self._datagrams = socket.socket(fileno=endpoint.datagrams)
            self._poller.register(endpoint.datagrams, zmq.POLLIN)
        try:
            if endpoint.private:  # first, since each address keeps the options it was bound with
                self.socket.bind(endpoint.private)
            if self._credentials:
                self._gate.serve(self.socket, self._credentials.own, self._credentials.admitted)
            if endpoint.listener is not None:
                self.socket.setsockopt(zmq.USE_FD, endpoint.listener)
            self.socket.bind(endpoint.address)
        except zmq.ZMQError:
            self.close()
            raise

    def requests(self, milliseconds: int) -> list[tuple[Route, Request]]:
        """Those that are waiting, or the first to come in this time."""
        if self._gate.socket in dict(self._poller.poll(milliseconds)):
            self._gate.answer()
        found: list[tuple[Route, Request]] = [*receive(self.socket, REQUESTS)]
        for datagram, sender in _receive_datagrams(self._datagrams):
            if request := self._unseal(datagram, sender, time.monotonic()):
                found.append((sender, request))
        return found

    def answer(self, route: Route, message: Answer) -> None:
        if isinstance(route, bytes):
            send(self.socket, message, route)
        elif self._datagrams and (channel := self._channels.get(route)):
            _send_datagram(self._datagrams, channel, message, route, time.monotonic())

    def call_operator(self, message: Answer) -> None:
        """Speak unasked if the operator has fallen silent: this machine's address may be new."""
        if self._operator and (channel := self._channels.get(self._operator)):
            now = time.monotonic()
            if now - max(channel.fresh_at, self._called) > CALL_EVERY:
                self._called = now
                self.answer(self._operator, message)

    def close(self) -> None:
        if self._datagrams:
            self._datagrams.close()
        self.socket.close()
        self._gate.close()  # or `term` would wait for its socket forever
        self._context.term()

    def _unseal(self, datagram: bytes, sender: Address, now: float) -> Request | None:
        key = claimed_sender(datagram)
        if not self._credentials or key not in self._credentials.admitted.values():
            return None
        channel = self._channels.get(sender)
        channel = channel or SealedChannel(self._credentials.own, key, PURPOSE, MAX_AGE)
        opened = channel.open(datagram, now)
        if not opened or not (request := _decode(opened.payload, REQUESTS)):
            return None
        if sender not in self._channels and len(self._channels) >= _PEERS:
            del self._channels[min(self._channels, key=lambda at: self._channels[at].fresh_at)]
        self._channels[sender] = channel
        if not opened.fresh:  # it is still answered, which lets the sender's next one be dated
            is_stop = isinstance(request, Order) and request.action == "stop"
            return request if is_stop else Order("report")
        if isinstance(request, Heartbeat):
            self._operator = sender
            if request.echo is not None:  # the channel's date does not age when answers are lost
                return replace(request, echo=now - opened.age)
        return request


class Line(Generic[A]):
    """A lasting connection to a car, and its newest answer. It follows the car to a new address."""

    def __init__(
        self,
        context: Context,
        contact: Contact,
        decoder: msgspec.msgpack.Decoder[A],
        patience: float = REDIAL_AFTER,
    ) -> None:
        self._context, self._decoder, self._patience = context, decoder, patience
        self.contact = contact
        self.answer: A | None = None
        self.heard = -math.inf  # when that came
        self._socket, self._connected_at = connect(context, contact), time.monotonic()
        self._datagrams: socket.socket | None = None
        if contact.fleet and contact.key:
            own = coordinator_pair(contact.fleet)
            self._channel = SealedChannel(own, contact.key, PURPOSE, MAX_AGE)
            self._datagrams = socket.socket(type=socket.SOCK_DGRAM)
            self._datagrams.bind((ANYWHERE, 0))

    def send(self, request: Request, now: float) -> None:
        if self._datagrams:
            _send_datagram(
                self._datagrams, self._channel, request, split(self.contact.address), now
            )
        send(self._socket, request)

    def listen(self, now: float) -> None:
        for _, answer in receive(self._socket, self._decoder):
            self._connected_at = now
            self._take(answer, now)
        for datagram, (interface, port) in _receive_datagrams(self._datagrams):
            opened = self._channel.open(datagram, time.monotonic())
            if opened and opened.fresh and (news := _decode(opened.payload, self._decoder)):
                # A machine with two addresses may answer from either, and has not moved.
                if now - self.heard > CALL_EVERY and port == split(self.contact.address)[1]:
                    self.move(interface)
                self._take(news, now)
        if now - self._connected_at > self._patience:
            self._redial()

    def move(self, interface: str) -> None:
        """The car's machine has this address now."""
        address = f"tcp://{interface}:{split(self.contact.address)[1]}"
        if address != self.contact.address:
            self.contact = replace(self.contact, address=address)
            self._redial()

    def close(self, linger: int = 0) -> None:
        self._socket.close(linger)
        if self._datagrams:
            self._datagrams.close()

    def _take(self, answer: A, now: float) -> None:
        if self.answer is None or answer.clock > self.answer.clock:
            self.answer, self.heard = answer, now

    def _redial(self) -> None:
        self._socket.close()
        self._socket, self._connected_at = connect(self._context, self.contact), time.monotonic()


def connect(context: Context, contact: Contact) -> Socket:
    own = coordinator_pair(contact.fleet) if contact.fleet else None
    dealer = _open(context, zmq.DEALER)
    try:
        if own and contact.key:
            pin(dealer, own, contact.key)
        dealer.connect(contact.address)
    except zmq.ZMQError:
        dealer.close()
        raise
    return dealer


def send(through: Socket, message: object, *route: bytes) -> None:
    """Never waits: a full queue means that the other end is not listening."""
    with suppress(zmq.Again):
        through.send_multipart([*route, msgspec.msgpack.encode(message)], zmq.DONTWAIT)


def receive(source: Socket, decoder: msgspec.msgpack.Decoder[T]) -> Iterator[tuple[bytes, T]]:
    """The well-formed messages that are waiting, each with the route back to its sender."""
    with suppress(zmq.Again):
        for _ in range(_BURST):
            frames = source.recv_multipart(zmq.DONTWAIT)
            if message := _decode(frames[-1], decoder):
                yield frames[0], message


def _open(context: Context, kind: int) -> Socket:
    opened = context.socket(kind)
    opened.linger = 0
    opened.maxmsgsize = 1 << 16
    opened.sndhwm = opened.rcvhwm = 100
    opened.connect_timeout, opened.reconnect_ivl = 250, 10
    return opened


def _decode(data: bytes, decoder: msgspec.msgpack.Decoder[T]) -> T | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return decoder.decode(data)
    return None


def _send_datagram(
    through: socket.socket, channel: SealedChannel, message: object, to: Address, now: float
) -> None:
    if len(payload := msgspec.msgpack.encode(message)) <= MAX_PAYLOAD:
        with suppress(OSError):  # the network is down, or a firewall refuses it
            through.sendto(channel.seal(payload, now), socket.MSG_DONTWAIT, to)


def _receive_datagrams(source: socket.socket | None) -> list[tuple[bytes, Address]]:
    found: list[tuple[bytes, Address]] = []
    with suppress(OSError):
        while source and len(found) < _BURST:
            found.append(source.recvfrom(MAX_DATAGRAM, socket.MSG_DONTWAIT))
    return found
