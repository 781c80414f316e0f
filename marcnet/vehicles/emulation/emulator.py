"""Emulated cars: the car model, with a pseudo-terminal for each board and a tracker watching."""

import math
import os
import time
import tty
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from marcnet.vehicles.boards.board import ZERO, Velocity
from marcnet.vehicles.emulation.firmware import FIRMWARE, HiwonderFirmware
from marcnet.vehicles.emulation.motive import LOOPBACK, Motive
from marcnet.vehicles.motion.model import Mecanum
from marcnet.vehicles.settings import Car, Cars

STEP = 0.01  # seconds between the tracker's frames
REPORT_EVERY = 0.05


class EmulatedBoard:
    """A board behind a pseudo-terminal. It obeys its last command for ever."""

    def __init__(self, make: str, motor_type: int | None = None) -> None:
        self.firmware = FIRMWARE[make]()
        if isinstance(self.firmware, HiwonderFirmware) and motor_type is not None:
            self.firmware.fitted_motors = motor_type
        self.command: Velocity = ZERO
        self.booting = False  # deaf and dumb
        self._master, slave = os.openpty()
        self.path = os.ttyname(slave)
        tty.setraw(slave)
        os.close(slave)  # or the driver would find the port in use
        os.set_blocking(self._master, False)
        self._reported = -math.inf

    def exchange(self, odometry: Velocity, now: float) -> None:
        with suppress(OSError):  # nothing to read, or nobody has the port open
            data = os.read(self._master, 4096)
            for command in [] if self.booting else self.firmware.feed(data):
                self.command = command
        if now - self._reported >= REPORT_EVERY and not self.booting:
            self._reported = now
            with suppress(OSError):
                os.write(self._master, self.firmware.report(odometry))

    def unplug(self) -> None:
        master, self._master = self._master, -1
        if master >= 0:
            os.close(master)


class Emulator:
    """`cars` and `fleet` are the settings under which the real drivers find the emulated cars."""

    def __init__(
        self, cars: Cars, fleet: Mapping[str, Car], seed: int, here: Collection[str] | None = None
    ) -> None:
        """Only the cars that are `here`, by default all, get a board and move."""
        self.model = Mecanum(cars, fleet, seed)
        self.boards: dict[str, EmulatedBoard] = {}
        self.fleet: dict[str, Car] = {}
        for body, (name, car) in enumerate(fleet.items(), start=1):
            make = car.board if car.board in FIRMWARE else "yahboom"  # a user's own has no firmware
            port, motor_type = None, car.motor_type if make == "hiwonder" else None
            if here is None or name in here:
                self.boards[name] = EmulatedBoard(make, motor_type)
                port = self.boards[name].path
            self.fleet[name] = Car(make, port, body, warmup=0.0, motor_type=motor_type)
        self.motive = Motive(dict(enumerate(fleet, start=1)), cars.up)
        self.cars = replace(cars, tracker=LOOPBACK, tracker_port=self.motive.port, arena=cars.floor)
        self.streaming = True
        self.hidden: set[int] = set()  # bodies that the tracker has lost

    def run(self, until: Callable[[], bool]) -> None:
        then = time.monotonic()
        while not until():
            time.sleep(STEP)
            now = time.monotonic()
            boards = [self.boards.get(name) for name in self.fleet]
            motion = [b.firmware.drive(b.command, now - then) if b else ZERO for b in boards]
            before = self.model.poses
            self.model.advance(np.array(motion), now - then)
            if self.cars.raised:
                self.model.poses = before
            for board, odometry in zip(boards, self.model.odometry, strict=True):
                if board:
                    board.exchange(tuple(odometry), now)
            if self.streaming:
                self.motive.serve(self.model.poses.tolist(), now, self.hidden)
            then = now

    def close(self) -> None:
        self.motive.close()
        for board in self.boards.values():
            board.unplug()
