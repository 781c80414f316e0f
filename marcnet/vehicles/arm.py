"""`marcnet arm`: an operator for cars that run without one, as after a boot."""

import time
from collections.abc import Callable
from pathlib import Path

from marcnet.errors import RunError
from marcnet.fleet import runs, ssh
from marcnet.fleet.install import Fleet
from marcnet.runtime.blocking import complete
from marcnet.runtime.control import Bound
from marcnet.topology.devices import ByAgent
from marcnet.topology.document import Settings
from marcnet.topology.resolved import Topology
from marcnet.vehicles.settings import settings_of
from marcnet.vehicles.station.operating import RemoteCars, operating


def find_cars(topology: Topology) -> tuple[RemoteCars, list[runs.HostRun], dict[str, RunError]]:
    """The guards that are running on a topology's hosts, their runs, and the hosts that failed."""
    fleet = Fleet.of(topology)
    held, failures = complete(ssh.on_each(fleet.hosts, lambda host: runs.runs_on(host, fleet.name)))
    parts, contacts = [], ByAgent()
    for part in (part for each in held.values() for part in each if part.alive):
        for reply in (each for each in part.replies if isinstance(each, Bound) and each.devices):
            if reply.devices.keys() <= {*fleet.hosts[part.host]}:
                parts.append(part)
                contacts |= reply.devices
    return RemoteCars(topology, contacts, fleet.keys().public), parts, failures


def arm(
    file: str | Path,
    set: Settings = (),
    *,
    armed: Callable[[list[str]], None] = lambda cars: None,
) -> None:
    """Check the cars that are running on the hosts, and let them drive until interrupted.

    `armed` is called with their names once they may.
    """
    topology = runs.topology_of(file, set)
    far, parts, failures = find_cars(topology)
    ssh.insist({}, failures)
    if not (far.guards and topology.devices):
        raise RunError(f"no cars are running for {file}; see `marcnet status`")
    for part in parts:
        theirs = part.topology
        if not theirs or not theirs.devices or settings_of(theirs) != settings_of(topology):
            raise RunError(
                f"host {part.host} runs its cars with other settings than {file} has; "
                "deploy again, and restart it"
            )
    with operating(topology, None, far) as operator:
        operator.arm()
        armed(sorted(far.guards))
        while True:
            operator.check()
            time.sleep(0.1)
