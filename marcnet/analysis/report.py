"""Everything that `marcnet check` says about a graph, as plain data."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from marcnet.analysis.connectivity import connectivity
from marcnet.analysis.propagation import EXPOSURE_ROUNDS, exposure, path_counts
from marcnet.analysis.robustness import SOLVER_SECONDS, Robustness, robustness
from marcnet.errors import InputError
from marcnet.topology.graph import Graph
from marcnet.topology.roots import Mask, leading_groups


def check_graph(
    graph: Graph, faulty: Mask, *, solver_seconds: float = SOLVER_SECONDS
) -> dict[str, Any]:
    """What `graph` can tolerate, and how the `faulty` nodes sit in it. Ready for JSON."""
    size = len(graph)
    faulty = np.asarray(faulty, dtype=bool)
    if not size:
        raise InputError("the graph has no nodes")
    if faulty.shape != (size,):
        raise InputError(f"faulty needs one true or false for each of the {size} nodes")
    honest = ~faulty
    heard = np.diff(graph.first_arc)
    faulty_heard = np.bincount(graph.receivers[faulty[graph.senders]], minlength=size) * honest
    f_total, f_local = int(faulty.sum()), int(faulty_heard.max())
    groups = [_named(graph, group) for group in leading_groups(graph, honest)]
    senders = _named(graph, graph.senders.tolist())
    spans = pairwise(graph.first_arc.tolist())
    robust = robustness(graph, solver_seconds)
    shares = exposure(graph, faulty)[honest].tolist()
    return {
        "reading": graph.reading,
        "nodes": size,
        "edges": len(senders),
        "self_loops": graph.self_loops,
        "repeated_edges": graph.repeated_edges,
        "isolated": _marked(graph, heard + np.bincount(graph.senders, minlength=size) == 0),
        "hears": {name: senders[a:b] for name, (a, b) in zip(graph.names, spans, strict=True)},
        "rooted": len(groups) == 1,
        "roots": groups[0] if len(groups) == 1 else [],
        "separate_groups": groups if len(groups) == 2 else None,
        **connectivity(graph),
        **_robustness_keys(graph, robust),
        "w_msr": _guarantee(robust, f_total, f_local),
        "faulty": _marked(graph, faulty),
        "f_total": f_total,
        "f_local": f_local,
        "faulty_majority": _marked(graph, 2 * faulty_heard > heard),
        "paths": path_counts(graph),
        "exposure_rounds": list(EXPOSURE_ROUNDS),
        "exposure": dict(zip(_marked(graph, honest), shares, strict=True)),
    }


def _robustness_keys(graph: Graph, robust: Robustness) -> dict[str, Any]:
    exact = robust.low == robust.high
    largest_s = robust.largest_s
    return {
        "robustness": robust.low if exact else None,
        "robustness_exact": exact,
        "robustness_bounds": [robust.low, robust.high],
        "robustness_method": robust.method,
        "defeating_sets": robust.defeating and [_named(graph, part) for part in robust.defeating],
        "rs_robustness": None if largest_s is None else [list(rs) for rs in largest_s.items()],
    }


def _guarantee(robust: Robustness, f_total: int, f_local: int) -> dict[str, Any]:
    total, local = robust.faults_in_total, robust.faults_per_neighborhood
    return {
        "f_total": total,
        "f_local": local,
        "exact": robust.largest_s is not None,
        "covers_faults": (total is not None and f_total <= total)
        or (local is not None and f_local <= local),
    }


def _named(graph: Graph, nodes: Iterable[int]) -> list[str]:
    return [graph.names[node] for node in nodes]


def _marked(graph: Graph, mask: Mask) -> list[str]:
    return _named(graph, np.flatnonzero(mask).tolist())
