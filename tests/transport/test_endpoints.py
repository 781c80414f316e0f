"""Which links are keyed, and what a key lets its holder do. All on loopback."""

import asyncio
import struct
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

import marcnet
from marcnet.core.inbox import Layout
from marcnet.fleet.runs import trusted_replies
from marcnet.fleet.startup import read_startup
from marcnet.runtime.control import Bound, Report, as_line
from marcnet.topology.experiment import Experiment
from marcnet.transport.curve import pin
from marcnet.transport.endpoints import Endpoints
from marcnet.transport.keys import Credentials, KeyPair, passing_keys
from marcnet.transport.neighbor import Neighbor
from marcnet.transport.sockets import Publisher, Subscriber
from tests.commands import FIG1, booted

CHAIN = 'graph.edges = [["a", "b"], ["b", "c"], ["c", "x"]]\ndefaults.behavior = "average"\n'
KEY = passing_keys(["x"]).public["x"]


@pytest.mark.parametrize(
    ("settings", "keyed"),
    [
        ({}, ""),
        ({"run.transport": "curve"}, "abcx"),
        ({"agents.a.address": "tcp://127.0.0.1:5600"}, ""),
        ({"agents.a.address": "tcp://0.0.0.0:5600"}, "a"),
        ({"agents.a.host": "car1", "agents.b.host": "car1", "run.transport": "tcp"}, "b"),
        ({"agents.x": {"external": True, "address": "tcp://rover:5600", "key": KEY}}, "cx"),
        ({"agents.a": {"external": True, "address": "tcp://rover:5600", "key": KEY}}, "ab"),
    ],
)
def test_whatever_another_machine_can_reach_is_keyed(write, settings, keyed):
    topology = Experiment(write(CHAIN), settings).topology()
    assert "".join(np.array(topology.names)[Endpoints(topology).keyed]) == keyed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agents.x": {"external": True, "address": "tcp://rover:5600"}}, "give its public"),
        ({"agents.x": {"external": True, "address": "ipc://x"}, "agents.c.host": "h"}, "public"),
        ({"agents.x": {"external": True, "address": "ipc://x", "key": "short"}}, "40 characters"),
        ({"agents.a": {"address": "tcp://127.0.0.1:1", "host": "h"}}, "cannot reach"),
    ],
)
def test_a_link_that_could_not_be_keyed_is_refused(write, settings, message):
    with pytest.raises(marcnet.InputError, match=message):
        Endpoints(Experiment(write(CHAIN), settings).topology()).check()


def test_every_transport_gives_the_same_run(workdir):
    settings = {"run": {"mode": "lockstep", "rounds": 300, "deadline": 20}}
    for transport in ("tcp", "curve"):
        run = marcnet.up(FIG1, settings | {"run.transport": transport})
        np.testing.assert_allclose(run.states, marcnet.sim(FIG1, settings).states, atol=1e-12)
        process = run.manifest.agents["0"]
        assert process.address.startswith("tcp://127.0.0.1:")
        assert bool(process.key) == (transport == "curve")


def test_an_external_agent_hears_and_is_heard_by_its_key(write, start):
    own = KeyPair(*(key.decode() for key in zmq.curve_keypair()))
    with zmq.Context() as context, context.socket(zmq.XPUB) as out, context.socket(zmq.SUB) as sub:
        out.linger = sub.linger = 0
        out.rcvtimeo = sub.rcvtimeo = 60_000
        out.curve_secretkey, out.curve_server = own.secret.encode(), True
        out.bind("tcp://127.0.0.1:*")
        address = out.last_endpoint.decode()
        file = write(f"""
            run.transport = "curve"
            graph.edges = [["x", "a"], ["a", "x"]]
            defaults = {{ behavior = "average", initial = 0 }}
            agents.x = {{ external = true, address = "{address}", key = "{own.public}" }}
        """)
        start("up", file, "--out", "run")
        agent = booted("run")["a"]
        pin(sub, own, agent["key"])
        sub.subscribe(b"")
        sub.connect(agent["address"])
        out.recv()
        while struct.unpack("<d", msgpack.unpackb(sub.recv())[4])[0] < 0.4:
            out.send(msgpack.packb([1, 1, 0, 1, struct.pack("<d", 1.0)]))


async def test_a_neighbor_with_a_valid_key_cannot_acknowledge_as_another():
    keys = passing_keys(["sender", "ann", "bob"])
    credentials = Credentials(keys.pair("sender"), keys.admitting(["ann", "bob"]))
    with zmq.Context() as context:
        publisher = Publisher(
            context, "tcp://127.0.0.1:*", None, ["ann", "bob"], 8, int, credentials
        )
        neighbor, address = (
            Neighbor("bob", Layout(1, {}), None, True),
            publisher.socket.last_endpoint,
        )
        own = keys.pair("bob"), keys.public["sender"]
        bob = Subscriber(context, address.decode(), neighbor, 2**16, int, int, own)
        try:
            bob.acknowledge("ann", 2)  # which would hold the sender at round 9
            bob.acknowledge("bob", 5)
            async with asyncio.timeout(60):
                while not publisher.window.is_full(12, heard_since=0.0):
                    await asyncio.sleep(0.001)
            assert not publisher.window.is_full(9, heard_since=0.0)
        finally:
            bob.close()
            publisher.close()


def test_a_host_is_believed_only_about_its_own_agents(write):
    topology = Experiment(write(CHAIN), {"agents.a.host": "car1"}).topology()
    own = [Bound({"a": "tcp://a:1"}), Report(0, "running", 7)]
    others = [Bound({"b": "tcp://a:1"}), Report(1, "died", 7), Report(99, "died", 7)]
    lines = [*map(as_line, own + others), b'{"type": "Rep\0\0']
    assert list(trusted_replies(lines, topology, "car1")) == own


def test_the_stored_startup_still_opens():
    startup = read_startup((Path(__file__).parents[1] / "fleet/samples/startup.json").read_bytes())
    assert startup.launch.addresses == {"a": "tcp://192.0.2.1:24600", "b": "tcp://192.0.2.2:24600"}
