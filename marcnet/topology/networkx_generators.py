"""The NetworkX generators that a topology file may name, and how large each one's graph is."""

import inspect
import math
from collections.abc import Callable
from functools import cache
from random import Random
from types import SimpleNamespace
from typing import Any

from marcnet.errors import InputError
from marcnet.topology.graph import Graph, check_size
from marcnet.topology.objects import graph_table

# Parameters that take Python objects, or only label the result.
NOT_FROM_A_FILE = frozenset(
    {"backend", "backend_kwargs", "create_using", "default", "initial_graph", "kernel", "metric"}
    | {"nodelist", "p_dist", "pos", "pos_name", "weight", "weight_name"}
)
_MOST_PAIRS_TRIED = 2_000**2
_MOST_ENDS_SHUFFLED = 10_000_000  # two or three seconds


def _power(base: int, exponent: int) -> Any:
    return base ** min(exponent, 64)  # past every limit already, and quick to work out


def _sparse(nodes: float, degree: float) -> tuple[float, float]:
    return nodes, nodes * min(degree, nodes)


def _dense(nodes: float, density: float = 1) -> tuple[float, float]:
    return _sparse(nodes, density * (nodes - 1))


def _blocks(nodes: float, largest: float, inside: float, between: float) -> tuple[float, float]:
    return _sparse(nodes, largest * inside + nodes * between)


# Nodes and arcs, roughly, from the arguments: a huge graph is refused before any of it is built.
# A generator that tries every pair of nodes counts as dense.
_SIZES: dict[str, Callable[[Any], tuple[float, float]]] = {
    kind: size
    for kinds, size in {
        "empty": lambda a: (a.n, 0),
        "cycle path star gnr random_labeled_tree": lambda a: _sparse(a.n, 2),
        "wheel LCF scale_free": lambda a: _sparse(a.n, 4),
        "ladder circular_ladder generalized_petersen": lambda a: _sparse(2 * a.n, 3),
        "complete turan gn gnc waxman geographical_threshold": lambda a: _dense(a.n),
        "dense_gnm_random duplication_divergence random_k_out": lambda a: _dense(a.n),
        "soft_random_geometric thresholded_random_geometric": lambda a: _dense(a.n),
        "extended_barabasi_albert gaussian_random_partition": lambda a: _dense(a.n),
        "random_internet_as": lambda a: _dense(a.n),
        "erdos_renyi binomial gnp_random fast_gnp_random": lambda a: _dense(a.n, a.p),
        "gnm_random hnm_harary": lambda a: (a.n, 2 * a.m),
        "watts_strogatz connected_watts_strogatz hkn_harary": lambda a: _sparse(a.n, a.k),
        "newman_watts_strogatz": lambda a: _sparse(a.n, a.k * (1 + a.p)),
        "barabasi_albert powerlaw_cluster": lambda a: _sparse(a.n, 2 * a.m),
        "dual_barabasi_albert": lambda a: _sparse(a.n, 2 * max(a.m1, a.m2)),
        "random_regular": lambda a: _sparse(a.n, a.d),
        "random_geometric": lambda a: (
            a.n * max(1, a.dim / 3),
            _dense(a.n, _power(min(1, 2 * a.radius), a.dim))[1],
        ),
        "circulant": lambda a: _sparse(a.n, 2 * len(a.offsets)),
        "balanced_tree": lambda a: _sparse(max(a.h, _power(a.r, a.h)) + 1, 2),
        "full_rary_tree": lambda a: _sparse(max(a.n, a.r), 2),
        "binomial_tree": lambda a: _sparse(_power(2, a.n), 2),
        "hypercube": lambda a: _sparse(_power(2, a.n), a.n),
        "dorogovtsev_goltsev_mendes": lambda a: _sparse(_power(3, a.n) / 2, 4),
        "mycielski": lambda a: (_power(2, a.n), _power(3, a.n)),
        "grid": lambda a: _sparse(math.prod(max(1, side) for side in a.dim), 2 * len(a.dim)),
        "grid_2d": lambda a: _sparse(max(a.m, 1) * max(a.n, 1), 4),
        "hexagonal_lattice": lambda a: _sparse(2 * (a.m + 1) * (a.n + 1), 3),
        "triangular_lattice": lambda a: _sparse((a.m + 1) * (a.n + 2) / 2, 6),
        "margulis_gabber_galil": lambda a: _sparse(a.n**2, 8),
        "chordal_cycle": lambda a: _sparse(a.p, 3),
        "paley": lambda a: _dense(a.p, 0.5),
        "navigable_small_world": lambda a: _sparse(_power(a.n, a.dim) * max(1, a.q), math.inf),
        "barbell": lambda a: (2 * a.m1 + a.m2, 2 * a.m1**2),
        "lollipop": lambda a: (a.m + a.n, a.m**2),
        "tadpole": lambda a: _sparse(a.m + a.n, 2),
        "caveman connected_caveman relaxed_caveman": lambda a: _sparse(a.l * max(a.k, 1), a.k),
        "ring_of_cliques": lambda a: _sparse(a.num_cliques * a.clique_size, a.clique_size),
        "windmill": lambda a: _sparse(a.n * a.k, a.k),
        "planted_partition": lambda a: _blocks(a.l * a.k, a.k, a.p_in, a.p_out + a.k**-2.0),
        "random_partition": lambda a: _blocks(sum(a.sizes), max(a.sizes), a.p_in, a.p_out),
        "stochastic_block_model": lambda a: _dense(sum(a.sizes), max(map(max, a.p))),
        "configuration_model havel_hakimi": lambda a: (len(a.deg_sequence), sum(a.deg_sequence)),
        "expected_degree": lambda a: (len(a.w), sum(a.w)),
    }.items()
    for kind in kinds.split()
}
# In these, p is no probability.
_OTHER_P = ("geometric", "chordal_cycle", "paley", "navigable_small_world")


