"""`marcnet.testing.check_board`: a driver against its firmware, over the I/O that a run uses."""

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from tempfile import TemporaryFile

from marcnet.errors import InputError, RunError
from marcnet.vehicles.boards import Board, Telemetry, board_class, load_board
from marcnet.vehicles.boards.board import ZERO, Velocity
from marcnet.vehicles.boards.own_io import OwnIO
from marcnet.vehicles.boards.port import Port, open_serial
from marcnet.vehicles.emulation.board import EmulatedBoard
from marcnet.vehicles.emulation.firmware import FIRMWARE
from marcnet.vehicles.settings import TICK, Choice, short_name, split

PATIENCE = 3.0  # seconds for anything to take effect
_WAITS = 1.0  # a call that takes this long is waiting for something
_STEP = 0.005
_TAKEOVER_FRAMES = 100  # after which a fresh instance's count of frames is well behind


def check(choice: Choice) -> None:
    name = short_name(choice)
    try:
        cls = board_class(choice)
        if not cls.firmware:
            makes = (make for make in FIRMWARE if board_class(make) is cls)
            if not (make := next(makes, None)):
                raise AssertionError(f"{name} has no `firmware` to be checked against")
            choice = {"kind": make, **split(choice)[1]}
        with ExitStack() as cleanup:
            _Bench(name, choice, cleanup).run()
    except (InputError, RunError) as error:
        raise AssertionError(str(error)) from error


class _Bench:
    """The firmware's time is virtual, so a slow machine changes no verdict."""

    def __init__(self, name: str, choice: Choice, cleanup: ExitStack) -> None:
        self._name, self._cleanup = name, cleanup
        self._robot = EmulatedBoard(choice)
        cleanup.callback(self._robot.unplug)
        self._board: Board = load_board(self._robot.choice)
        self._motors, self._now = ZERO, 0.0
        self._reports: list[Telemetry] = []
        self._serial: tuple[int, int] | None = None

    def run(self) -> None:
        board, guard = self._board, self._connect()
        self._expect(guard, ZERO, self._is_answered, "gets no report, or none with `volts`")
        speed = min(0.2, board.top_speed)
        ahead, moves = (
            (speed, 0.0, 0.0),
            [(-speed, 0.0, 0.0), (0.0, 0.0, 1.0), (speed / 2, 0.0, -0.5)],
        )
        for velocity in [*moves, *[(0.0, speed, 0.0)] * board.sideways, ahead]:
            self._drive(guard, velocity)
            self._drive(guard, ZERO)
        self._drive(guard, ahead)
        if board.stops_after is not None:
            for _ in range(math.ceil(board.stops_after / _STEP) + 4):
                self._pass_a_step()
            if any(self._motors):
                raise AssertionError(f"{self._name}'s robot drives on after `stops_after`")
        if board.shareable or not board.has_own_io():
            self._take_over(guard, ahead)

    def _take_over(self, guard: Port | OwnIO, ahead: Velocity) -> None:
        second = self._connect()
        self._reports.clear()
        self._expect(guard, ahead, self._is_answered, "hears nothing once it is open twice")
        for _ in range(_TAKEOVER_FRAMES):
            self._tick(guard, ahead, pause=0.0)
        # Its commands must arrive, and not merely the robot stop for want of any.
        stranger = self._connect(shares_tally=False)
        for who, stop in (
            ("a second instance", second.brake),
            ("a new one", partial(self._halt, stranger)),
        ):
            self._drive(guard, ahead)
            stop()
            problem = f"is not stopped by {who}, as when its guard is frozen"
            self._expect(None, ZERO, lambda: not any(self._robot.command), problem)

    def _halt(self, port: Port | OwnIO) -> None:
        """As `marcnet stop` does, while the robot goes on."""
        stopping = threading.Thread(target=port.halt if isinstance(port, Port) else port.brake)
        stopping.start()
        while stopping.is_alive():
            self._pass_a_step()

    def _connect(self, shares_tally: bool = True) -> Port | OwnIO:
        board, path = load_board(self._robot.choice), str(self._robot.path)
        if board.has_own_io():
            return self._cleanup.enter_context(closing(OwnIO(board)))
        if not self._serial:
            device = self._cleanup.enter_context(open_serial(path, board.baud))
            tally = self._cleanup.enter_context(TemporaryFile())  # noqa: SIM115
            self._serial = device.fileno(), tally.fileno()
            os.write(device.fileno(), board.greeting)
        return Port(self._serial[0], path, board, self._serial[1] if shares_tally else None)

    def _is_answered(self) -> bool:
        return any(each.volts is not None or self._board.min_volts == 0 for each in self._reports)

    def _drive(self, guard: Port | OwnIO, velocity: Velocity) -> None:
        def is_obeyed() -> bool:
            return math.dist(self._motors, velocity) <= (0.01 if any(velocity) else 0)

        def is_reported() -> bool:
            known = [each.velocity for each in self._reports if each.velocity]
            return not known or math.dist(known[-1], velocity) <= 0.02

        self._expect(guard, velocity, is_obeyed, f"was sent {velocity}")
        self._expect(guard, velocity, is_reported, "reports another velocity than the motors have")

    def _expect(
        self,
        guard: Port | OwnIO | None,
        velocity: Velocity,
        is_so: Callable[[], bool],
        problem: str,
    ) -> None:
        deadline = self._now + PATIENCE
        while not is_so():
            if self._now > deadline:
                motors = tuple(round(each, 3) for each in self._motors)
                raise AssertionError(f"{self._name} {problem}; the motors do {motors}")
            self._tick(guard, velocity)

    def _tick(self, guard: Port | OwnIO | None, velocity: Velocity, pause: float = _STEP) -> None:
        if guard:
            self._without_waiting(partial(guard.drive, velocity))
            self._without_waiting(lambda: self._reports.extend(guard.reports()))
        self._pass_a_step(TICK, pause)

    def _pass_a_step(self, dt: float = _STEP, pause: float = _STEP) -> None:
        time.sleep(pause)
        self._now += dt
        self._without_waiting(partial(self._robot.exchange, self._motors, self._now))
        self._motors = self._robot.firmware.drive(self._robot.command, dt)

    def _without_waiting(self, call: Callable[[], None]) -> None:
        errors: list[Exception] = []

        def attempt() -> None:
            try:
                call()
            except Exception as error:
                errors.append(error)

        thread = threading.Thread(target=attempt, daemon=True)
        thread.start()
        thread.join(_WAITS)
        if thread.is_alive():
            raise AssertionError(f"{self._name} or its firmware waits; make its I/O non-blocking")
        for error in errors:
            raise AssertionError(f"{self._name}: {error}") from error
