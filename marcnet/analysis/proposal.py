"""A few links that would let the graph tolerate one more faulty neighbor.

The search is greedy, so fewer may do. What it proposes has been checked to raise the count.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from marcnet.core.arrays import Array
from marcnet.topology.catalog import describe_plugins
from marcnet.topology.graph import Graph
from marcnet.topology.resolved import Topology
from marcnet.topology.robustness_bound import MAX_SEARCHED_NODES, in_degrees, laplacian
from marcnet.topology.roots import Mask
from marcnet.topology.subsets import Subsets
from marcnet.topology.tolerated_faults import (
    followers_robustness,
    needs_tolerated_faults,
    relays_heard,
    subgraph,
    tolerated_faults,
)

MAX_LINKS = 50
MAX_NODES = 300  # each link costs an eigenvector

Link = tuple[int, int]  # sender, receiver


def check_setup(topology: Topology) -> dict[str, Any]:
    """What `marcnet check` says beyond the graph: how its classes are set up, and what to add."""
    asked, names = needs_tolerated_faults(topology), topology.names
    links = propose_links(topology) if asked else []
    return {
        "setup": describe_plugins(topology),
        "tolerated_faults": topology.tolerated_faults if asked else None,
        "proposed_links": [[names[sender], names[receiver]] for sender, receiver in links],
    }


def propose_links(topology: Topology) -> list[Link]:
    """Arcs to add, in pairs if all the graph's are; none if the search finds no few."""
    graph, pinned, f = topology.graph, topology.pinned, topology.tolerated_faults + 1
    r = 2 * f + 1
    if not 2 * r - 1 <= np.count_nonzero(~pinned) <= MAX_NODES or len(graph) > 2 * MAX_NODES:
        return []
    both_ways = len(_with(graph, [], both_ways=True).senders) == len(graph.senders)

    def suffice(links: list[Link]) -> bool:
        return followers_robustness(_with(graph, links, both_ways), pinned) >= r

    links: list[Link] = []
    while not suffice(links):
        if len(links) == MAX_LINKS:
            return []
        links.append(_next_link(_with(graph, links, both_ways), pinned, r))
    for link in list(links):  # later links may have made an earlier one needless
        if suffice(fewer := [other for other in links if other != link]):
            links = fewer
    links = sorted(links + [(receiver, sender) for sender, receiver in links if both_ways])
    return links if tolerated_faults(_extended(topology, links)) >= f else []


def _next_link(graph: Graph, pinned: Mask, r: int) -> Link:
    relayed = relays_heard(graph, pinned)
    if relayed.min() < r:
        return int(pinned.argmax()), int(relayed.argmin())
    followers = np.flatnonzero(~pinned)
    graph = subgraph(graph, ~pinned)
    merit = _merits(graph, r)
    merit[graph.senders, graph.receivers] = -np.inf
    np.fill_diagonal(merit, -np.inf)
    sender, receiver = divmod(int(merit.argmax()), len(graph))
    return int(followers[sender]), int(followers[receiver])


def _merits(graph: Graph, r: int) -> Array:
    """How much each arc promises, as (senders, receivers)."""
    size, heard = len(graph), in_degrees(graph)
    lacking = np.maximum(r - heard, 0)
    if lacking.any() or size > MAX_SEARCHED_NODES:
        # Those who hear too few come first, and then ends far apart along the weakest cut.
        place = np.linalg.eigh(laplacian(graph))[1][:, 1]
        apart = np.subtract.outer(place, place) ** 2
        merit = apart + 8.0 * (lacking > 0) + 4.0 * (lacking > 0)[:, None]
    else:
        # One member of either weakest set must hear r from outside: help the nearest to that.
        side = np.zeros(size, int)
        for number, members in enumerate(Subsets(graph).weakest_pair(), 1):
            side[members] = number
        crossing = (side[:, None] != side) & (side > 0)
        outside = np.bincount(graph.receivers, crossing[graph.senders, graph.receivers], size)
        merit = crossing * (1.0 + outside)
    # Of equals, the receiver that hears least comes first.
    merits: Array = merit - heard / (1000.0 * size)
    return merits


def _with(graph: Graph, links: list[Link], both_ways: bool = False) -> Graph:
    senders, receivers = np.array(links, np.intp).reshape(-1, 2).T
    senders, receivers = np.r_[graph.senders, senders], np.r_[graph.receivers, receivers]
    return Graph.from_indices(graph.names, senders, receivers, directed=not both_ways)


def _extended(topology: Topology, links: list[Link]) -> Topology:
    """The topology with these arcs too, which have the default effects and never go down."""
    old, new = topology.graph, _with(topology.graph, links)
    old_codes, new_codes = (each.receivers * len(old) + each.senders for each in (old, new))
    moved = np.searchsorted(new_codes, old_codes)
    effect_of = np.zeros(len(new.senders), np.intp)
    effect_of[moved] = topology.effect_of
    events = tuple(replace(event, arcs=moved[event.arcs]) for event in topology.link_events)
    return replace(topology, graph=new, effect_of=effect_of, link_events=events)