@cache
def kinds() -> dict[str, Callable[..., Any]]:
    """Those whose size is known from their arguments, and the named graphs, which take none."""
    import networkx as nx

    named = {*nx.generators.small.__all__, *nx.generators.social.__all__}
    found = {}
    for name in dir(nx.generators):
        kind, function = name.removesuffix("_graph"), getattr(nx.generators, name)
        fixed = name in named and set(inspect.signature(function).parameters) <= NOT_FROM_A_FILE
        if callable(function) and (fixed or kind in _SIZES):
            found[kind] = function
    return found


def find(kind: str) -> Callable[..., Any] | None:
    return kinds().get(kind.removesuffix("_graph"))


def build(kind: str, arguments: dict[str, Any], directed: bool | None) -> Graph:
    import networkx as nx

    kind = kind.removesuffix("_graph")
    function = kinds()[kind]
    parameters = inspect.signature(function).parameters
    _check_ranges(kind, arguments)
    if directed and "directed" in parameters:
        arguments = {"directed": True, **arguments}
    elif directed and kind in ("complete", "cycle", "path", "empty"):
        arguments = {"create_using": nx.DiGraph, **arguments}
    try:
        if kind in _SIZES:
            defaults = {name: parameter.default for name, parameter in parameters.items()}
            nodes, arcs = _SIZES[kind](SimpleNamespace(**defaults | arguments))
            check_size(int(nodes), int(arcs))
            if function is nx.gnp_random_graph and nodes**2 > _MOST_PAIRS_TRIED:
                function = nx.fast_gnp_random_graph  # the same distribution, in linear time
        network = (_random_regular if kind == "random_regular" else function)(**arguments)
    except InputError:
        raise
    except (nx.NetworkXException, ArithmeticError, LookupError, TypeError, ValueError) as error:
        given = ", ".join(f"{k} = {v}" for k, v in arguments.items() if k != "seed")
        raise InputError(f"NetworkX cannot build it from {given}: {error}") from None
    if not network:
        raise InputError("these parameters give a graph with no nodes")
    if directed and not network.is_directed():
        raise InputError("its edges work both ways; remove directed = true")
    table = graph_table(network)
    return Graph.from_edges(
        table["edges"], table["nodes"], table["directed"] and directed is not False
    )


class _OutOfTries(Exception):
    pass


class _Impatient(Random):
    """Draws what `Random` draws, until it has shuffled so many items."""

    left: int

    def shuffle(self, x: Any) -> None:
        self.left -= len(x)
        if self.left < 0:
            raise _OutOfTries
        super().shuffle(x)


def _random_regular(d: int, n: int, seed: int) -> Any:
    """NetworkX pairs the edges' ends at random, and starts over when it is stuck, which in a
    nearly complete graph is nearly always. The edges that such a graph lacks are quick to draw.
    """
    import networkx as nx

    if 2 * d < n:
        return nx.random_regular_graph(d, n, seed)
    random = _Impatient(int(seed))
    random.left = _MOST_ENDS_SHUFFLED  # a count and not a time, so that a seed names one graph
    try:
        return nx.random_regular_graph(d, n, random)
    except _OutOfTries:
        return nx.complement(nx.random_regular_graph(n - 1 - d, n, seed))


def _check_ranges(kind: str, arguments: dict[str, Any]) -> None:
    """NetworkX takes p = 30 for certainty and n = [20] for one node, and says nothing."""
    for name, value in arguments.items():
        if isinstance(value, list | tuple):
            if name in ("n", "m", "m1", "m2"):
                raise InputError(f"{name} = {value} must be one whole number")
        elif value < 0:
            raise InputError(f"{name} = {value} is negative")
        elif value > 1 and name in ("p", "p_in", "p_out") and not kind.endswith(_OTHER_P):
            raise InputError(f"{name} = {value} is a probability, from 0 to 1")
