"""Checks the `[cars]` table and each agent's `car` against the rest of a topology."""

from msgspec.structs import replace

from marcnet.errors import InputError
from marcnet.topology.catalog import Catalog
from marcnet.topology.resolved import Topology
from marcnet.topology.schema import Raw, validate
from marcnet.usercode import plugin_file
from marcnet.vehicles.settings import Car, check_fleet


def read_car(table: Raw, catalog: Catalog, key: str) -> Car:
    car = validate(table, Car, key)
    if plugin_file(car.board):
        return replace(car, board=catalog.reference(car.board, f"{key}.board"))
    return car


def check_cars(topology: Topology) -> None:
    cars, fleet = topology.cars, topology.fleet
    if cars is None:
        return
    from marcnet.vehicles.safety.driver import board_for

    if not fleet:
        raise InputError("cars: no agent has a car; add `car = {}` under [defaults]")
    if topology.size != 1 or not topology.run.circle:
        raise InputError("cars: a car's state is one heading; remove run.space and other sizes")
    check_fleet(cars, fleet)
    slowest = 2 / cars.stale_after
    for name, car in fleet.items():
        agent = topology.graph.index[name]
        board_for(name, cars, car)
        if (topology.role(agent).rate or 0) < slowest:
            raise InputError(
                f"agents.{name}.rate: a car stops when its commands go stale; set run.rate to "
                f"{slowest:.1f} or more, or raise cars.timeout"
            )
        if topology.role(agent).restarts:
            raise InputError(
                f"agents.{name}.restarts: a car is armed once, after its pre-flight check, so a "
                "new process could not drive it; remove restarts"
            )
        if topology.site(agent).external:
            raise InputError(f"agents.{name}.car: an external agent cannot have one")
