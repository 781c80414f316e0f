"""An agent's handle on its car."""

import math
import os
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from typing import Self

import msgspec

from marcnet.errors import RunError
from marcnet.vehicles.boards import Board, Telemetry, board_for
from marcnet.vehicles.boards.port import Port, open_serial
from marcnet.vehicles.protocol import STATUSES, Plan, Status
from marcnet.vehicles.safety.holds import HoldLog
from marcnet.vehicles.safety.link import Command, GuardConfig, drain, post
from marcnet.vehicles.safety.standby import Standby, claimed
from marcnet.vehicles.settings import TICK
from marcnet.vehicles.spawn import spawn
from marcnet.vehicles.tracking.pose import Pose

_GUARD = "marcnet.vehicles.safety.guard"
START_SECONDS = 60.0
HUNG_TICKS = 250  # a guard that is silent for this many is given up


class Driver:
    """Starts the guard, and has zero written to the board if the guard fails.

    It writes to a serial port itself, and to any other board through a `Standby`. The watching is
    done by a thread, so it goes on however slowly the agent steps.
    """

    def __init__(self, plan: Plan) -> None:
        """Returns once the guard listens. The board may still be booting."""
        self._plan = plan
        self._error: str | None = None
        self._listening, self._closing = threading.Event(), threading.Event()
        self._command = Command()
        self._port: Port | None = None
        self.standby: Standby | None = None
        self.status = Status(time.monotonic())
        self.last_pose: Pose | None = None  # however old
        self.holds = HoldLog()
        self.address = ""  # as bound, with any wildcard port filled in
        board = board_for(plan.name, plan.cars, plan.car)
        with ExitStack() as undo:
            self._link, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
            undo.enter_context(self._link)
            try:
                with theirs:
                    serial = self._open(board, undo)
                    self._brake()  # an earlier program may have left it driving
                    undo.callback(self._brake)
                    config = GuardConfig(plan, os.getpid(), theirs.fileno(), serial)
                    inherited = (config.link, *(serial or ()), *plan.endpoint.descriptors)
                    self.guard = spawn(_GUARD, config, inherited, plan.car.host_packages)
            except RunError as error:
                raise RunError(f"car {plan.name}: {error}") from None
            self._watcher = threading.Thread(target=self._watch, name="guard watch", daemon=True)
            self._watcher.start()
            undo.callback(self._dismiss)

            if not self._listening.wait(START_SECONDS):
                self._error = "its guard did not start"
            self.check()
            self._undo = undo.pop_all()

    def _open(self, board: Board, undo: ExitStack) -> tuple[int, int] | None:
        """Returns the descriptors of a serial port that the guard is to share."""
        car = self._plan.car
        if board.has_own_io():
            undo.enter_context(claimed(car))
            if board.shareable:  # or else its robot stops on silence
                self.standby = undo.enter_context(closing(Standby(car)))
            return None
        device = undo.enter_context(open_serial(str(car.port), board.baud)).fileno()
        tally = undo.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115
        self._port = Port(device, str(car.port), board, tally)
        return device, tally

    def drive(self, heading: float, speed: float = math.inf, turn: float = 0.0) -> None:
        """Renew the command, after every step. A heading that is not finite holds the car."""
        self._post(Command(heading, time.monotonic(), speed, turn))
        self.check()

    def hold(self) -> None:
        """Stop the wheels now, until the next `drive`."""
        self._post(Command(math.nan, time.monotonic()))

    def wait_for(self, hook: str | None) -> None:
        """Tell the guard what to blame if the last command goes stale."""
        self._post(msgspec.structs.replace(self._command, waiting_for=hook))

    def _post(self, command: Command) -> None:
        self._command = command
        post(self._link, msgspec.msgpack.encode(command))

    def _brake(self) -> None:
        if second := self._port or self.standby:
            second.brake()

    def check(self) -> None:
        """Raise RunError if the board, its battery or the guard has failed."""
        if self._error:
            raise RunError(f"car {self._plan.name}: {self._error}")

    @property
    def pose(self) -> Pose | None:
        """None while it is stale."""
        return self.status.pose

    @property
    def telemetry(self) -> Telemetry:
        return self.status.telemetry

    def close(self) -> None:
        """Stop the car, end the guard and give up the port."""
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _dismiss(self) -> None:
        # Ask first: were this process to die just after killing the guard, none would write zero.
        self.guard.terminate()
        try:
            self.guard.wait(1.0)
        except subprocess.TimeoutExpired:
            self.guard.kill()
            self.guard.wait()
        self._closing.set()
        self._watcher.join()

    def _watch(self) -> None:
        silent = 0
        while not self._closing.wait(TICK):
            ended = self.guard.poll() is not None
            if self._port:
                self._port.keep_up()
            if self.standby and not (self.standby.is_alive or self._error):
                self._error = "its standby process ended, so only the guard could stop it"
                self.guard.terminate()
            for message in drain(self._link):
                self.status = STATUSES.decode(message)
                self.address = self.address or self.status.address
                self.last_pose = self.status.pose or self.last_pose
                if self.status.commanded:
                    self.holds.note(self.status.hold, self.status.clock)
            if ended:
                self._brake()
                self._error = self._error or self.status.error or self._obituary()
                self._listening.set()
                return
            if not self.address:
                continue
            self._listening.set()
            late = time.monotonic() - self.status.clock > self._plan.cars.stale_after
            silent = silent + 1 if late else 0
            if late:
                self._brake()
                if self.status.commanded:
                    self.holds.note("its guard does not answer", time.monotonic())
            if silent > HUNG_TICKS:
                self._error = "its guard hung"
                self.guard.kill()

    def _obituary(self) -> str:
        code = self.guard.returncode
        return f"its guard was killed by signal {-code}" if code < 0 else "its guard ended"
