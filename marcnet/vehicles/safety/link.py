"""The datagram socket pair between an agent and its guard. Neither ever waits for the other."""

import socket
import struct
from contextlib import suppress

from msgspec import Struct

from marcnet.vehicles.protocol import Plan

COMMAND = struct.Struct("dd")  # a heading, and the monotonic time at which the agent chose it


class GuardConfig(Struct, frozen=True):
    """What a guard is started with."""

    plan: Plan
    agent: int  # process id
    port: int  # inherited descriptors
    link: int
    tally: int


def post(link: socket.socket, message: bytes) -> None:
    with suppress(OSError):  # full or closed: the other end is stuck or dead, which is watched for
        link.send(message, socket.MSG_DONTWAIT)


def drain(link: socket.socket) -> list[bytes]:
    messages: list[bytes] = []
    with suppress(OSError):
        while len(messages) < 1000:
            messages.append(link.recv(4096, socket.MSG_DONTWAIT))
    return messages
