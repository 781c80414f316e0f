"""The CURVE keys of a run, by agent name."""

import hmac
import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from marcnet.errors import RunError

COORDINATOR = "@coordinator"


@dataclass(frozen=True)
class KeyPair:
    public: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Credentials:
    """What one party needs in order to serve: its keys, and whom it admits, as name: public key."""

    own: KeyPair
    admitted: dict[str, str]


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


def passing_keys(names: Iterable[str]) -> Keyring:
    """Keys for one run on this machine, which are stored nowhere."""
    return derive_keys(secrets.token_bytes(32), dict.fromkeys(names))


def derive_keys(seed: bytes, hosts: Mapping[str, str | None]) -> Keyring:
    import zmq  # here, since a run without keys should not wait for it
    from zmq.utils import z85

    secret = {
        name: z85.encode(hmac.digest(seed, json.dumps([name, host]).encode(), "sha256")).decode()
        for name, host in {**hosts, COORDINATOR: None}.items()
    }
    public = {name: zmq.curve_public(key.encode()).decode() for name, key in secret.items()}
    return Keyring(public, secret)
