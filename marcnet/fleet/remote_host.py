"""The host process on another machine: `python -m marcnet.fleet.remote_host RELEASE FOLDER`.

Its orders end when SSH does. Once the agents have started, that does not stop them: SIGTERM does.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from marcnet.errors import RunError
from marcnet.fleet.paths import path_on_host
from marcnet.records.folder import write_manifest
from marcnet.runtime.control import CarsBound, Launch, Order, Prepare
from marcnet.runtime.host import Host, hosting, take_streams
from marcnet.runtime.roster import ENDED
from marcnet.runtime.supervisor import send
from marcnet.topology.resolved import Topology
from marcnet.transport.curve import Credentials
from marcnet.transport.endpoints import ANYWHERE, advertised, listen
from marcnet.transport.keys import COORDINATOR, Keyring, read_keys

LINGER = 60.0  # seconds for which finished agents still serve their last values


def relocated(topology: Topology, release: Path) -> Topology:
    topology = topology.moved(lambda path: str(release / path_on_host(Path(path))))
    topology.use_code()
    return topology


class Resident:
    """Completes each order with what only this machine knows: its paths, secrets and cars."""

    def __init__(
        self, host: Host, release: Path, folder: Path, replies: int, cleanup: ExitStack
    ) -> None:
        self.host, self._release, self._folder = host, release, folder
        self._replies, self._cleanup = replies, cleanup
        self._plans: dict[str, dict[str, Any]] = {}

    def obey(self, order: Order) -> None:
        if isinstance(order, Prepare):
            self._settle(order)
        elif isinstance(order, Launch):
            order.cars = self._plans
        self.host.obey(order)

    def stay(self) -> None:
        """Until told to stop, or until the agents have all ended."""
        supervisor, busy_at = self.host.supervisor, time.monotonic()
        while supervisor and not self.host.told_to_stop and time.monotonic() - busy_at < LINGER:
            self.host.tend()
            if (
                supervisor.stages == {"died"} and not supervisor.is_alive
            ):  # one that is unreaped may restart
                return
            if not supervisor.stages.issubset(ENDED):
                busy_at = time.monotonic()

    def _settle(self, order: Prepare) -> None:
        topology = order.topology
        write_manifest(self._folder, "up", topology, {})
        order.topology, order.folder = relocated(topology, self._release), str(self._folder)
        order.secret = read_keys(self._release / "keys.json").secret
        if cars := {topology.names[agent] for agent in order.agents} & topology.fleet.keys():
            self._ready_cars(order, sorted(cars))

    def _ready_cars(self, order: Prepare, names: list[str]) -> None:
        from marcnet.vehicles.protocol import GuardEndpoint, Plan

        topology, keys = order.topology, Keyring(order.public, order.secret)
        cars, fleet = topology.cars, topology.fleet
        assert cars

        def endpoint(name: str) -> GuardEndpoint:
            listener, address = listen(f"tcp://{ANYWHERE}:0", f"car {name}")  # Wi-Fi may be late
            address = advertised(address, order.interface)
            credentials = Credentials(keys.pair(name), keys.admitting([COORDINATOR]))
            return GuardEndpoint(
                address, self._cleanup.enter_context(listener).fileno(), credentials
            )

        endpoints, world = {name: endpoint(name) for name in names}, None
        if cars.emulated:
            from marcnet.vehicles.emulation.launch import emulate

            world = endpoint(names[0])
            emulated = emulate(cars, fleet, topology.seed, names, endpoint=world)
            cars, fleet = self._cleanup.enter_context(emulated)
        for name in names:
            self._plans[name] = msgspec.to_builtins(Plan(name, cars, fleet[name], endpoints[name]))
        guards = {name: each.address for name, each in endpoints.items()}
        send(self._replies, CarsBound(guards, world.address if world else None))


@contextmanager
def residing(release: Path, folder: Path, replies: int) -> Iterator[Resident]:
    # An emulated board must outlast its guard, so the agents are stopped first.
    with ExitStack() as cleanup, hosting(replies) as host:
        yield Resident(host, release, folder, replies, cleanup)


def main() -> None:
    release, folder = map(Path, sys.argv[1:])
    orders, replies = take_streams()
    with residing(release, folder, replies) as resident:
        host = resident.host
        while not (host.told_to_stop or (host.supervisor and host.supervisor.started)):
            if orders.ended:
                raise RunError("the connection was lost before the start")
            for order in host.tend(orders):
                resident.obey(order)
        resident.stay()
    os._exit(0)


if __name__ == "__main__":
    main()
