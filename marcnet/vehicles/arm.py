"""`marcnet arm`: arms cars again after a long hold, or operates those that have no operator."""

import time
from collections.abc import Callable, Mapping

from marcnet.errors import RunError
from marcnet.fleet import runs, ssh
from marcnet.fleet.install import Fleet
from marcnet.runtime.blocking import complete
from marcnet.runtime.control import Bound
from marcnet.topology.devices import ByAgent
from marcnet.topology.document import Settings, Source, path_of
from marcnet.topology.resolved import Topology
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.protocol import Order, Status
from marcnet.vehicles.settings import settings_of
from marcnet.vehicles.station import orders
from marcnet.vehicles.station.operating import RemoteCars, operating
from marcnet.vehicles.station.preflight import ask_at_terminal, describe
from marcnet.vehicles.station.running import RunningCars, find_running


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
    file: Source,
    set: Settings = (),
    *,
    armed: Callable[[list[str]], None] = lambda cars: None,
) -> list[str]:
    """Check the cars that are running on the hosts, and let them drive until interrupted.

    `armed` is called with their names once they may. If their operator is running on this machine
    already, it only arms those that wait after a long hold, and returns their names.
    """
    path = path_of(file)
    for _, running in find_running(path):
        return _arm_again(running)
    topology = runs.topology_of(file, set)
    far, parts, failures = find_cars(topology)
    ssh.insist({}, failures)
    if not (far.guards and topology.devices):
        raise RunError(f"no cars are running for {path}; see `marcnet status`")
    for part in parts:
        theirs = part.topology
        if not theirs or not theirs.devices or settings_of(theirs) != settings_of(topology):
            raise RunError(
                f"host {part.host} runs its cars with other settings than {path} has; "
                "deploy again, and restart it"
            )
    with operating(topology, None, far) as operator:
        operator.arm()
        armed(sorted(far.guards))
        try:
            while True:
                operator.check()
                time.sleep(0.1)
        except KeyboardInterrupt:
            if (report := operator.report()) and report.alarms:
                raise RunError("\n".join(f"ALARM: {a.text}" for a in report.alarms)) from None
            raise


def _arm_again(running: RunningCars) -> list[str]:
    statuses = orders.ask(running.guards, Order("report"))
    waiting = {name: running.guards[name] for name, status in statuses.items() if status.lapsed}
    if not waiting:
        raise RunError("these cars have an operator, and none waits to be armed again")
    statuses = _ready(waiting)
    poses = {name: status.pose for name, status in statuses.items() if status.pose}
    fleet = {name: running.fleet[name] for name in waiting}
    if not ask_at_terminal(describe(running.cars, fleet, statuses, poses), lambda: False):
        raise RunError("the operator did not confirm, so no car was armed")
    bridge = next(iter(_ready(waiting).values())).armed_for  # the question may have taken long
    order = Order("arm", bridge or 0)
    answers = orders.command(waiting, order)
    if refused := [name for name in waiting if not orders.is_obeyed(order, answers[name])]:
        raise RunError(f"car {', '.join(refused)} is being run by another operator")
    return sorted(waiting)


def _ready(guards: Mapping[str, Contact]) -> dict[str, Status]:
    statuses = orders.command(guards, Order("report"), until=lambda _, status: not status.unready)
    if faults := [f"car {name}: {s.unready}" for name, s in statuses.items() if s.unready]:
        raise RunError("the pre-flight check failed:\n  " + "\n  ".join(faults))
    return statuses
