"""Reads what an earlier release stored, in today's shape."""

from typing import Any, TypeVar

import msgspec

from marcnet.topology.resolved import from_plain

T = TypeVar("T")

FORMAT_1_READINGS = ("car.x", "car.y", "car.yaw", "car.limited")  # its logs do not list them


def decode(text: bytes | str, kind: type[T]) -> T:
    """A stored JSON document, of any format up to today's."""
    if msgspec.json.decode(text, type=_Versioned).format != 1:
        return msgspec.json.decode(text, type=kind, dec_hook=from_plain)
    document = msgspec.json.decode(text)
    holder = document.get("prepare", document)  # a host's startup file, or a run's manifest
    if isinstance(holder, dict) and isinstance(holder.get("topology"), dict):
        _move_cars(holder["topology"])
    return msgspec.convert(document, kind, dec_hook=from_plain)


class _Versioned(msgspec.Struct):
    format: int | None = None


def format_of(text: bytes) -> int:
    return msgspec.json.decode(text, type=_Versioned).format or 0


def _move_cars(topology: dict[str, Any]) -> None:
    """Format 1 had `cars` and each site's `car`, where format 2 has `devices`."""
    if shared := topology.pop("cars", None):
        sites = topology.get("sites", {})
        own = {name: site["car"] for name, site in sites.items() if site.get("car")}
        topology["devices"] = {"kind": "car", "shared": shared, "own": own}
