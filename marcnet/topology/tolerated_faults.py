"""How many faulty neighbors each agent can set aside, with the honest ones still able to agree."""

import sys

import numpy as np
from msgspec.structs import replace

from marcnet import usercode
from marcnet.core.arrays import Array
from marcnet.topology.events import round_of
from marcnet.topology.graph import Graph
from marcnet.topology.resolved import Topology
from marcnet.topology.robustness_bound import in_degrees, known_robustness
from marcnet.topology.roots import Mask


def needs_tolerated_faults(topology: Topology) -> bool:
    classes = (usercode.load(each.reference) for role in topology.roles for each in role.plugins)
    return any(cls.needs_tolerated_faults for cls in classes)


def with_tolerated_faults(topology: Topology) -> Topology:
    """The topology with that number filled in, if one of its classes asks for it."""
    if not needs_tolerated_faults(topology):
        return topology
    return replace(topology, tolerated_faults=tolerated_faults(topology))


def tolerated_faults(topology: Topology) -> int:
    """The largest f for which the graph is known to be (2f + 1)-robust, and otherwise 0."""
    graph, pinned = topology.graph, topology.pinned
    if in_degrees(graph)[~pinned].min(initial=3) < 3:  # most sparse graphs end here
        return 0
    f = max(0, (followers_robustness(graph, pinned) - 1) // 2)
    present, working = lasting(topology)
    if f and not (present.all() and working.all()):
        # Even without faults, those that remain agree only if they are (f + 1)-robust. If they
        # have no root, no f lets them agree, so they may as well stay safe.
        left = followers_robustness(subgraph(graph, present, working), pinned[present])
        f = min(f, left - 1) if left else f
    return f


def followers_robustness(graph: Graph, pinned: Mask) -> int:
    """An r for which the agents that are not pinned are r-robust, and led by any that are."""
    if not pinned.any():
        return known_robustness(graph)
    return int(min(known_robustness(subgraph(graph, ~pinned)), relays_heard(graph, pinned).min()))


def relays_heard(graph: Graph, pinned: Mask) -> Array:
    """How many relays each agent hears, or inf if it needs none. A relay hears a pinned agent.

    Too few relays would be set aside as faults. Relays of relays do not count: along such a
    chain, setting values aside leaves the last far behind a moving leader.
    """
    relays = pinned.copy()
    relays[graph.receivers[pinned[graph.senders]]] = True
    heard = np.bincount(graph.receivers[relays[graph.senders]], minlength=len(graph))
    return np.where(relays | ~pinned.any(), np.inf, heard)


def lasting(topology: Topology) -> tuple[Mask, Mask]:
    """The agents that are present when the run ends, and the arcs that then carry messages."""
    ends = [role.rounds or sys.maxsize for role in topology.roles]
    present = [r.is_present_between(end, end) for r, end in zip(topology.roles, ends, strict=True)]
    up, rate = np.ones(len(topology.graph.senders), bool), topology.run.rate
    for event in sorted(topology.link_events, key=lambda each: (round_of(each, rate), each.down)):
        if round_of(event, rate) <= max(ends):
            up[event.arcs] = not event.down
    loss = np.array([effects.loss for effects in topology.effects])[topology.effect_of]
    return topology.per_agent(present), up & (loss < 1)


def subgraph(graph: Graph, nodes: Mask, arcs: Mask | bool = True) -> Graph:
    """These nodes, numbered anew, with those of these arcs that run between them."""
    kept, number = nodes[graph.senders] & nodes[graph.receivers] & arcs, np.cumsum(nodes) - 1
    names = tuple(graph.names[node] for node in np.flatnonzero(nodes).tolist())
    return Graph(names, number[graph.senders[kept]], number[graph.receivers[kept]])
