"""Emulated cars: the car model, with an emulated board for each and a tracker watching."""

import time
from collections.abc import Callable, Collection, Mapping

import numpy as np
from msgspec.structs import replace

from marcnet.vehicles.boards.board import ZERO
from marcnet.vehicles.emulation.board import EmulatedBoard
from marcnet.vehicles.emulation.motive import LOOPBACK, Motive
from marcnet.vehicles.motion.model import CarModel
from marcnet.vehicles.settings import Car, Cars

STEP = 0.01  # seconds between the tracker's frames


class Emulator:
    """`cars` and `fleet` are the settings under which the real drivers find the emulated cars."""

    def __init__(
        self, cars: Cars, fleet: Mapping[str, Car], seed: int, here: Collection[str] | None = None
    ) -> None:
        """Only the cars that are `here`, by default all, get a board and move."""
        self.model = CarModel(cars, fleet, seed)
        self.boards: dict[str, EmulatedBoard] = {}
        self.fleet: dict[str, Car] = {}
        for body, (name, car) in enumerate(fleet.items(), start=1):
            emulated = Car(body=body, warmup=0.0, kinematics=car.kinematics)
            if here is None or name in here:
                board = self.boards[name] = EmulatedBoard(car.board, car.motor_type)
                emulated = replace(emulated, board=board.choice, port=board.path)
                if board.choice != "yahboom":  # which may stand in for another
                    emulated = replace(
                        emulated, motor_type=car.motor_type, host_packages=car.host_packages
                    )
            self.fleet[name] = emulated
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
