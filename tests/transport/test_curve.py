import asyncio
import gc
import time
import weakref

import pytest
import zmq

from marcnet.transport.curve import Gatekeeper, pin, sender
from marcnet.transport.keys import KeyPair

ANN, BOB, EVE, OWN = (KeyPair(*(key.decode() for key in zmq.curve_keypair())) for _ in range(4))
REFUSALS = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_DISCONNECTED
)


class Bench:
    """Real sockets on loopback."""

    def __init__(self):
        self.context = zmq.Context()
        self.gate = Gatekeeper(self.context)
        self.sockets = []

    def socket(self, kind):
        self.sockets.append(self.context.socket(kind))
        self.sockets[-1].linger = 0
        return self.sockets[-1]

    def server(self, kind, own, **admitted):
        socket = self.socket(kind)
        self.gate.serve(socket, own, {name: pair.public for name, pair in admitted.items()})
        socket.bind("tcp://127.0.0.1:*")
        return socket

    def client(self, kind, server, own, pinned=OWN):
        """The socket, and one that becomes readable once it is turned away."""
        socket = self.socket(kind)
        if own:
            pin(socket, own, pinned.public)
        refusals = socket.get_monitor_socket(REFUSALS)
        self.sockets.append(refusals)
        socket.connect(server.last_endpoint)
        if kind == zmq.XSUB:
            socket.send(b"\x01")
        return socket, refusals

    def wait(self, socket):
        deadline = time.monotonic() + 20
        while not socket.poll(5):
            assert time.monotonic() < deadline
            self.gate.answer()
        return socket


@pytest.fixture
def bench():
    bench = Bench()
    gate = weakref.ref(bench.gate)
    yield bench
    for socket in bench.sockets:
        if not socket.closed:
            socket.monitor(None, 0)
    gate().close()  # `destroy` does not know of its socket
    bench.context.destroy(linger=0)


@pytest.mark.parametrize(
    "key",
    [None, EVE, KeyPair(ANN.public, EVE.secret)],
    ids=["no key", "unknown key", "a neighbor's public key"],
)
def test_a_stranger_gets_nothing(bench, key):
    publisher = bench.server(zmq.XPUB, OWN, ann=ANN)
    publisher.xpub_verbose = True
    stranger, refusals = bench.client(zmq.XSUB, publisher, key)
    bench.wait(refusals)
    neighbor, _ = bench.client(zmq.XSUB, publisher, ANN)
    assert sender(bench.wait(publisher).recv(copy=False)) == "ann"
    publisher.send(b"state")
    assert bench.wait(neighbor).recv() == b"state"
    assert not stranger.poll(50)
    assert not publisher.poll(0)


def test_a_sender_is_known_by_its_key_whatever_it_calls_itself(bench):
    router = bench.server(zmq.ROUTER, OWN, **{"ann": ANN, "bob's car é": BOB})
    liar = bench.socket(zmq.DEALER)
    liar.routing_id = b"ann"
    pin(liar, BOB, OWN.public)
    liar.connect(router.last_endpoint)
    liar.send(b"I am ann")
    claimed, message = bench.wait(router).recv_multipart(copy=False)
    assert (claimed.bytes, sender(message)) == (b"ann", "bob's car é")


def test_a_valid_key_cannot_publish_in_anothers_place(bench):
    impostor = bench.server(zmq.XPUB, KeyPair(OWN.public, BOB.secret), ann=ANN)
    listener, refusals = bench.client(zmq.XSUB, impostor, ANN, pinned=OWN)
    bench.wait(refusals)
    impostor.send(b"forged")
    assert not listener.poll(50)


def test_a_neighbor_cannot_use_the_coordinators_socket(bench):
    bench.server(zmq.XPUB, OWN, ann=ANN, bob=BOB)
    control = bench.server(zmq.PULL, OWN, ann=ANN)
    neighbor, refusals = bench.client(zmq.PUSH, control, BOB)
    with pytest.raises(zmq.Again):  # it queues until it is refused
        while True:
            neighbor.send(b"stop", zmq.NOBLOCK)
    bench.wait(refusals)
    assert bench.gate.refused
    assert not control.poll(50)


def test_a_peer_that_left_has_no_name(bench):
    publisher = bench.server(zmq.XPUB, OWN, ann=ANN)
    neighbor, _ = bench.client(zmq.XSUB, publisher, ANN)
    bench.wait(publisher).recv()
    neighbor.monitor(None, 0)
    neighbor.close()
    frame = bench.wait(publisher).recv(copy=False)
    assert (frame.bytes, sender(frame)) == (b"\x00", None)


def test_a_server_is_never_left_unguarded(bench):
    publisher = bench.server(zmq.XPUB, OWN, ann=ANN)
    bench.gate = None
    gc.collect()
    bench.client(zmq.XSUB, publisher, EVE)
    assert not publisher.poll(200)


async def test_the_loop_answers_and_closing_closes_the_servers(bench):
    bench.gate.attach()
    inbox = bench.server(zmq.PULL, OWN, ann=ANN, bob=BOB)
    for name, key in (("ann", ANN), ("bob", BOB)):
        bench.client(zmq.PUSH, inbox, key)[0].send(b"hello")
        async with asyncio.timeout(20):
            while not inbox.poll(0):
                await asyncio.sleep(0.005)
        assert sender(inbox.recv(copy=False)) == name
    bench.gate.close()
    assert inbox.closed
