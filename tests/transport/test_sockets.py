"""The two ends of a link, on real sockets in one event loop."""

import asyncio

import numpy as np
import pytest
import zmq

from marcnet.core.inbox import Layout
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.sockets import Publisher, Subscriber


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


@pytest.fixture
async def ends():
    with zmq.Context() as context:
        publisher = Publisher(context, "tcp://127.0.0.1:*", None, ["me"], 8, lambda: None)
        for round in range(5):
            publisher.publish(round, np.array([float(round)]), Layout(1, {}))
        neighbor = Neighbor("me", Layout(1, {}), None, in_step=True)
        address = publisher.socket.last_endpoint.decode()
        subscriber = Subscriber(context, address, neighbor, 2**16, lambda: 0, lambda: None)
        yield publisher, subscriber
        subscriber.close()
        publisher.close()


async def test_a_late_subscriber_misses_nothing_and_nor_does_one_that_reconnects(ends):
    publisher, subscriber = ends
    await until(lambda: subscriber.neighbor.newest == 4)
    subscriber.redial()
    publisher.publish(5, np.array([5.0]), Layout(1, {}))
    await until(lambda: publisher.pulse() or subscriber.neighbor.newest == 5)
    assert [round for round, _, _ in subscriber.neighbor.pending] == [0, 1, 2, 3, 4, 5]
    assert (subscriber.neighbor.lost, subscriber.neighbor.rejected) == (0, 0)


async def test_a_receivers_round_reaches_its_senders_window(ends):
    publisher, subscriber = ends
    subscriber.acknowledge("me", 2)
    await until(lambda: publisher.window.is_full(9, heard_since=0.0))
