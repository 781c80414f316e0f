"""How to reach a guard. It is apart from `protocol`, so that `marcnet stop` reads it at once."""

from msgspec import Struct


class Contact(Struct, frozen=True):
    """It holds no secret, so it may be stored."""

    address: str
    fleet: str | None = None  # whose coordinator's key to show, on another machine
    key: str | None = None  # the guard's public one
