"""A fleet's CURVE keys: one for each agent and one for the coordinator.

The laptop stores one random seed for a fleet, and each key is derived from it, the agent's name
and its host. So an agent that moves gets a new key, and the one left on its old host opens
nothing. To replace every key, delete the seed and deploy again.
"""

import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from marcnet.errors import InputError, RunError
from marcnet.fleet.paths import folder_name, laptop_folder
from marcnet.transport.keys import COORDINATOR, KeyPair, Keyring, derive_keys

T = TypeVar("T")


class _Seed(msgspec.Struct):
    format: Literal[1]
    seed: Annotated[bytes, msgspec.Meta(min_length=32)]


def keys_folder() -> Path:
    return laptop_folder() / "keys"


def fleet_keys(fleet: str, hosts: Mapping[str, str | None]) -> Keyring:
    """All of a fleet's keys, given each agent's host (None for this machine)."""
    if COORDINATOR in hosts:
        raise InputError(f"the name {COORDINATOR!r} is reserved; rename that agent")
    return derive_keys(stored_seed(keys_folder() / f"{folder_name(fleet)}.json"), hosts)


def coordinator_pair(fleet: str) -> KeyPair:
    return fleet_keys(fleet, {}).pair(COORDINATOR)


def read_keys(path: Path) -> Keyring:
    """The keyring that deploy placed on this host."""
    return _read(path, Keyring)


def stored_seed(path: Path) -> bytes:
    """Random bytes, made the first time that they are asked for."""
    if not path.exists():
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Private from the start, whole once it has its name, and never replaced by a rival.
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(msgspec.json.encode(_Seed(1, secrets.token_bytes(32))))
                draft.flush()
                path.hardlink_to(draft.name)
        except OSError as error:
            raise RunError(f"cannot store keys in {path.parent}: {error.strerror}") from None
    return _read(path, _Seed).seed


def _read(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except OSError as error:
        raise RunError(f"cannot read the keys in {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise RunError(
            f"{path} is damaged, or from a newer marcnet; delete it and run `marcnet deploy` again"
        ) from None
