"""Before a run: which hosts answer, and whether they are fit for it. Nothing starts here."""

import asyncio
import shlex
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from marcnet.errors import RunError
from marcnet.fleet import runs, ssh
from marcnet.fleet.install import Fleet, HostState, survey
from marcnet.fleet.launcher import SshLauncher
from marcnet.records.formatting import for_terminal
from marcnet.topology.graph import Graph
from marcnet.topology.resolved import Topology
from marcnet.transport.keys import Keyring

Inspection = tuple[dict[str, HostState], dict[str, list[runs.HostRun]], dict[str, RunError]]


async def inspect_hosts(fleet: Fleet) -> Inspection:
    """The install and the runs of each host that answers, and the errors of the others."""
    states, failures = await survey(fleet)
    held, more = await ssh.on_each(states, lambda host: runs.runs_on(host, fleet.name))
    return {host: states[host] for host in held}, held, failures | more


async def check_hosts(topology: Topology, partial: bool) -> tuple[Keyring, dict[str, HostState]]:
    """The keys that this machine may hold, and the hosts that will take part."""
    fleet = Fleet.of(topology)
    states, held, failures = await inspect_hosts(fleet)
    _refuse_unfit(topology, states, held, failures, partial)
    for host, state in states.items():
        for warning in state.facts.warnings():
            warnings.warn(f"host {host}: {warning}", stacklevel=1)
    if failures:
        warnings.warn(await asyncio.to_thread(_what_remains, topology, failures), stacklevel=1)
    return fleet.keys().only(fleet.local_agents), states


@contextmanager
def launchers(
    topology: Topology, hosts: Mapping[str, HostState], folder: Path
) -> Iterator[list[SshLauncher]]:
    """Gives the run its name on the hosts. While the block lasts, nobody else sums it up."""
    runs.adopt(name := runs.new_name("up"), folder)
    with runs.in_charge(folder):
        yield [SshLauncher(host, state, topology, folder, name) for host, state in hosts.items()]


def _refuse_unfit(
    topology: Topology,
    states: Mapping[str, HostState],
    held: Mapping[str, list[runs.HostRun]],
    failures: Mapping[str, RunError],
    partial: bool,
) -> None:
    file = shlex.quote(topology.source)
    anyone_left = bool(states) or topology.local.any()
    may_go_on = partial and anyone_left
    problems = [
        str(error)
        for error in failures.values()
        if not (may_go_on and isinstance(error, ssh.Unreachable))
    ]
    if (
        anyone_left
        and not partial
        and any(isinstance(e, ssh.Unreachable) for e in failures.values())
    ):
        problems.append("nothing was started; --partial runs with the hosts that answer")
    for host, state in states.items():
        if state.lacking:
            what = f"is out of date ({', '.join(state.lacking)})" if state.install else "is bare"
            problems.append(f"host {host} {what}; run `marcnet deploy {file}`")
        if any(run.alive for run in held[host]):
            problems.append(f"host {host} is still running agents; run `marcnet down {file}`")
    if problems:
        raise RunError("\n".join(problems))


def _what_remains(topology: Topology, failures: Mapping[str, RunError]) -> str:
    from marcnet.analysis import check_graph

    graph, present = topology.graph, np.ones(len(topology.names), bool)
    absent = sorted(agent for host in failures for agent in topology.hosts[host])
    present[absent] = False
    arcs, number = present[graph.senders] & present[graph.receivers], np.cumsum(present) - 1
    names = [graph.names[agent] for agent in np.flatnonzero(present)]
    rest = Graph.from_indices(names, number[graph.senders[arcs]], number[graph.receivers[arcs]])
    report = check_graph(rest, topology.faulty[present])
    promise = report["w_msr"]
    tolerated = "W-MSR is not guaranteed to agree, even with no faults"
    if promise["f_total"] is not None:
        tolerated = (
            f"W-MSR survives {promise['f_total']} faults in all, or {promise['f_local']} among "
            "each agent's senders"
        )
    return "\n".join(
        [
            *map(str, failures.values()),
            f"Running without agent {', '.join(for_terminal(graph.names[a]) for a in absent)}. "
            f"The honest agents that remain are {'' if report['rooted'] else 'NOT '}rooted. "
            f"The graph is {report['robustness_bounds'][0]}-robust: {tolerated}; "
            f"{report['f_total']} of its agents are faulty.",
        ]
    )
