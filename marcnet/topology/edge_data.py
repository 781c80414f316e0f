"""Hands the graph's edge attributes to a law, and refuses a run that lacks one that it needs."""

import dis
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from marcnet import usercode
from marcnet.core.arrays import Array
from marcnet.core.edges import Edges, NoEdgeData
from marcnet.core.settings import Role
from marcnet.errors import InputError
from marcnet.topology.conformance import assigned
from marcnet.topology.resolved import Topology


def edges_of(role: Role, columns: Mapping[str, Array], arcs: Array, senders: Any) -> Edges:
    """A link that was added for a fault to hear has no data, so it gets zero."""
    hears = (usercode.load(phase.fault.reference).hears for phase in role.phases)
    has_added_links = any(each != "neighbors" for each in hears)
    return Edges(columns, arcs, senders, 0.0 if has_added_links else None)


def edges_into(topology: Topology, agent: int) -> Edges:
    graph = topology.graph
    arcs = np.arange(*graph.first_arc[agent : agent + 2])
    senders = [graph.names[sender] for sender in graph.senders_of(agent)]
    return edges_of(topology.role(agent), graph.attributes, arcs, senders)


def check_edges(topology: Topology, role: Role, agents: Array) -> None:
    """What the code does not show before the run is said when the law asks for it."""
    graph, cls = topology.graph, usercode.load(role.behavior.reference)
    hooks = [cls.setup] if role.always_faulty else [cls.setup, cls.step, cls.message]
    names = sorted({name for hook in hooks for name in _always_read(hook)})
    for name in names if names and "edges" not in assigned(cls) else ():
        values = graph.attributes.get(name, np.full(len(graph.senders), np.nan))
        gaps = np.isnan(values).any(axis=tuple(range(1, values.ndim)))
        for agent in np.intersect1d(graph.receivers[gaps], agents).tolist():
            try:
                edges_into(topology, agent)[name]
            except NoEdgeData as error:
                raise InputError(
                    f"{topology.source}: graph: {cls.__name__} reads self.edges[{name!r}] for "
                    f"agent {graph.names[agent]}, but {error}"
                ) from None


def _always_read(hook: Any) -> Iterator[str]:
    """Each `self.edges["name"]` that comes before the hook's first branch."""
    code = getattr(hook, "__code__", None)
    if code is None or "edges" not in code.co_names or code.co_exceptiontable:
        return
    steps = list(dis.get_instructions(code))
    for owner, attribute, key in zip(steps, steps[1:], steps[2:], strict=False):
        if owner.opcode in dis.hasjrel:
            return
        is_ours = (owner.argval, attribute.argval) == (code.co_varnames[0], "edges")
        if is_ours and attribute.opname == "LOAD_ATTR" and key.opname == "LOAD_CONST":
            yield key.argval
