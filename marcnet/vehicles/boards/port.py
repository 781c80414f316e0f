"""A board's serial port. It is opened once and then shared, since opening may reset a board."""

import errno
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import serial

from marcnet.errors import RunError
from marcnet.vehicles.boards.board import ZERO, Board, Telemetry, Velocity

PSEUDO_TERMINAL = re.compile(r"/dev/(pts/|ttys)\d+")
ADVICE = {
    errno.ENOENT: "does not exist; is the board plugged in and switched on?",
    errno.EACCES: "may not be opened by this user; add the user to the dialout group",
    errno.EAGAIN: "is in use by another program",
    errno.EBUSY: "is in use by another program",
}


def open_serial(path: str, baud: int, force: bool = False) -> serial.Serial:
    """With `force`, also while another program has the port: that is for a stop alone."""
    if not force and (holder := _holder(path)):
        raise RunError(f"{path} is in use by process {holder}; stop that program first")
    device = serial.Serial(baudrate=baud, timeout=0, exclusive=not force)
    device.port = path
    device.dtr = device.rts = False  # some boards wire these to their reset pin
    try:
        try:
            device.open()
        except OSError as error:
            if error.errno != errno.ENOTTY or not PSEUDO_TERMINAL.fullmatch(path):
                raise
            device.baudrate = 9600  # macOS sets no unusual rate on one, and none matters there
            device.open()
    except (OSError, ValueError) as error:
        advice = ADVICE.get(getattr(error, "errno", 0), f"is no usable serial port ({error})")
        raise RunError(f"{path} {advice}") from None
    return device


def _holder(path: str) -> str | None:
    """The id of a process that has the port open. Vendors' programs take no lock to say so."""
    target = Path(path).resolve()
    for descriptors in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # another user's, or it has just ended
            for descriptor in (descriptors / "fd").iterdir():
                with suppress(FileNotFoundError):
                    if descriptor.readlink() == target:
                        return descriptors.name
    return None


class Port:
    """Reads and writes that never block, on a descriptor that `open_serial` gave.

    Every frame is encoded afresh, since a board may number its frames and ignore a repeat. Two
    processes that share a board also share a `tally`, a file whose offset counts the frames of
    both, so that each one's codec goes on from the other's last number.
    """

    def __init__(self, descriptor: int, path: str, board: Board, tally: int | None = None) -> None:
        self._descriptor, self._path, self._board = descriptor, path, board
        self._tally, self._encoded = tally, 0
        self._zero = self._encode(ZERO)  # the latest, for when a user's codec raises

    def read(self) -> bytes:
        try:
            return os.read(self._descriptor, 4096)
        except BlockingIOError:
            return b""
        except OSError as error:
            raise self._unplugged(error) from None

    def write(self, data: bytes) -> None:
        try:
            os.write(self._descriptor, data)
        except BlockingIOError:
            raise RunError(f"the board on {self._path} no longer takes commands") from None
        except OSError as error:
            raise self._unplugged(error) from None

    def reports(self) -> list[Telemetry]:
        return self._board.feed(self.read())

    def greet(self) -> None:
        self.write(self._board.greeting)

    def drive(self, velocity: Velocity) -> None:
        self.write(self._encode(velocity))

    def brake(self, frames: int = 3) -> None:
        """Write zero if at all possible, and more than once, since noise may spoil a frame."""
        for _ in range(frames):
            with suppress(Exception):
                self._zero = self._encode(ZERO)
            with suppress(OSError):
                os.write(self._descriptor, self._zero)
            time.sleep(0.005)

    def halt(self) -> None:
        """Brake a board that another program left driving. Raises RunError if it is unplugged."""
        self.write(zero := self._encode(ZERO))
        # Its last number is unknown, so a board that counts gets every value of a byte.
        self.brake(3 if zero == self._zero else 256)

    def keep_up(self) -> None:
        """Pass over the frames that the other process has written. Often, so a stop is quick."""
        while self._tally is not None and self._encoded < os.lseek(self._tally, 0, os.SEEK_CUR):
            self._encoded += 1
            with suppress(Exception):
                self._zero = self._board.command(*ZERO)

    def _encode(self, velocity: Velocity) -> bytes:
        self.keep_up()
        self._encoded += 1
        if self._tally is not None:
            os.lseek(self._tally, 1, os.SEEK_CUR)
        return self._board.command(*velocity)

    def _unplugged(self, error: OSError) -> RunError:
        return RunError(
            f"the board on {self._path} was unplugged ({error.strerror}); "
            "its wheels may still turn, so switch the car off"
        )
