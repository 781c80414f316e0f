"""Reads `cars.tracker`, and opens the tracker that it names."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from marcnet.errors import InputError, suggest
from marcnet.topology.devices import Resolver
from marcnet.topology.schema import validate
from marcnet.vehicles.plugins import build
from marcnet.vehicles.settings import Cars, Choice, Odometry, split
from marcnet.vehicles.tracking.client import NatNetClient
from marcnet.vehicles.tracking.feed import Feed
from marcnet.vehicles.tracking.plugin_feed import TRACKERS, PluginFeed, tracker_class

_KEY = "cars.tracker"


class _Motive(Struct, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1)]
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    up: Literal["y", "z"] | None = None


def read_tracker(choice: Choice, resolver: Resolver) -> dict[str, Any]:
    """The keys of `[cars]` that it stands for. Only a Motive computer remains text."""
    kind, parameters = split(choice)
    if kind.rpartition(":")[2].isdigit() and ":" in kind:
        raise InputError(f"{_KEY}: give Motive's port apart from its host, as cars.tracker_port")
    if ":" in kind or kind.endswith(".py"):
        kind = resolver.reference(kind, _KEY)
    elif kind == "odometry":
        parameters = msgspec.to_builtins(validate(parameters, Odometry, _KEY))
        return {"tracker": {"kind": kind, **parameters}}
    elif isinstance(choice, str) and kind not in TRACKERS:
        return {}
    elif kind == "motive":
        motive = validate(parameters, _Motive, _KEY)
        keys = {"tracker": motive.host, "tracker_port": motive.port, "up": motive.up}
        return {key: value for key, value in keys.items() if value}
    elif kind not in TRACKERS:
        fix = suggest(kind, ["motive", "odometry", *TRACKERS])
        raise InputError(f"{_KEY}: no tracker is called {kind!r}; {fix}")
    try:
        cls = tracker_class(kind)
    except InputError as error:
        raise InputError(f"{_KEY}: {error}") from None
    parameters = resolver.parameters(cls, parameters, _KEY)
    try:
        build(cls, parameters)
    except InputError as error:
        raise InputError(f"{_KEY}: {error}") from None
    return {"tracker": {"kind": kind, **parameters}}


def open_feed(cars: Cars) -> Feed:
    assert cars.tracker
    if isinstance(cars.tracker, str):
        return NatNetClient(cars.tracker, cars.tracker_port, cars.up)
    return Feed() if cars.odometry else PluginFeed(cars.tracker)
