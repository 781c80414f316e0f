"""A board that brings its own I/O, behind the same calls as a serial `Port`."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec

from marcnet.errors import RunError
from marcnet.vehicles.boards.board import ZERO, Board, Telemetry, Velocity

T = TypeVar("T")

ANSWER_SECONDS = 5.0  # for a robot to show that a stop can reach it; ROS 2 must discover it first
_BURST = 64  # calls of `receive` at once, so that a flood cannot starve the wheels


class OwnIO:
    def __init__(self, board: Board) -> None:
        self._board = board
        with blaming(board, "open"):
            board.open()

    def reports(self) -> list[Telemetry]:
        with blaming(self._board, "receive"):
            return [_checked(each) for each in received(self._board.receive)]

    def greet(self) -> None:
        """That is for `open` to do."""

    def drive(self, velocity: Velocity) -> None:
        with blaming(self._board, "send"):
            self._board.send(*velocity)

    def brake(self, frames: int = 3) -> None:
        """Send zero if at all possible, and more than once, since a packet may be lost."""
        for _ in range(frames):
            with suppress(Exception):
                self._board.send(*ZERO)
            time.sleep(0.005)

    def halt(self) -> None:
        """Brake a robot that another program left driving. Raises RunError unless it answers."""
        deadline = time.monotonic() + ANSWER_SECONDS
        self.drive(ZERO)
        while not self.reports():
            if time.monotonic() > deadline:
                raise RunError(f"{type(self._board).__name__} sent zero, but had no answer")
            self.brake()
        self.brake(10)

    def close(self) -> None:
        with suppress(Exception):
            self._board.close()


def received(receive: Callable[[], Iterable[T] | None]) -> list[T]:
    """All that waits, though each call may give only one packet."""
    found: list[T] = []
    with suppress(BlockingIOError):
        for _ in range(_BURST):
            before = len(found)
            for each in receive() or ():
                found.append(each)
            if len(found) == before:
                break
    return found


def _checked(telemetry: Telemetry) -> Telemetry:
    """In plain numbers, which can be sent on."""
    if not isinstance(telemetry, Telemetry):
        raise TypeError(f"it must give a list of Telemetry, not of {type(telemetry).__name__}")
    plain = msgspec.to_builtins(telemetry, enc_hook=lambda array: array.tolist())
    return msgspec.convert(plain, Telemetry)


@contextmanager
def blaming(plugin: object, method: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"{type(plugin).__name__}.{method} raised {type(error).__name__}: {error}"[:1000]
        if isinstance(error, ImportError) and isinstance(plugin, Board):
            cause += "; for a package of the host's own, set car.host_packages"
        elif method == "send" and isinstance(plugin, Board):
            cause += "; if the robot still moves, switch it off"
        raise RunError(cause) from error
