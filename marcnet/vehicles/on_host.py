"""Prepares the cars of a host other than the lab computer: where their guards will listen."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from marcnet.topology.devices import ByAgent
from marcnet.topology.resolved import Topology
from marcnet.transport.curve import Credentials
from marcnet.transport.endpoints import ANYWHERE, advertised, listen
from marcnet.transport.keys import COORDINATOR, Keyring
from marcnet.vehicles.protocol import GuardEndpoint, Plan
from marcnet.vehicles.settings import settings_of


@contextmanager
def serving(
    topology: Topology, names: list[str], interface: str, keys: Keyring
) -> Iterator[tuple[ByAgent, ByAgent]]:
    """Gives each car's addresses, for the operator, and its plan, for its agent."""
    cars, own = settings_of(topology)
    with ExitStack() as cleanup:

        def endpoint(name: str) -> GuardEndpoint:
            listener, address = listen(f"tcp://{ANYWHERE}:0", f"car {name}")  # Wi-Fi may be late
            credentials = Credentials(keys.pair(name), keys.admitting([COORDINATOR]))
            descriptor = cleanup.enter_context(listener).fileno()
            return GuardEndpoint(advertised(address, interface), descriptor, credentials)

        guards = {name: endpoint(name) for name in names}
        contacts = {name: {"guard": guard.address} for name, guard in guards.items()}
        if cars.emulated:
            from marcnet.vehicles.emulation.launch import emulate

            world = endpoint(names[0])
            cars, own = cleanup.enter_context(emulate(cars, own, topology.seed, names, [], world))
            contacts[names[0]]["world"] = world.address
        plans = {name: Plan(name, cars, own[name], guards[name]) for name in names}
        yield contacts, msgspec.to_builtins(plans)
