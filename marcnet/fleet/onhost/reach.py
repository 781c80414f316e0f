"""Find out which addresses this machine can connect to, and listen so that others can try it."""

import json
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

MARK = "marcnet reach "  # before each answer, since a login shell may print too
CONNECT_SECONDS, TRY_SECONDS = 3.0, 0.06  # room for many lost packets
LIFE_SECONDS = 60

Target = tuple[str, int, int]  # an address, with a port for TCP and one for UDP


def main(request: dict[str, Any]) -> None:
    """Say where we listen; read the addresses to try; say how they did; listen until stdin ends."""
    signal.alarm(LIFE_SECONDS)
    with listening(request["interface"]) as target:
        say(target)
        say(try_each(json.loads(sys.stdin.buffer.readline())))
        sys.stdin.buffer.read()


@contextmanager
def listening(interface: str) -> Iterator[Target]:
    def echo() -> None:
        with suppress(OSError):
            while True:
                udp.sendto(*udp.recvfrom(1))

    with socket.create_server((interface, 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind((interface, 0))
        udp.settimeout(LIFE_SECONDS)
        threading.Thread(target=echo, daemon=True).start()
        yield interface, tcp.getsockname()[1], udp.getsockname()[1]


def say(answer: object) -> None:
    print(f"\n{MARK}{json.dumps(answer)}", flush=True)


def try_each(targets: list[Target]) -> list[tuple[bool, bool]]:
    """Whether each takes a connection, and whether it answers a datagram."""
    with ThreadPoolExecutor(32) as pool:
        connections, echoes = pool.map(connects, targets), pool.map(answers, targets)
        return list(zip(connections, echoes, strict=True))


def connects(target: Target) -> bool:
    for _ in range(round(CONNECT_SECONDS / TRY_SECONDS / 5)):  # anew, since TCP waits a second
        with suppress(OSError), socket.create_connection((target[0], target[1]), 5 * TRY_SECONDS):
            return True
    return False


def answers(target: Target) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(TRY_SECONDS)
        for _ in range(round(CONNECT_SECONDS / TRY_SECONDS)):
            with suppress(OSError):
                udp.sendto(b"?", (target[0], target[2]))
                return bool(udp.recv(1))
    return False
