"""What a topology's real links can do. Probes take the agents' places, and no device moves."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from marcnet.benchmark import Report, Row
from marcnet.benchmark.runs import PROBE, Jobs, percentiles, probing, round_trips, running
from marcnet.core.settings import Role
from marcnet.errors import InputError
from marcnet.topology.experiment import DEFAULT_RATE
from marcnet.topology.graph import Graph
from marcnet.topology.resolved import Site, Topology

HERE = "localhost"


def _host(topology: Topology, name: str) -> str:
    return topology.sites.get(name, Site()).host or HERE


def _links(topology: Topology) -> list[tuple[str, str]]:
    graph, names, ours = topology.graph, topology.names, ~topology.external
    arcs = zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True)
    return [(names[a], names[b]) for a, b in arcs if ours[a] and ours[b]]


def jobs(topology: Topology, seconds: float) -> Jobs:
    links = _links(topology)
    if not links:
        raise InputError(f"{topology.source}: graph: has no link to measure")
    # Links between the same two hosts take the same path, so one of them speaks for all.
    paths = {frozenset(_host(topology, name) for name in link): link for link in links}
    return [
        *(("paths", partial(_path, topology, link, seconds)) for link in paths.values()),
        ("fleet", partial(_whole, topology, Graph.from_edges(links), seconds)),
    ]


def _probes(topology: Topology, graph: Graph, seconds: float) -> Topology:
    """On the agents' own hosts, with messages of the size of their states."""
    probes = probing(graph, topology.size, seconds, transport=topology.run.transport)
    return replace(
        probes,
        source=topology.source,
        run=replace(probes.run, requirements=topology.run.requirements),
        sites={name: Site(s.host) for name, s in topology.sites.items() if name in graph.index},
        files=topology.files,
    )


def _path(topology: Topology, link: tuple[str, str], seconds: float) -> Row:
    trips = round_trips(_probes(topology, Graph.from_edges([link], directed=False), seconds))
    quick, slow = np.percentile(trips, [1, 99]).tolist()
    return {
        "hosts": sorted(_host(topology, name) for name in link),
        **percentiles(trips),
        "delay": quick / 2,
        "jitter": (slow - quick) / 2,
    }


def _whole(topology: Topology, graph: Graph, seconds: float) -> Row:
    """All links at once: flat out for the rate, and then at the file's own rate for the losses."""
    flat_out = _probes(topology, graph, 2 * seconds)
    with running(flat_out) as run:
        top_rate = run.outcome.rounds_per_second
        periods = np.concatenate([np.diff(run.results(name)["moments"]) for name in graph.names])
    rate = topology.run.rate or DEFAULT_RATE
    paced = replace(flat_out.run, mode="async", rate=rate, duration=5 * seconds)
    with running(replace(flat_out, run=paced, roles=(Role(PROBE, rate=rate),))) as run:
        links = run.summary["links"]
    for link in links:
        # TCP resends a lost packet, so loss shows as values that came too late to be used.
        unused, sent = link["lost"] + link["superseded"], link["lost"] + link["received"]
        link["loss"] = unused / sent if sent else 1.0
        link["hosts"] = sorted(_host(topology, link[end]) for end in ("from", "to"))
    return {
        "rounds_per_second": top_rate,
        "steady_rate": float(1 / np.percentile(periods, 99)),
        "rate": rate,
        "links": links,
    }


def link_settings(report: Report) -> list[Row]:
    """For each link, what `[[links.override]]` takes."""
    paths = {tuple(path["hosts"]): path for path in report["paths"]}
    return [
        {key: link[key] for key in ("from", "to", "loss")}
        | {key: paths[tuple(link["hosts"])][key] for key in ("delay", "jitter")}
        for link in report["fleet"][0]["links"]
    ]
