"""`marcnet status`."""

from collections.abc import Iterator
from typing import Any

from marcnet.fleet import runs
from marcnet.fleet.install import Fleet
from marcnet.fleet.preflight import inspect_hosts
from marcnet.fleet.reach import Machine, blocked
from marcnet.records.run import Run
from marcnet.runtime.blocking import complete
from marcnet.runtime.control import Silence
from marcnet.topology.document import Settings, Source
from marcnet.topology.resolved import Topology


def status(target: Source, set: Settings = ()) -> dict[str, Any]:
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
    no_tcp, no_udp = await blocked(testable, interfaces)
    broken = routes - testable | no_tcp
    return {
        "hosts": {
            host: {
                "agents": list(fleet.hosts[host]),
                "address": state.facts.address,
                "installed": state.install is not None,
                "outdated": list(state.lacking),
                "at_boot": state.at_boot,
                "runs": [_describe(part) for part in held[host] if part.own],
                "other_runs": [
                    {"owner": part.owner, "file": part.fleet, "agents": _stages(part)}
                    for part in held[host]
                    if part.is_busy and not part.own
                ],
                "disk_full": state.facts.is_full,
                "warnings": state.warnings(),
            }
            for host, state in states.items()
        },
        "unreachable_links": [
            {"from": sender, "to": receiver, "connecting": route[0], "listening": route[1]}
            for sender, receiver, route in links
            if route in broken
        ],
        "silent_links": _silent_links([part for each in held.values() for part in each]),
        "udp_blocked": [
            {"connecting": caller, "listening": listener}
            for caller, listener in sorted(no_udp - broken, key=str)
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


def _silent_links(parts: list[runs.HostRun]) -> list[dict[str, str]]:
    """Those on which a running agent has heard nothing for a deadline, as it says itself."""
    silent: dict[tuple[str, str], bool] = {}
    running = [part for part in parts if part.own and part.is_busy]
    for part in running:
        for reply in part.replies if (topology := part.topology) else ():
            if (
                isinstance(reply, Silence)
                and topology
                and part.stages.get(reply.agent) == "running"
            ):
                senders = topology.graph.senders_of(reply.agent)[reply.neighbor :][:1]
                links = ((topology.names[each], topology.names[reply.agent]) for each in senders)
                silent |= dict.fromkeys(links, reply.silent)
    # Agents on this machine tell only their logs.
    for folder in filter(None, {runs.folder_of(part.name) for part in running}):
        if (folder / "run.json").exists():
            run = Run(folder)
            ended = {run.names[logs[0].header.agents[0]] for logs in run.lives if logs[-1].end()}
            here = {run.names[agent] for agent in run.topology.local.nonzero()[0]} - ended
            for event in run.events:
                if event["kind"] in ("silent", "back") and event["agent"] in here:
                    silent[event["neighbor"], event["agent"]] = event["kind"] == "silent"
    return [{"from": link[0], "to": link[1]} for link in sorted(silent) if silent[link]]


def _stages(part: runs.HostRun) -> dict[str, str]:
    names = part.topology.names if part.topology else ()
    return {names[agent]: stage for agent, stage in sorted(part.stages.items())}


def _describe(part: runs.HostRun) -> dict[str, Any]:
    folder = runs.folder_of(part.name)
    return {
        "run": folder and str(folder),
        "at_boot": part.name.startswith("boot"),
        "running": part.alive,
        "agents": _stages(part),
        "log_bytes": part.bytes,
    }
