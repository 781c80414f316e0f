"""CURVE on ZeroMQ sockets: a server admits only the keys it is given, a client pins its server.

Keys are Z85 text. Secure a socket before it binds or connects.
"""

import asyncio
import weakref
from collections.abc import Mapping
from typing import Any

import zmq
from zmq.utils import z85

from marcnet.transport.keys import KeyPair

ZAP_ENDPOINT = "inproc://zeromq.zap.01"


class Gatekeeper:
    """Answers libzmq's question "may this key in?" for every server socket of one Context.

    It has no thread: call `attach` in an asyncio loop, or poll `socket` and call `answer`.
    Until it answers, nobody gets in.
    """

    def __init__(self, context: zmq.Context[Any]) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Socket(context, zmq.REP)
        self.socket.linger = 0
        self.socket.bind(ZAP_ENDPOINT)
        self.refused = 0
        self._names: dict[bytes, dict[bytes, bytes]] = {}  # by ZAP domain, then by public key
        self._servers: weakref.WeakSet[zmq.Socket[Any]] = weakref.WeakSet()
        self._loop: asyncio.AbstractEventLoop | None = None

    def serve(self, socket: zmq.Socket[Any], own: KeyPair, admitted: Mapping[str, str]) -> None:
        """Make a socket a server that admits only these peers, given as name: public key."""
        if socket.context.underlying != self.socket.context.underlying:
            raise ValueError("a gatekeeper guards only the sockets of its own Context")
        domain = str(len(self._names)).encode()
        self._names[domain] = {z85.decode(key): name.encode() for name, key in admitted.items()}
        socket.zap_domain = domain
        socket.curve_secretkey = own.secret.encode()
        socket.curve_server = True
        # With no ZAP handler libzmq admits every key, so the handler must outlive its servers:
        # each holds it against the garbage collector, and `close` closes them first.
        weakref.finalize(socket, id, self).atexit = False
        self._servers.add(socket)

    def attach(self) -> None:
        """Answer from the running loop, until closed."""
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self.socket.fileno(), self.answer)
        self.answer()

    def answer(self) -> None:
        """Decide on every peer that is waiting. The descriptor is edge-triggered, so drain it."""
        while self.socket.poll(0):
            version, request, domain, _, _, mechanism, *keys = self.socket.recv_multipart()
            name = self._names.get(domain, {}).get(keys[0]) if mechanism == b"CURVE" else None
            self.refused += name is None
            verdict = [b"400", b"unknown key", b""] if name is None else [b"200", b"OK", name]
            self.socket.send_multipart([version, request, *verdict, b""])

    def close(self) -> None:
        """Close the servers that are still open, and then stop answering."""
        for server in list(self._servers):
            server.close()
        if self._loop is not None:
            self._loop.remove_reader(self.socket.fileno())
            self._loop = None
        self.socket.close()


def pin(socket: zmq.Socket[Any], own: KeyPair, server: str) -> None:
    """Make a socket a client that talks only to the holder of this public key."""
    socket.curve_serverkey = server.encode()
    socket.curve_publickey = own.public.encode()
    socket.curve_secretkey = own.secret.encode()


def sender(frame: zmq.Frame) -> str | None:
    """Whose key brought a frame that a server received with `copy=False`.

    None for a frame that libzmq made up itself, such as the unsubscription of a peer that left.
    """
    try:
        return str(frame.get("User-Id"))
    except zmq.ZMQError:
        return None
