"""Cars, as the devices of a run: the only way in which the rest of marcnet reaches this package.

Each method imports what it needs, so that reading a topology loads no socket or serial code.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from marcnet.errors import InputError, RunError
from marcnet.topology.devices import Attached, ByAgent, Operating, Simulated
from marcnet.topology.resolved import Topology
from marcnet.topology.schema import validate
from marcnet.usercode import plugin_file
from marcnet.vehicles.boards import board_for, load_board
from marcnet.vehicles.settings import READINGS, Car, Cars, check_fleet, settings_of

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
    def read(table: dict[str, Any], key: str, resolve: Callable[[str, str], str]) -> dict[str, Any]:
        settings: Any = validate(table, Cars if key == "cars" else Car, key)
        plain: dict[str, Any] = msgspec.to_builtins(settings)
        if plugin_file(plain.get("board", "")):
            plain["board"] = resolve(plain["board"], f"{key}.board")
        return plain

    def check(self) -> None:
        topology, cars = self._topology, self._cars
        if not self._own:
            raise InputError("cars: no agent has a car; add `car = {}` under [defaults]")
        if topology.size != 1 or not topology.run.circle:
            raise InputError("cars: a car's state is one heading; remove run.space and other sizes")
        check_fleet(cars, self._own)
        slowest = 2 / cars.stale_after
        for name, car in self._own.items():
            agent = topology.graph.index[name]
            board_for(name, cars, car)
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
        from marcnet.vehicles.boards.port import Port, open_serial

        for car in (self._own[name] for name in names if name in self._own):
            with suppress(InputError, RunError):
                if car.port:
                    board = load_board(car.board)
                    with open_serial(car.port, board.baud) as device:
                        Port(device.fileno(), car.port, board).brake()

    def ports(self, names: list[str]) -> list[str]:
        return [port for name in names if name in self._own and (port := self._own[name].port)]

    def views(self) -> DeviceViews:
        from marcnet.vehicles.views.arena import CarViews

        return CarViews(self._cars)
