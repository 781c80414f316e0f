"""The host process on another machine: `python -m marcnet.fleet.resident RELEASE FOLDER`.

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
from marcnet.places import landing
from marcnet.records.folder import write_manifest
from marcnet.runtime.brood import send
from marcnet.runtime.exposure import ANYWHERE, advertised, listen
from marcnet.runtime.host import Host, hosting, take_streams
from marcnet.runtime.orders import CarsBound, Launch, Order, Prepare
from marcnet.runtime.roster import ENDED
from marcnet.security.curve import Credentials
from marcnet.security.keys import COORDINATOR, Keyring, read_keys
from marcnet.topology.resolved import Topology

LINGER = 60.0  # seconds for which finished agents still serve their last values


def relocated(topology: Topology, release: Path) -> Topology:
    topology = topology.moved(lambda path: str(release / landing(Path(path))))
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
        brood, busy_at = self.host.brood, time.monotonic()
        while brood and not self.host.told_to_stop and time.monotonic() - busy_at < LINGER:
            self.host.tend()
            if brood.stages == {"died"} and not brood.is_alive:  # one that is unreaped may restart
                return
            if not brood.stages.issubset(ENDED):
                busy_at = time.monotonic()

    def _settle(self, order: Prepare) -> None:
        topology = order.topology
        write_manifest(self._folder, "up", topology, {})
        order.topology, order.folder = relocated(topology, self._release), str(self._folder)
        order.secret = read_keys(self._release / "keys.json").secret
        if cars := {topology.names[agent] for agent in order.agents} & topology.fleet.keys():
            self._ready_cars(order, sorted(cars))

    def _ready_cars(self, order: Prepare, names: list[str]) -> None:
        from marcnet.vehicles.wire import Door, Plan

        topology, keys = order.topology, Keyring(order.public, order.secret)
        cars, fleet = topology.cars, topology.fleet
        assert cars

        def door(name: str) -> Door:
            listener, address = listen(f"tcp://{ANYWHERE}:0", f"car {name}")  # Wi-Fi may be late
            address = advertised(address, order.interface)
            credentials = Credentials(keys.pair(name), keys.admitting([COORDINATOR]))
            return Door(address, self._cleanup.enter_context(listener).fileno(), credentials)

        doors, world = {name: door(name) for name in names}, None
        if cars.emulated:
            from marcnet.vehicles.emulation.process import emulate

            world = door(names[0])
            emulated = emulate(cars, fleet, topology.seed, names, door=world)
            cars, fleet = self._cleanup.enter_context(emulated)
        for name in names:
            self._plans[name] = msgspec.to_builtins(Plan(name, cars, fleet[name], doors[name]))
        guards = {name: each.address for name, each in doors.items()}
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
        while not (host.told_to_stop or (host.brood and host.brood.started)):
            if orders.ended:
                raise RunError("the connection was lost before the start")
            for order in host.tend(orders):
                resident.obey(order)
        resident.stay()
    os._exit(0)


if __name__ == "__main__":
    main()
