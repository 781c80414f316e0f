"""What a Python caller may pass in place of a file's tables, turned into those tables."""

import sys
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from marcnet.errors import InputError


def plain(value: Any) -> Any:
    """A copy made of what TOML has, but for classes and functions, which stay as they are."""
    if isinstance(value, type):
        return value
    if is_network(value):
        return graph_table(value)
    if _is_instance(value, "marcnet.core.behavior", "Behavior"):
        return {"kind": type(value), **plain(_parameters(value))}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Path):
        return str(value.absolute())
    return value.tolist() if hasattr(value, "tolist") else value


def is_network(value: Any) -> bool:
    return _is_instance(value, "networkx", "Graph")


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Without an import: whoever has an instance has imported its class."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _parameters(behavior: Any) -> dict[str, Any]:
    """What was set on this instance. Each agent gets a new one, with the same parameters."""
    from marcnet.core.plugins import parameter_table

    cls: type = type(behavior)
    try:
        usual, typed = vars(cls()), parameter_table(cls).__struct_fields__
    except (TypeError, NameError) as error:
        raise InputError(
            f"{cls.__name__} cannot be made anew for each agent ({error}); give it typed fields "
            "for its parameters, in place of an __init__ with arguments"
        ) from None
    return {
        name: value
        for name, value in vars(behavior).items()
        if name in typed or name not in usual or _differs(value, usual[name])
    }


def _differs(given: Any, usual: Any) -> bool:
    """Objects that TOML lacks are taken for the work of `__init__`, which runs again."""
    given = plain(given)
    return isinstance(given, str | int | float | list | dict) and repr(given) != repr(plain(usual))


def graph_table(network: Any) -> dict[str, Any]:
    """The `[graph]` table of a NetworkX graph, with those edge attributes that are numbers."""
    nodes = list(network)
    if nodes and all(isinstance(node, tuple) for node in nodes):  # as a lattice's coordinates
        name: dict[Any, Any] = {node: number for number, node in enumerate(sorted(nodes))}
    else:
        name = {node: int(node) if isinstance(node, Integral) else str(node) for node in nodes}
    if len(set(map(str, name.values()))) < len(nodes):
        raise InputError('graph: two nodes have the same name as text, such as 1 and "1"')
    edges = []
    for sender, receiver, data in network.edges(data=True):
        edges.append([name[sender], name[receiver]])
        if data:
            numbers = ((key, _numbers(value)) for key, value in plain(data).items())
            edges[-1].append({key: value for key, value in numbers if value != []})
    return {"edges": edges, "nodes": list(name.values()), "directed": network.is_directed()}


def _numbers(value: Any) -> float | list[float]:
    """An empty list for anything but a number or a list of them."""
    if isinstance(value, int | float):
        return float(value)
    is_vector = isinstance(value, list) and all(isinstance(x, int | float) for x in value)
    return list(map(float, value)) if is_vector else []
