"""A fleet's CURVE keys: one for each agent and one for the coordinator.

The laptop stores one random seed for a fleet, and each key is derived from it, the agent's name
and its host. So an agent that moves gets a new key, and the one left on its old host opens
nothing. To replace every key, delete the seed and deploy again.
"""

import hmac
import json
import secrets
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
import zmq
from zmq.utils import z85

from marcnet.errors import InputError, RunError
from marcnet.fleet.paths import folder_name, laptop_folder
from marcnet.transport.curve import KeyPair

T = TypeVar("T")

COORDINATOR = "@coordinator"


@dataclass(frozen=True)
class Keyring:
    """Everybody's public key, and the secrets that this machine may know, by name."""

    public: dict[str, str]
    secret: dict[str, str] = field(repr=False)
    format: Literal[1] = 1

    def pair(self, name: str) -> KeyPair:
        if name not in self.secret:
            raise RunError(f"this machine has no key for {name!r}; run `marcnet deploy` again")
        return KeyPair(self.public[name], self.secret[name])

    def admitting(self, names: Iterable[str]) -> dict[str, str]:
        """What `Gatekeeper.serve` takes, to admit these names alone."""
        return {name: self.public[name] for name in names}

    def only(self, names: Iterable[str]) -> "Keyring":
        """The keyring for a machine that runs these agents."""
        return Keyring(self.public, {name: self.secret[name] for name in names})

    def encode(self) -> bytes:
        return msgspec.json.encode(self, order="sorted")


class _Seed(msgspec.Struct):
    format: Literal[1]
    seed: Annotated[bytes, msgspec.Meta(min_length=32)]


def keys_folder() -> Path:
    return laptop_folder() / "keys"


def fleet_keys(fleet: str, hosts: Mapping[str, str | None]) -> Keyring:
    """All of a fleet's keys, given each agent's host (None for this machine)."""
    if COORDINATOR in hosts:
        raise InputError(f"the name {COORDINATOR!r} is reserved; rename that agent")
    return _derive(_seed(keys_folder() / f"{folder_name(fleet)}.json"), hosts)


def coordinator_pair(fleet: str) -> KeyPair:
    return fleet_keys(fleet, {}).pair(COORDINATOR)


def passing_keys(names: Iterable[str]) -> Keyring:
    """Keys for one run on this machine, which are stored nowhere."""
    return _derive(secrets.token_bytes(32), dict.fromkeys(names))


def _derive(seed: bytes, hosts: Mapping[str, str | None]) -> Keyring:
    secret = {
        name: z85.encode(hmac.digest(seed, json.dumps([name, host]).encode(), "sha256")).decode()
        for name, host in {**hosts, COORDINATOR: None}.items()
    }
    public = {name: zmq.curve_public(key.encode()).decode() for name, key in secret.items()}
    return Keyring(public, secret)


def read_keys(path: Path) -> Keyring:
    """The keyring that deploy placed on this host."""
    return _read(path, Keyring)


def _seed(path: Path) -> bytes:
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
