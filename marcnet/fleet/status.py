"""`marcnet status`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marcnet.fleet import runs
from marcnet.fleet.install import Fleet
from marcnet.fleet.preflight import inspect_hosts
from marcnet.fleet.reach import Machine, blocked
from marcnet.runtime.blocking import complete
from marcnet.runtime.control import Report
from marcnet.runtime.roster import Roster
from marcnet.topology.document import Settings
from marcnet.topology.resolved import Topology


def status(target: str | Path, set: Settings = ()) -> dict[str, Any]:
    """The hosts of a topology file or a run folder: their installs, their runs and their links.

    It changes nothing. Hosts that do not answer are under `errors`.
    """
    return complete(_inspect(runs.topology_of(target, set)))


async def _inspect(topology: Topology) -> dict[str, Any]:
    fleet = Fleet.of(topology)
    states, held, failures = await inspect_hosts(fleet)
    links = list(_links(topology))
    routes = {route for *_, route in links}
    testable = {route for route in routes if failures.keys().isdisjoint(route)}
    interfaces = {host: state.facts.address for host, state in states.items()}
    broken = routes - testable | await blocked(testable, interfaces)
    return {
        "hosts": {
            host: {
                "agents": list(fleet.hosts[host]),
                "address": state.facts.address,
                "installed": state.install is not None,
                "outdated": list(state.lacking),
                "at_boot": state.at_boot,
                "runs": [_describe(part) for part in held[host]],
                "warnings": state.warnings(),
            }
            for host, state in states.items()
        },
        "unreachable_links": [
            {"from": sender, "to": receiver, "connecting": route[0], "listening": route[1]}
            for sender, receiver, route in links
            if route in broken
        ],
        "errors": {host: str(error) for host, error in failures.items()},
    }


def _links(topology: Topology) -> Iterator[tuple[str | None, str, tuple[Machine, Machine]]]:
    """Each link between machines: its sender, its receiver, who connects and who listens.

    A receiver connects to its sender. The operator, a sender of None, connects to each device.
    """
    graph, names = topology.graph, topology.names
    for sender, receiver in zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True):
        source, sink = topology.site(sender), topology.site(receiver)
        if source.host != sink.host and not (source.external or sink.external):
            yield names[sender], names[receiver], (sink.host, source.host)
    for name in topology.device_agents:
        if host := topology.site(graph.index[name]).host:
            yield None, name, (None, host)


def _describe(part: runs.HostRun) -> dict[str, Any]:
    roster, folder = Roster(()), runs.folder_of(part.name)
    for reply in part.replies:
        if isinstance(reply, Report):
            roster.note(reply)
    if not part.alive:
        roster.bury(list(roster.stages), None)
    names = part.topology.names if part.topology else ()
    return {
        "run": folder and str(folder),
        "at_boot": part.name.startswith("boot"),
        "running": part.alive,
        "agents": {names[agent]: stage for agent, stage in sorted(roster.stages.items())},
        "log_bytes": part.bytes,
    }
