"""From a topology to the machines that will run it."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from marcnet.errors import InputError
from marcnet.runtime.launcher import Crew, LocalLauncher
from marcnet.topology.resolved import Topology
from marcnet.transport.endpoints import LOOPBACK, Endpoints, own_address

MAX_AGENTS = 5000  # processes on one machine


def check_runnable(topology: Topology) -> None:
    if len(topology.names) > MAX_AGENTS:
        raise InputError(
            f"{topology.source}: graph: {len(topology.names):,} agents are over the limit of "
            f"{MAX_AGENTS:,} processes; use `marcnet sim`"
        )
    if topology.external.all():
        raise InputError(f"{topology.source}: agents: all are external, so there is nothing to run")
    far = (topology.role(agent) for agents in topology.hosts.values() for agent in agents)
    if any(plugin.reference.startswith("__main__:") for role in far for plugin in role.plugins):
        raise InputError(
            f"{topology.source}: other hosts cannot see a class that a script or a notebook "
            'defines; put it in a file, and name it as "file.py:Class"'
        )
    if topology.code:
        topology.code.pack()
    Endpoints(topology).check()


@contextmanager
def assemble(topology: Topology, local: "subprocess.Popen[bytes]", partial: bool) -> Iterator[Crew]:
    """`local` is this machine's host process. With `partial`, silent hosts are left out."""
    endpoints, elsewhere = Endpoints(topology), topology.external
    elsewhere[[agent for agents in topology.hosts.values() for agent in agents]] = True
    here = np.flatnonzero(~elsewhere).tolist()
    with ExitStack() as stack:
        crew = Crew([], {}, {})
        if topology.hosts:
            from marcnet.fleet.preflight import muster

            crew = stack.enter_context(muster(topology, partial))
        elif endpoints.keyed.any():
            from marcnet.transport.keys import passing_keys

            keys = passing_keys(topology.names)
            crew = Crew([], keys.public, keys.secret)
        crew.public |= {name: site.key for name, site in topology.sites.items() if site.key}
        if here:
            others = [launcher.interface for launcher in crew.launchers] + endpoints.outsiders
            seen = others and endpoints.keyed[here].any()
            interface = own_address(others[0]) if seen else LOOPBACK
            crew.launchers.append(LocalLauncher(local, here, interface))
        yield crew
