"""The UDP side of a link between machines, beside ZeroMQ's.

Over TCP, one lost packet stalls all behind it, so in async mode a frame that fits goes this way
too. A receiver greets its sender at every pulse. Each end answers to wherever the other's fresh
datagrams come from, which also follows a host whose address changes.
"""

import asyncio
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import monotonic

from marcnet.transport.datagrams import MAX_DATAGRAM, MAX_PAYLOAD, SealedChannel, claimed_sender
from marcnet.transport.keys import Credentials, KeyPair

MAX_AGE = 0.25  # seconds; a datagram that may be older is dropped
_READS_PER_TURN = 64  # then the event loop goes on, so that a flood cannot stall the agent

Address = tuple[str, int]


def _channel(own: KeyPair, peer: str, sender: str) -> SealedChannel:
    return SealedChannel(own, peer, f"frames of {sender}", MAX_AGE)


class _Socket:
    def __init__(self, udp: socket.socket, on_readable: Callable[[], None]) -> None:
        self._udp = udp
        udp.setblocking(False)
        asyncio.get_running_loop().add_reader(udp, on_readable)

    def _send(self, datagram: bytes, address: Address) -> None:
        with suppress(OSError):  # no route, or a full buffer: as good as lost
            self._udp.sendto(datagram, address)

    def _waiting(self) -> Iterator[tuple[bytes, Address]]:
        with suppress(OSError):
            for _ in range(_READS_PER_TURN):
                yield self._udp.recvfrom(MAX_DATAGRAM)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._udp)
        self._udp.close()


class DatagramPublisher(_Socket):
    def __init__(self, descriptor: int, credentials: Credentials) -> None:
        """The socket is bound to the port number of the agent's TCP address."""
        super().__init__(socket.socket(fileno=descriptor), self._answer)
        own = credentials.own
        self._channels = {
            key: _channel(own, key, own.public) for key in credentials.admitted.values()
        }
        self._addresses: dict[SealedChannel, Address] = {}
        self._has_sent = False

    def send(self, frame: bytes) -> None:
        if len(frame) <= MAX_PAYLOAD:
            self._has_sent = True
            for channel, address in self._addresses.items():
                self._send(channel.seal(frame, monotonic()), address)

    def pulse(self) -> None:
        if not self._has_sent:
            self.send(b"")
        self._has_sent = False

    def _answer(self) -> None:
        for datagram, address in self._waiting():
            channel = self._channels.get(claimed_sender(datagram))
            if channel and (greeting := channel.open(datagram, monotonic())):
                if greeting.fresh:
                    self._addresses[channel] = address
                else:  # it has yet to learn our clock
                    self._send(channel.seal(b"", monotonic()), address)


class DatagramSubscriber(_Socket):
    def __init__(
        self,
        address: Address,
        keys: tuple[KeyPair, str],
        on_frame: Callable[[bytes], None],
        on_move: Callable[[str], None],
    ) -> None:
        """`keys` are our own and the sender's public one. `on_move` gets the sender's new IP."""
        super().__init__(socket.socket(type=socket.SOCK_DGRAM), self.read)
        self.address, self._on_frame, self._on_move = address, on_frame, on_move
        self._channel = _channel(*keys, sender=keys[1])
        self.pulse()

    def pulse(self) -> None:
        self._send(self._channel.seal(b"", monotonic()), self.address)

    def read(self) -> None:
        for datagram, address in self._waiting():
            if (opened := self._channel.open(datagram, monotonic())) and opened.fresh:
                if address[0] != self.address[0]:
                    self._on_move(address[0])
                if opened.payload:
                    self._on_frame(opened.payload)
