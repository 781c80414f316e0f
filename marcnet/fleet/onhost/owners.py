"""Whose a fleet's folder is, where several laptops use one account on a host.

Unlike its neighbors this is no script: `ssh` sends it along with those that import it.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def read_json(path: Path) -> Json:
    with suppress(OSError, ValueError):
        if isinstance(document := json.loads(path.read_bytes()), dict):
            return document
    return {}


def is_owned_by(fleet: Path, owner: Json) -> bool:
    if recorded := read_json(fleet / "owner.json"):
        return bool(recorded.get("id") == owner["id"])
    # The first release recorded no owner, but only one laptop has the coordinator's key.
    public = read_json(fleet / "current/keys.json").get("public", {})
    return bool(public.get("@coordinator", owner["key"]) == owner["key"])


def owner_name(fleet: Path) -> str:
    return str(read_json(fleet / "owner.json").get("name", "someone else"))


def own_folder(request: Json) -> Path:
    """The first to deploy a fleet has the folder of its name, and each later owner another."""
    first = Path.home() / request["root"] / "fleets" / str(request["fleet"])
    later: Path = first.with_name(f"{first.name}@{request['owner']['id']}")
    return first if is_owned_by(first, request["owner"]) and not later.exists() else later
