"""Before a run: which hosts answer, and whether they are fit for it. Nothing starts here."""

import asyncio
import shlex
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from marcnet.errors import RunError
from marcnet.fleet import runs, ssh
from marcnet.fleet.install import Fleet, HostState, survey
from marcnet.fleet.launcher import SshLauncher
from marcnet.records.formatting import for_terminal
from marcnet.runtime.blocking import background
from marcnet.runtime.launcher import Crew
from marcnet.topology.graph import Graph
from marcnet.topology.resolved import Topology

Roll = tuple[dict[str, HostState], dict[str, list[runs.HostRun]], dict[str, RunError]]


async def call_roll(fleet: Fleet) -> Roll:
    """The install and the runs of each host that answers, and the errors of the others."""
    states, failures = await survey(fleet)
    held, more = await ssh.on_each(states, lambda host: runs.runs_on(host, fleet.name))
    return {host: states[host] for host in held}, held, failures | more


@contextmanager
def muster(topology: Topology, partial: bool) -> Iterator[Crew]:
    fleet = Fleet.of(topology)
    with ExitStack() as stack, background() as loop:
        states, held, failures = asyncio.run_coroutine_threadsafe(call_roll(fleet), loop).result()
        _refuse_unfit(topology, states, held, failures, partial)
        for host, state in states.items():
            for warning in state.facts.warnings():
                warnings.warn(f"host {host}: {warning}", stacklevel=1)
        if failures:
            warnings.warn(_what_remains(topology, failures), stacklevel=1)

        @cache
        def name_run(folder: Path) -> str:
            runs.adopt(name := runs.new_name("up"), folder)
            stack.enter_context(runs.in_charge(folder))
            return name

        keys, launchers = fleet.keys(), []
        for host, state in states.items():
            launchers.append(SshLauncher(host, state, topology, loop, name_run))
            stack.callback(launchers[-1].close)
        yield Crew([*launchers], keys.public, keys.only(fleet.local_agents).secret, fleet.name)


def _refuse_unfit(
    topology: Topology,
    states: Mapping[str, HostState],
    held: Mapping[str, list[runs.HostRun]],
    failures: Mapping[str, RunError],
    partial: bool,
) -> None:
    file = shlex.quote(topology.source)
    may_go_on = partial and bool(states)
    problems = [
        str(error)
        for error in failures.values()
        if not (may_go_on and isinstance(error, ssh.Unreachable))
    ]
    if states and not partial and any(isinstance(e, ssh.Unreachable) for e in failures.values()):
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
