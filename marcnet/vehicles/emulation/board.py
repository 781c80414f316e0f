"""An emulated board: its firmware, behind a pseudo-terminal or the firmware's own I/O."""

import math
import os
import time
import tty
from contextlib import closing, suppress

from marcnet.errors import RunError
from marcnet.vehicles.boards import Board, Firmware, board_class, load_board
from marcnet.vehicles.boards.board import ZERO, Velocity
from marcnet.vehicles.boards.own_io import ANSWER_SECONDS, OwnIO, blaming, received
from marcnet.vehicles.emulation.firmware import FIRMWARE, HiwonderFirmware
from marcnet.vehicles.settings import Choice, split

REPORT_EVERY = 0.05


class EmulatedBoard:
    """A driver finds it with `choice` as its board, and `path` as its port."""

    def __init__(self, choice: Choice, motor_type: int | None = None) -> None:
        """A Yahboom stands in for a board that brings no firmware."""
        (kind, parameters), cls = split(choice), board_class(choice)
        self.choice = choice if cls.firmware or kind in FIRMWARE else "yahboom"
        self.has_own_io = bool(cls.firmware) and cls.has_own_io()
        self.firmware: Firmware = (cls.firmware or FIRMWARE[split(self.choice)[0]])()
        self.firmware.parameters = parameters
        if isinstance(self.firmware, HiwonderFirmware) and motor_type is not None:
            self.firmware.fitted_motors = motor_type
        self.command: Velocity = ZERO
        self.commands = 0  # how many it has had
        self.booting = False  # deaf and dumb
        self.path: str | None = None
        self._master, self._reported = -1, -math.inf
        if self.has_own_io:
            with blaming(self.firmware, "open"):
                self.choice = {"kind": kind, **parameters, **self.firmware.open()}
            self._greet(load_board(self.choice))
        else:
            self._master, slave = os.openpty()
            self.path = os.ttyname(slave)
            tty.setraw(slave)
            os.close(slave)  # or the driver would find the port in use
            os.set_blocking(self._master, False)

    def exchange(self, odometry: Velocity, now: float) -> None:
        for command in self._receive():
            self.command, self.commands = command, self.commands + 1
        if now - self._reported >= REPORT_EVERY and not self.booting:
            self._reported = now
            self._send(odometry)

    def unplug(self) -> None:
        master, self._master = self._master, -1
        if master >= 0:
            os.close(master)
        if self.has_own_io:
            self.firmware.close()

    def _receive(self) -> list[Velocity]:
        if self.has_own_io:
            with blaming(self.firmware, "receive"):
                return [_velocity(each) for each in received(self.firmware.receive)]
        try:
            data = os.read(self._master, 4096)
        except OSError:  # nothing to read, or nobody has the port open
            return []
        with blaming(self.firmware, "feed"):
            return [] if self.booting else [_velocity(each) for each in self.firmware.feed(data)]

    def _send(self, odometry: Velocity) -> None:
        if not self.has_own_io:
            with blaming(self.firmware, "report"), suppress(OSError):
                os.write(self._master, self.firmware.report(odometry))
        elif self.commands:
            with blaming(self.firmware, "send"), suppress(OSError):  # its driver has gone
                self.firmware.send(odometry)

    def _greet(self, board: Board) -> None:
        """With zeros. Parameters that still lead to the real robot must not get to drive that."""
        deadline = time.monotonic() + ANSWER_SECONDS
        with closing(OwnIO(board)) as driver:
            while not self.commands:
                if time.monotonic() > deadline:
                    firmware, name = type(self.firmware).__name__, type(board).__name__
                    raise RunError(
                        f"{firmware} heard nothing from {name}; its `open` must return the "
                        f"parameters that lead {name} to it, and away from any real robot"
                    )
                driver.drive(ZERO)
                time.sleep(0.01)
                self.commands += len(self._receive())


def _velocity(command: Velocity) -> Velocity:
    vx, vy, wz = map(float, command)
    return vx, vy, wz
