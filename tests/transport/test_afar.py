"""A link between machines: datagrams on real sockets, and the age of what was held up."""

import asyncio
import os
import socket

import msgpack
import numpy as np
import pytest

from marcnet.core.inbox import Layout
from marcnet.transport import datagram_sockets
from marcnet.transport.datagram_sockets import DatagramPublisher, DatagramSubscriber
from marcnet.transport.datagrams import SealedChannel
from marcnet.transport.keys import Credentials, passing_keys
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.transit import FIELD, STAMP

KEYS, DAY = passing_keys(["ann", "bob", "eve"]), 86400.0


def bound():
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", 0))
    udp.setblocking(False)
    return udp


async def test_no_forged_repeated_or_late_datagram_gives_a_frame(monkeypatch):
    now, frames, loop = [5.0], asyncio.Queue(), asyncio.get_running_loop()
    monkeypatch.setattr(datagram_sockets, "monotonic", lambda: now[0])
    with bound() as air, bound() as listener:  # all passes through `air`
        ann = listener.getsockname()
        credentials = Credentials(KEYS.pair("ann"), KEYS.admitting(["bob"]))
        publisher = DatagramPublisher(os.dup(listener.fileno()), credentials)
        keys = KEYS.pair("bob"), KEYS.public["ann"]
        subscriber = DatagramSubscriber(air.getsockname(), keys, frames.put_nowait, pytest.fail)
        greeting, bob = await loop.sock_recvfrom(air, 2000)
        air.sendto(greeting, ann)
        air.sendto(await loop.sock_recv(air, 2000), bob)
        while not publisher._addresses:
            subscriber.pulse()
            air.sendto(await loop.sock_recv(air, 2000), ann)
            await asyncio.sleep(0)
        subscriber.read()

        async def sealed(frame):
            publisher.send(frame)
            while len(datagram := await loop.sock_recv(air, 2000)) == len(greeting):
                pass
            return datagram

        air.sendto(first := await sealed(b"first"), bob)
        assert await frames.get() == b"first"
        late = await sealed(b"late")
        now[0] += 0.3
        eve = SealedChannel(KEYS.pair("eve"), KEYS.public["bob"], f"frames of {keys[1]}", 1)
        for datagram in (first, late, eve.seal(b"forged", now[0]), b"", await sealed(b"last")):
            air.sendto(datagram, bob)
        assert await frames.get() == b"last"
        publisher.close()
        subscriber.close()


def stamped(round, made, sent):
    return msgpack.packb([1, 1, round, 0, bytes(8), {FIELD: STAMP.pack(made, sent)}])


def test_a_frame_that_was_stuck_comes_with_its_age_though_the_clocks_differ():
    link = Neighbor("me", Layout(1, {}), 20, in_step=False, afar=True)
    # Under way for 10 ms, then for 660 ms; the third is a repeat of a value 0.1 s old.
    for round, made, sent, came in [(0, 0, 0, 0.01), (1, 0.05, 0.05, 0.71), (2, 0.7, 0.8, 0.81)]:
        link.accept(stamped(round, DAY + made, DAY + sent), came, 0)
    np.testing.assert_allclose([age for *_, age in link.pending], [0, 0.65, 0.1], atol=1e-3)


@pytest.mark.parametrize("times", [(np.nan, 0), (0, np.inf), (-np.inf, 0), (1, 0)])
def test_an_impossible_time_is_ignored(times):
    link = Neighbor("me", Layout(1, {}), 20, in_step=False, afar=True)
    for round, stamp in enumerate([times, (0, 0)]):
        link.accept(stamped(round, *stamp), 0.0, 0)
    assert [age for *_, age in link.pending] == [0, 0]
