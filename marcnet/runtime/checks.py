"""What a topology must meet to run as processes."""

from marcnet.core.plugins import omniscient_faults
from marcnet.errors import InputError
from marcnet.topology.catalog import check_admission
from marcnet.topology.footprint import check_memory
from marcnet.topology.resolved import Topology
from marcnet.transport.endpoints import Endpoints
from marcnet.usercode.snapshot import has_a_name

MAX_AGENTS = 5000


def check_runnable(topology: Topology) -> None:
    if len(topology.names) > MAX_AGENTS:
        raise InputError(
            f"{topology.source}: graph: {len(topology.names):,} agents are over the limit of "
            f"{MAX_AGENTS:,} processes; use `marcnet sim`"
        )
    if topology.external.all():
        raise InputError(f"{topology.source}: agents: all are external, so there is nothing to run")
    far = (topology.role(agent) for agents in topology.hosts.values() for agent in agents)
    references = {plugin.reference for role in far for plugin in role.plugins}
    if any(each.startswith("__main__:") or not has_a_name(each) for each in references):
        raise InputError(
            f"{topology.source}: other hosts cannot see a class that a script or a notebook "
            'defines; put it in a file, and name it as "file.py:Class"'
        )
    topology.use_code()
    for fault in (fault for role in topology.roles for fault in omniscient_faults(role)):
        raise InputError(
            f"{topology.source}: the fault {fault.kind} is omniscient, but no process can see "
            "every honest message before it speaks; use `marcnet sim` or `marcnet sweep`"
        )
    Endpoints(topology).check()
    check_memory(topology, topology.local)
    check_admission(topology)
    if topology.code:
        topology.code.pack(but=topology.run.measure)
