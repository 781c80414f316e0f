"""Where each agent listens, and which do so under CURVE.

Whatever can be reached from another machine is keyed, and no setting turns that off.
"""

import errno
import os
import shutil
import socket
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import numpy as np

from marcnet.core.arrays import Array
from marcnet.errors import InputError, RunError
from marcnet.topology.resolved import Topology

LOOPBACK, ANYWHERE = "127.0.0.1", "0.0.0.0"
_LONGEST_PATH = 100  # bytes in the path of a Unix socket, on every system


def split(address: str) -> tuple[str, int]:
    """The interface and the port of a TCP address."""
    interface, _, port = address.removeprefix("tcp://").rpartition(":")
    return ANYWHERE if interface == "*" else interface, int(port)


def advertised(address: str, interface: str) -> str:
    """Where others find what listens at this address, on a machine that they reach there."""
    everywhere = address.startswith("tcp://") and split(address)[0] == ANYWHERE
    return f"tcp://{interface}:{split(address)[1]}" if everywhere else address


def stays_on_machine(address: str) -> bool:
    if address.startswith("ipc://"):
        return True
    with suppress(ValueError):
        return ip_address(split(address)[0]).is_loopback
    return split(address)[0] == "localhost"


def own_address(towards: str) -> str:
    """This machine's address as a host at that address sees it. Sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
        try:
            route.connect((towards, 9))
        except OSError as error:
            raise RunError(f"this machine has no route to {towards}: {error.strerror}") from None
        return str(route.getsockname()[0])


@contextmanager
def private_folder() -> Iterator[Path]:
    """A folder for sockets that only this user can enter, and so reach."""
    fits = len(os.fsencode(tempfile.gettempdir())) < _LONGEST_PATH - 32
    # A TemporaryDirectory would be removed by the first forked agent that runs its exit functions.
    folder = tempfile.mkdtemp(prefix="marcnet-", dir=None if fits else "/tmp")
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_stale(address: str, in_use: bool = True) -> None:
    """Remove the socket at an ipc address; if it may be `in_use`, only where nobody answers."""
    if address.startswith("ipc://") and (path := Path(address[6:])).is_socket():
        with socket.socket(socket.AF_UNIX) as caller:
            caller.setblocking(False)
            if not in_use or caller.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink(missing_ok=True)


def listen(address: str, who: str) -> tuple[socket.socket, str]:
    """A socket for ZeroMQ to take over, and its address with the port filled in."""
    try:
        if address.startswith("ipc://"):
            path = address.removeprefix("ipc://")
            if len(os.fsencode(path)) > _LONGEST_PATH:
                raise RunError(
                    f"{who} cannot listen at {address}: the limit is {_LONGEST_PATH} bytes"
                )
            remove_stale(address)
            listener = socket.create_server(path, family=socket.AF_UNIX, backlog=4096)
        else:
            listener = socket.create_server(split(address), backlog=4096)
            address = f"tcp://{split(address)[0]}:{listener.getsockname()[1]}"
    except (OSError, OverflowError) as error:
        raise RunError(f"{who} cannot listen at {address}: {error}") from None
    listener.setblocking(False)
    return listener, address


def listen_twice(address: str, who: str) -> tuple[socket.socket, socket.socket, str]:
    """As `listen`, with a socket for datagrams at the same port."""
    for attempts_left in reversed(range(20 if split(address)[1] == 0 else 1)):
        listener, bound = listen(address, who)
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        try:
            datagrams.bind(split(bound))
            break
        except OSError as error:  # the port was free for TCP alone
            listener.close()
            datagrams.close()
            if not attempts_left:
                raise RunError(f"{who} cannot take datagrams at {bound}: {error}") from None
    return listener, datagrams, bound


class Endpoints:
    """`heard_afar` and `keyed` hold one truth value for each agent."""

    def __init__(self, topology: Topology) -> None:
        self._topology, graph = topology, topology.graph
        numbers: dict[object, int] = {None: 0}
        machine = np.zeros(len(graph), np.intp)
        self.keyed: Array = ~topology.external & (topology.run.transport == "curve")
        self.outsiders: list[str] = []  # the addresses of external agents on other machines
        for name, site in topology.sites.items():
            agent, place = graph.index[name], None if site.external else site.host
            if site.address and not stays_on_machine(site.address):
                self.keyed[agent] = True
                if site.external:
                    place = site.address
                    self.outsiders.append(split(site.address)[0])
            self.keyed[agent] |= site.key is not None
            machine[agent] = numbers.setdefault(place, len(numbers))
        self.heard_afar: Array = np.zeros(len(graph), bool)
        self.heard_afar[graph.senders[machine[graph.senders] != machine[graph.receivers]]] = True
        self.keyed |= self.heard_afar
        # So that `run.json` has the key of everyone whom a keyed external agent must admit.
        hearers = graph.receivers[(self.keyed & topology.external)[graph.senders]]
        self.keyed[hearers] = True

    def address(self, agent: int, private: str) -> str:
        """What an agent binds, given a folder that only we can enter."""
        if given := self._topology.site(agent).address:
            return given
        if self.heard_afar[agent]:  # on every interface, since its machine's address may change
            return f"tcp://{ANYWHERE}:0"
        if self._topology.run.transport == "ipc":
            return f"ipc://{private}/{agent}"
        return f"tcp://{LOOPBACK}:0"

    def check(self) -> None:
        topology = self._topology
        for name, site in topology.sites.items():
            agent, key = topology.graph.index[name], f"{topology.source}: agents.{name}"
            if site.address and self.heard_afar[agent] and stays_on_machine(site.address):
                raise InputError(
                    f"{key}.address: agents on other machines hear it, and cannot reach "
                    f"{site.address}; give the address of its machine on the network"
                )
            if site.key and not (site.external and _is_key(site.key)):
                raise InputError(
                    f"{key}.key: is the public CURVE key of an external agent, as 40 characters "
                    "of Z85; marcnet makes the keys of its own agents"
                )
            linked = [agent, *topology.graph.senders_of(agent)]
            if site.external and not site.key and self.keyed[linked].any():
                raise InputError(
                    f"{key}: its links are encrypted, like all that other machines can reach; "
                    "give its public CURVE key as `key`"
                )


def _is_key(text: str) -> bool:
    from zmq.utils import z85

    with suppress(ValueError, KeyError, struct.error):
        return len(z85.decode(text)) == 32
    return False
