"""What a car takes from the air: nothing forged, repeated or late may keep it driving."""

import socket
import time
from contextlib import closing, contextmanager

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from marcnet.transport.datagrams import SealedChannel
from marcnet.transport.keys import COORDINATOR, Credentials, passing_keys
from marcnet.vehicles.connections import MAX_AGE, PURPOSE, Server
from marcnet.vehicles.protocol import GuardEndpoint, Heartbeat, Order, Status
from tests.vehicles.rig import wait_for

KEYS = passing_keys(["car", "neighbor"])


def udp():
    opened = socket.socket(type=socket.SOCK_DGRAM)
    opened.bind(("127.0.0.1", 0))
    opened.settimeout(30)
    return opened


class Air:
    """A car's server, and a laptop that has learnt its clock."""

    def __init__(self, server, address, laptop):
        self.server, self.address, self.laptop = server, address, laptop
        self.channel = self.channel_of(COORDINATOR)
        laptop.sendto(self.seal(Order("report")), address)
        ((route, _),) = wait_for(lambda: server.requests(10))
        server.answer(route, Status(0.0))
        assert self.channel.open(laptop.recv(2000), time.monotonic())

    def channel_of(self, name):
        return SealedChannel(KEYS.pair(name), KEYS.public["car"], PURPOSE, MAX_AGE)

    def seal(self, request, ago=0.0, channel=None):
        payload = msgspec.msgpack.encode(request)
        return (channel or self.channel).seal(payload, time.monotonic() - ago)

    def taken(self, *datagrams, source=None):
        """The requests, other than for a report, that the car gets out of these."""
        last, found = Order("stop"), []
        for datagram in (*datagrams, self.seal(last)):
            (source or self.laptop).sendto(datagram, self.address)
        wait_for(lambda: found.extend(r for _, r in self.server.requests(10)) or last in found)
        return [r for r in found if r != last and getattr(r, "action", "") != "report"]


@contextmanager
def on_air():
    car, credentials = udp(), Credentials(KEYS.pair("car"), KEYS.admitting([COORDINATOR]))
    car.setblocking(False)
    address = car.getsockname()
    endpoint = GuardEndpoint("tcp://127.0.0.1:*", None, credentials, car.detach())
    with closing(Server(endpoint)) as server, udp() as laptop:
        yield Air(server, address, laptop)


def test_a_heartbeat_counts_once_and_is_dated_by_when_it_was_sealed():
    with on_air() as air, udp() as elsewhere:
        beat, sealed = air.seal(Heartbeat(1, 1e9), ago=0.1), time.monotonic() - 0.1
        (taken,) = air.taken(beat, beat)
        assert taken.echo <= sealed
        assert air.taken(beat, source=elsewhere) == []
        assert air.taken(air.seal(Heartbeat(1, None)))[0].echo is None


def test_of_late_datagrams_only_a_stop_counts():
    with on_air() as air:
        late = [Heartbeat(1, 0.0), Order("release"), Order("arm"), stop := Order("stop")]
        assert air.taken(*(air.seal(request, ago=2 * MAX_AGE) for request in late)) == [stop]


@given(st.binary(max_size=200), st.integers(0, 999), st.integers(1, 255))
def test_nothing_forged_or_damaged_counts(noise, at, flip):
    with on_air() as air:
        good = air.seal(Heartbeat(1, 0.0))
        damaged = bytearray(good)
        damaged[at % len(good)] ^= flip
        forged = air.seal(Order("stop"), channel=air.channel_of("neighbor"))
        disguised = good[:32] + forged[32:]
        nonsense = air.channel.seal(noise, time.monotonic())
        assert not air.taken(noise, damaged, good[: at % len(good)], forged, disguised, nonsense)
