"""Joins a run to its cars' operator."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from marcnet.runtime.control import CarsBound
from marcnet.topology.resolved import Topology
from marcnet.vehicles.protocol import Contact
from marcnet.vehicles.station.operator import Operator
from marcnet.vehicles.station.running import registered


class FarCars:
    """The guards and emulators that other machines have reported."""

    def __init__(
        self, reports: Iterable[CarsBound], fleet: str | None, public: Mapping[str, str]
    ) -> None:
        self.guards: dict[str, Contact] = {}
        self.worlds: list[Contact] = []
        for report in reports:
            for name, address in report.guards.items():
                self.guards[name] = Contact(address, fleet, public[name])
            if report.world:  # under the key of that machine's first car
                self.worlds.append(Contact(report.world, fleet, public[min(report.guards)]))


@contextmanager
def operating(topology: Topology, folder: Path | None, far: FarCars) -> Iterator[Operator]:
    """An operator whose cars `marcnet stop` can find. Only a run's has cars on this machine."""
    assert topology.cars
    elsewhere = [name for name in topology.fleet if topology.sites[name].host or not folder]
    with (
        Operator(
            topology.cars,
            topology.fleet,
            honest=topology.honest_names,
            tolerance=topology.run.tolerance,
            seed=topology.seed,
            afar={name: far.guards.get(name) for name in elsewhere},
            worlds=far.worlds,
        ) as operator,
        registered(Path(topology.source), folder, operator.guards) as is_halted,
    ):
        operator.is_halted = is_halted
        yield operator
