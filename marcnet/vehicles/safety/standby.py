"""The second process that can stop a robot whose board has its own I/O.

A serial port is shared with the agent itself. The user's I/O may block, or need the host's
environment, so it gets a process of its own. That sends zero when asked, and when its parent ends.
"""

import fcntl
import hashlib
import os
import select
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec import Struct

from marcnet.errors import InputError, RunError
from marcnet.vehicles.boards import load_board
from marcnet.vehicles.boards.own_io import OwnIO
from marcnet.vehicles.settings import Car, state_folder
from marcnet.vehicles.spawn import read_config, spawn

_OPEN_SECONDS = 20.0
_CLOSE_SECONDS = 1.0
_READY = b"\n"


class _StandbyConfig(Struct):
    car: Car
    link: int  # an inherited descriptor
    halts: bool


class Standby:
    def __init__(self, car: Car, halts: bool = False) -> None:
        """Returns once the board is open, and if it `halts`, once the robot has been sent zero."""
        self._link, theirs = socket.socketpair()
        with theirs:
            config = _StandbyConfig(car, theirs.fileno(), halts)
            self.process = spawn(__name__, config, [config.link], car.host_packages)
        answer = f"{car.make}.open did not return within {_OPEN_SECONDS:g} s".encode()
        if select.select([self._link], [], [], _OPEN_SECONDS)[0]:
            answer = self._link.recv(4096) or f"the process that opens {car.make} ended".encode()
        if answer != _READY:
            self.close()
            raise RunError(answer.decode(errors="replace"))

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def brake(self) -> None:
        with suppress(OSError):
            self._link.send(b"0", socket.MSG_DONTWAIT)

    def close(self) -> None:
        with suppress(OSError):  # a child that the law has forked may hold a copy
            self._link.shutdown(socket.SHUT_RDWR)
        self._link.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_CLOSE_SECONDS)
        self.process.kill()
        self.process.wait()


@contextmanager
def claimed(car: Car) -> Iterator[None]:
    """Keeps two guards of one machine from one robot, as a serial port's lock does."""
    path = state_folder() / f"robots/{hashlib.sha256(os.fsencode(car.robot)).hexdigest()[:16]}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.open("w")
    except OSError as error:
        raise RunError(f"cannot lock {path}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RunError(f"the {car.make} board {car.place} is in use by another car") from None
        yield


def _stand_by(board: OwnIO, link: socket.socket) -> None:
    try:
        link.send(_READY)
        while True:
            if select.select([link], [], [], 0.1)[0]:
                if not link.recv(4096):
                    return
                board.brake()
            with suppress(RunError):  # unread, the robot's reports might block it
                board.reports()
    finally:
        board.brake()


def main() -> None:
    config = read_config(_StandbyConfig)
    with socket.socket(fileno=config.link) as link, suppress(ConnectionError):
        try:
            with closing(OwnIO(load_board(config.car.board))) as board:
                if config.halts:
                    board.halt()
                _stand_by(board, link)
        except (RunError, InputError) as error:
            link.send(str(error).encode())
    os._exit(0)  # the user's library may have left threads


if __name__ == "__main__":
    main()
