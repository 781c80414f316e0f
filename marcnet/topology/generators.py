"""Graphs made from a name and a few numbers: three of our own, and NetworkX's."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from marcnet.errors import InputError, suggest
from marcnet.topology import networkx_generators
from marcnet.topology.graph import Graph, Indices, check_size
from marcnet.topology.roots import Mask, is_rooted

Arcs = tuple[int, Indices, Indices]  # how many nodes, senders, receivers


def generate(kind: str, parameters: dict[str, Any], seed: int, directed: bool | None) -> Graph:
    """Build a graph. A `seed` among the parameters pins it, whatever the run's seed is."""
    builder = _builder(kind)
    signature = inspect.signature(builder)
    arguments = {"seed": seed, **parameters} if "seed" in signature.parameters else parameters
    try:
        _check_arguments(signature, arguments)
        if kind not in _OWN:
            return networkx_generators.build(kind, arguments, directed)
        size, senders, receivers = builder(**arguments)
        return _numbered(size, senders, receivers, directed is not False)
    except InputError as error:
        raise InputError(f"{kind}: {error}") from None


def _ring(n: int, k: int = 1) -> Arcs:
    """Each node hears the k before it."""
    _check_degree(n, k)
    return _by_distance_back(n, np.arange(1, k + 1)[None, :])


def _hearing(n: int, k: int, seed: int) -> Arcs:
    """Each node hears k distinct others, drawn at random."""
    _check_degree(n, k)
    rng = np.random.default_rng(seed)
    if 4 * k > n:  # so dense that redrawing repeats would take many passes
        everyone = np.tile(np.arange(1, n, dtype=np.int32), (n, 1))
        return _by_distance_back(n, rng.permuted(everyone, axis=1, out=everyone)[:, :k])
    back = rng.integers(1, n, (n, k))
    while True:
        back.sort(axis=1)
        repeats = np.diff(back, axis=1, prepend=0) == 0
        if not repeats.any():
            return _by_distance_back(n, back)
        back[repeats] = rng.integers(1, n, repeats.sum())


def _family(seed: int, lone_root: bool = False) -> Arcs:
    """Ten nodes, of which 0, 1 and 2 are meant to be faulty.

    Each honest node hears 1 to 3 honest ones, and they are rooted. Each faulty node hears two
    honest ones and feeds 2 to 4. At least two honest nodes hear a faulty majority.
    With `lone_root`, node 3 hears nobody, and so is the only root.
    """
    rng = np.random.default_rng(seed)
    honest = np.arange(10) >= 3

    def choose(lots: NDArray[np.float64], counts: ArrayLike) -> Mask:
        """Mark the lowest `counts` lots in each row."""
        return lots.argsort(axis=1).argsort(axis=1) < np.asarray(counts)

    hears = np.zeros((10, 10), dtype=bool)
    hears[:3, 3:] = choose(rng.random((3, 7)), 2)
    while True:
        hears[3:, 3:] = choose(rng.random((7, 7)) + np.eye(7), rng.integers(1, 4, (7, 1)))
        hears[3:, :3] = choose(rng.random((3, 7)), rng.integers(2, 5, (3, 1))).T
        hears[3] &= not lone_root
        if np.count_nonzero(hears[3:, :3].sum(axis=1) > hears[3:, 3:].sum(axis=1)) >= 2:
            receivers, senders = np.nonzero(hears)
            if is_rooted(_numbered(10, senders, receivers), honest):
                return 10, senders, receivers


_OWN: dict[str, Callable[..., Arcs]] = {"ring": _ring, "hearing": _hearing, "family": _family}


def _builder(kind: str) -> Callable[..., Any]:
    if builder := _OWN.get(kind) or networkx_generators.find(kind):
        return builder
    advice = suggest(kind.removesuffix("_graph"), [*_OWN, *networkx_generators.kinds()])
    raise InputError(f"there is no generator {kind!r}; {advice}")


def _check_arguments(signature: inspect.Signature, arguments: dict[str, Any]) -> None:
    known = {
        name: parameter
        for name, parameter in signature.parameters.items()
        if name not in networkx_generators.NOT_FROM_A_FILE
    }
    for name, value in arguments.items():
        if name not in known:
            raise InputError(f"there is no parameter {name!r}; {suggest(name, known)}")
        if not _is_numeric(value):
            raise InputError(f"{name} = {value!r} is not a number, true, false or a list of them")
        if name == "seed" and (type(value) is bool or not _is_count(value)):
            raise InputError(f"seed = {value!r} is not a whole number from 0 up")
    required = [name for name, parameter in known.items() if parameter.default is parameter.empty]
    if missing := [name for name in required if name not in arguments]:
        raise InputError(f"it needs {' and '.join(missing)}")


def _is_numeric(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | np.integer) or (
        isinstance(value, float) and math.isfinite(value)
    )


def _is_count(value: object) -> bool:
    return isinstance(value, int | np.integer) and int(value) >= 0


def _check_degree(n: int, k: int) -> None:
    if not (_is_count(n) and _is_count(k) and k < n):
        raise InputError(f"n and k must be whole numbers with 0 ≤ k < n, not n = {n} and k = {k}")
    check_size(n, n * k)


def _by_distance_back(n: int, back: NDArray[np.signedinteger[Any]]) -> Arcs:
    """Node i hears i − b, round the circle, for each b in row i of `back`."""
    nodes = np.arange(n)
    return n, ((nodes[:, None] - back) % n).ravel(), nodes.repeat(back.shape[1])


def _numbered(size: int, senders: Indices, receivers: Indices, directed: bool = True) -> Graph:
    return Graph.from_indices(list(map(str, range(size))), senders, receivers, directed)
