"""The two ends of a link, on real sockets in one event loop."""

import asyncio

import numpy as np
import pytest
import zmq

from marcnet.core.inbox import Layout
from marcnet.runtime.neighbor import Neighbor
from marcnet.runtime.sockets import Inlet, Outlet


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


@pytest.fixture
async def ends():
    with zmq.Context() as context:
        outlet = Outlet(context, "tcp://127.0.0.1:*", None, ["me"], 8, lambda: None)
        for round in range(5):
            outlet.publish(round, np.array([float(round)]), Layout(1, {}))
        neighbor = Neighbor("me", Layout(1, {}), None, in_step=True)
        address = outlet.socket.last_endpoint.decode()
        inlet = Inlet(context, address, neighbor, 2**16, lambda: 0, lambda: None)
        yield outlet, inlet
        inlet.close()
        outlet.close()


async def test_a_late_subscriber_misses_nothing_and_nor_does_one_that_reconnects(ends):
    outlet, inlet = ends
    await until(lambda: inlet.neighbor.newest == 4)
    inlet.redial(0.0)
    outlet.publish(5, np.array([5.0]), Layout(1, {}))
    await until(lambda: outlet.pulse() or inlet.neighbor.newest == 5)
    assert [round for round, _, _ in inlet.neighbor.pending] == [0, 1, 2, 3, 4, 5]
    assert (inlet.neighbor.lost, inlet.neighbor.rejected) == (0, 0)


async def test_a_sender_waits_at_the_edge_of_its_window_for_a_live_receiver_only(ends):
    outlet, inlet = ends
    inlet.acknowledge("me", 2)
    await until(lambda: outlet.must_wait(9, heard_since=0.0))
    assert not outlet.must_wait(8, heard_since=0.0)
    assert not outlet.must_wait(9, heard_since=float("inf"))
    inlet.acknowledge("me", 3)
    await until(lambda: not outlet.must_wait(9, heard_since=0.0))
