"""Prepares the cars of a host other than the lab computer: where their guards will listen."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from marcnet.topology.devices import ByAgent
from marcnet.topology.resolved import Topology
from marcnet.transport.endpoints import ANYWHERE, advertised, listen_twice, private_folder
from marcnet.transport.keys import COORDINATOR, Credentials, Keyring
from marcnet.vehicles.after_reboot import zeroed_after_reboot
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.protocol import GuardEndpoint, Plan
from marcnet.vehicles.settings import settings_of
from marcnet.vehicles.station.running import RunningCars, registered


@contextmanager
def serving(
    topology: Topology, names: list[str], interface: str, keys: Keyring
) -> Iterator[tuple[ByAgent, ByAgent]]:
    """Gives each car's addresses, for the operator, and its plan, for its agent."""
    cars, own = settings_of(topology)
    real = not cars.emulated
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(private_folder())

        def endpoint(name: str, private: str | None = None) -> GuardEndpoint:
            *sockets, address = listen_twice(f"tcp://{ANYWHERE}:0", f"car {name}")
            listener, datagrams = (cleanup.enter_context(each).fileno() for each in sockets)
            credentials = Credentials(keys.pair(name), keys.admitting([COORDINATOR]))
            address = advertised(address, interface)
            return GuardEndpoint(address, listener, credentials, datagrams, private)

        # So that whoever can log in here can stop these cars, with no key of the fleet's.
        local = {name: Contact(f"ipc://{folder}/guard-{n}") for n, name in enumerate(names)}
        running = RunningCars([str(Path(topology.source))], local, cars, own, real)
        cleanup.enter_context(registered(running))

        guards = {name: endpoint(name, local[name].address) for name in names}
        contacts = {name: {"guard": guard.address} for name, guard in guards.items()}
        if real:
            cleanup.enter_context(zeroed_after_reboot([own[name] for name in names]))
        else:
            from marcnet.vehicles.emulation.launch import emulate

            world = endpoint(names[0])
            cars, own = cleanup.enter_context(emulate(cars, own, topology.seed, names, [], world))
            contacts[names[0]]["world"] = world.address
        plans = {name: Plan(name, cars, own[name], guards[name], real) for name in names}
        yield contacts, msgspec.to_builtins(plans)
