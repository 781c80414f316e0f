"""Cars, as the devices of a run: the only way in which the rest of marcnet reaches this package.

Each method imports what it needs, so that reading a topology loads no socket or serial code.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from marcnet import usercode
from marcnet.core.plugins import overrides
from marcnet.core.settings import Role
from marcnet.errors import InputError
from marcnet.topology.devices import Attached, ByAgent, Operating, Resolver, Simulated
from marcnet.topology.resolved import Topology
from marcnet.topology.schema import validate
from marcnet.vehicles.boards import board_class
from marcnet.vehicles.checks import check_fleet
from marcnet.vehicles.settings import READINGS, Car, Cars, Choice, settings_of, split

if TYPE_CHECKING:
    from marcnet.topology.population import Population
    from marcnet.transport.keys import Keyring
    from marcnet.views.devices import DeviceViews


class CarDevices:
    run_defaults: ClassVar[Mapping[str, Any]] = {"space": "circle"}
    sampled: ClassVar[tuple[str, ...]] = READINGS[:3]  # a mean of angles means nothing
    labels: ClassVar[Mapping[str, str]] = {"car.limited": "share held back"}

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._cars, self._own = settings_of(topology)

    @staticmethod
    def read(table: dict[str, Any], key: str, resolver: Resolver) -> dict[str, Any]:
        settings: Any = validate(table, Cars if key == "cars" else Car, key)
        plain: dict[str, Any] = msgspec.to_builtins(settings)
        if key != "cars":
            plain["board"] = _read_board(plain["board"], f"{key}.board", resolver)
        elif plain["tracker"]:
            from marcnet.vehicles.tracking.feeds import read_tracker

            plain |= read_tracker(plain["tracker"], resolver)
        return plain

    def check(self) -> None:
        topology, cars = self._topology, self._cars
        if not self._own:
            raise InputError("cars: no agent has a car; add `car = {}` under [defaults]")
        check_fleet(cars, self._own)
        is_heading = topology.size == 1 and topology.run.circle
        slowest = 2 / cars.stale_after
        for name in self._own:
            agent = topology.graph.index[name]
            if not (is_heading or _drives(topology.role(agent))):
                raise InputError(
                    f"agents.{name}: {topology.role(agent).behavior.kind} has no `drive`, so its "
                    'state must be one heading, with run.space = "circle"; set that and remove '
                    "other sizes, or give it a method drive(self, state)"
                )
            if (topology.role(agent).rate or 0) < slowest:
                raise InputError(
                    f"agents.{name}.rate: a car stops when its commands go stale; set run.rate to "
                    f"{slowest:.1f} or more, or raise cars.timeout"
                )
            if topology.role(agent).restarts:
                raise InputError(
                    f"agents.{name}.restarts: a car is armed once, after its pre-flight check, so "
                    "a new process could not drive it; remove restarts"
                )
            if topology.site(agent).external:
                raise InputError(f"agents.{name}.car: an external agent cannot have one")

    def simulate(self, population: Population) -> Simulated:
        from marcnet.vehicles.motion.driving import Driving

        return Driving(population)

    def operate(
        self, folder: Path, contacts: ByAgent, public: Mapping[str, str]
    ) -> AbstractContextManager[Operating]:
        from marcnet.vehicles.station.operating import RemoteCars, operating

        return operating(self._topology, folder, RemoteCars(self._topology, contacts, public))

    def serve(
        self, names: list[str], interface: str, keys: Keyring
    ) -> AbstractContextManager[tuple[ByAgent, ByAgent]]:
        from marcnet.vehicles.on_host import serving

        return serving(self._topology, names, interface, keys)

    def attach(self, plan: Any) -> AbstractContextManager[Attached]:
        from marcnet.vehicles.safety.attachment import attached

        return attached(plan)

    def halt(self, names: list[str]) -> None:
        """Write zero to each board, unless another program has it."""
        from marcnet.vehicles.station.halt import zero_board

        for name in () if self._cars.emulated else self._own.keys() & names:
            zero_board(self._own[name])

    def ports(self, names: list[str]) -> list[str]:
        return [port for name in names if name in self._own and (port := self._own[name].port)]

    def views(self) -> DeviceViews:
        from marcnet.vehicles.views.arena import CarViews

        return CarViews(self._cars)


def _drives(role: Role) -> bool:
    """Whether it has a `drive` in every round."""
    phases = tuple(p for p in role.phases if overrides(usercode.load(p.fault.reference), "drive"))
    always = len(phases) == len(role.phases) and role.always_faulty
    return always or overrides(usercode.load(role.behavior.reference), "drive")


def _read_board(choice: Choice, key: str, resolver: Resolver) -> Choice:
    kind, parameters = split(choice)
    if ":" in kind or kind.endswith(".py"):
        kind = resolver.reference(kind, key)
    try:
        cls = board_class(kind)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    return {"kind": kind, **resolver.parameters(cls, parameters, key)} if parameters else kind
