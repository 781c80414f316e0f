"""Reads `links.range` and `links.position`, and finds what an agent's position is."""

from typing import Annotated

from msgspec import Meta

from marcnet.core.proximity import Proximity
from marcnet.core.settings import LinkEffects, Positive
from marcnet.errors import InputError
from marcnet.topology.devices import device_class
from marcnet.topology.resolved import Topology

Component = Annotated[int, Meta(ge=0)]


class LinksTable(LinkEffects, frozen=True):
    """`[links]` itself, which has two keys more than an override."""

    range: Positive | None = None
    position: Component | Annotated[tuple[Component, ...], Meta(min_length=1)] | None = None


def proximity_of(table: LinksTable, topology: Topology) -> Proximity | None:
    size, devices = topology.size, topology.devices
    if table.range is None and table.position is None:
        return None
    if table.position is None and devices:
        kind = devices.kind
        pose = (f"{kind}.{axis}" for axis in "xyz")
        readings = tuple(name for name in pose if name in device_class(kind).sampled)
        if not readings:
            raise InputError(f"links.range: a {kind} reports no position; set links.position")
        for name in (name for name in topology.names if name not in devices.own):
            raise InputError(
                f"links.range: agent {name} has no {kind}, and so no position; give it one, or "
                "name components of the state in links.position"
            )
        return Proximity(table.range, (), readings)
    if topology.run.circle:
        key = "range" if table.range else "position"
        raise InputError(f"links.{key}: the states are headings on a circle, not positions")
    given = (table.position,) if isinstance(table.position, int) else table.position
    components = given or tuple(range(size))
    if max(components) >= size:
        raise InputError(
            f"links.position: a state of size {size} has no component {max(components)}; they "
            "count from 0, and `initial` sets the size"
        )
    if len(set(components)) < len(components):
        raise InputError("links.position: names a component twice")
    return Proximity(table.range, components)
