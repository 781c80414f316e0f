"""The datagram socket pair between an agent and its guard. Neither ever waits for the other."""

import math
import socket
from contextlib import suppress

from msgspec import Struct

from marcnet.vehicles.protocol import Plan


class Command(Struct, frozen=True, array_like=True):
    """What the agent wants, as `Steering.steer` takes it."""

    heading: float = math.nan
    issued: float = -math.inf  # by the monotonic clock
    speed: float = math.inf  # the fleet's
    turn: float = 0.0
    waiting_for: str | None = None  # the hook that keeps the agent from its next command


class GuardConfig(Struct, frozen=True):
    """What a guard is started with."""

    plan: Plan
    agent: int  # process id
    link: int  # inherited descriptors
    serial: tuple[int, int] | None  # the port and its tally, unless the board has its own I/O


def post(link: socket.socket, message: bytes) -> None:
    with suppress(OSError):  # full or closed: the other end is stuck or dead, which is watched for
        link.send(message, socket.MSG_DONTWAIT)


def drain(link: socket.socket) -> list[bytes]:
    messages: list[bytes] = []
    with suppress(OSError):
        while len(messages) < 1000:
            messages.append(link.recv(4096, socket.MSG_DONTWAIT))
    return messages
