"""Sets up the operator of a topology's cars, wherever they are."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from marcnet.fleet.paths import fleet_name
from marcnet.topology.devices import ByAgent
from marcnet.topology.resolved import Topology
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.motion.score import angle_tolerance
from marcnet.vehicles.settings import settings_of
from marcnet.vehicles.station.attendant import Attendant
from marcnet.vehicles.station.operator import Operator
from marcnet.vehicles.station.running import registered


class RemoteCars:
    """How to reach the guards and the emulators that other hosts have reported."""

    def __init__(self, topology: Topology, contacts: ByAgent, public: Mapping[str, str]) -> None:
        def reported(kind: str) -> dict[str, Contact]:
            return {
                name: Contact(str(each[kind]), fleet_name(topology.source), public[name])
                for name, each in contacts.items()
                if isinstance(each, dict) and kind in each
            }

        self.guards, self.worlds = reported("guard"), list(reported("world").values())


@contextmanager
def operating(topology: Topology, folder: Path | None, remote: RemoteCars) -> Iterator[Operator]:
    """An operator whose cars `marcnet stop` can find.

    Without a run's `folder`, as for `marcnet arm`, it drives no car on this machine.
    """
    cars, own = settings_of(topology)
    hosts = {name: topology.site(topology.graph.index[name]).host for name in own}
    elsewhere = [name for name in own if hosts[name] or not folder]
    operator = Operator(
        cars,
        own,
        honest=topology.honest_names,
        tolerance=angle_tolerance(topology.run),
        seed=topology.seed,
        afar={name: remote.guards.get(name) for name in elsewhere},
        worlds=remote.worlds,
    )
    names = [str(path.resolve()) for path in (Path(topology.source), folder) if path]
    with operator, ExitStack() as cleanup:
        note = cleanup.enter_context(registered(operator.running(names)))
        operator.is_halted = note.is_halted
        operator.watch()  # a law may read its pose in `setup`
        cleanup.enter_context(closing(Attendant(topology, folder, operator, note)))
        yield operator
