"""An agent's handle on its car."""

import math
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from typing import Self

from marcnet.errors import RunError
from marcnet.vehicles.boards import Telemetry, board_for
from marcnet.vehicles.boards.port import Port, open_serial
from marcnet.vehicles.protocol import STATUSES, Plan, Status
from marcnet.vehicles.safety.link import COMMAND, GuardConfig, drain, post
from marcnet.vehicles.settings import TICK
from marcnet.vehicles.spawn import spawn
from marcnet.vehicles.tracking.natnet import Pose

START_SECONDS = 60.0
HUNG_TICKS = 250  # a guard that is silent for this many is given up


class Driver:
    """Opens the serial port, starts the guard, and writes zero itself if the guard fails.

    The watching is done by a thread, so it goes on however slowly the agent steps.
    """

    def __init__(self, plan: Plan) -> None:
        """Returns once the guard listens. The board may still be booting."""
        self._plan = plan
        self._error: str | None = None
        self._listening, self._closing = threading.Event(), threading.Event()
        self.status = Status(time.monotonic())
        self.address = ""  # as bound, with any wildcard port filled in
        board = board_for(plan.name, plan.cars, plan.car)
        path = str(plan.car.port)
        with ExitStack() as undo:
            try:
                device = undo.enter_context(open_serial(path, board.baud))
            except RunError as error:
                raise RunError(f"car {plan.name}: {error}") from None
            self._port = Port(device.fileno(), path, board)
            self._port.brake()  # an earlier program may have left it driving
            undo.callback(self._port.brake)

            self._link, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
            undo.enter_context(self._link)
            with theirs:
                config = GuardConfig(plan, os.getpid(), device.fileno(), theirs.fileno())
                inherited = (config.port, config.link, *plan.endpoint.descriptors)
                self.guard = spawn("marcnet.vehicles.safety.guard", config, inherited)
            self._watcher = threading.Thread(target=self._watch, name="guard watch", daemon=True)
            self._watcher.start()
            undo.callback(self._dismiss)

            if not self._listening.wait(START_SECONDS):
                self._error = "its guard did not start"
            self.check()
            self._undo = undo.pop_all()

    def drive(self, heading: float) -> None:
        """Renew the command, after every step. A heading that is not finite holds the car."""
        post(self._link, COMMAND.pack(heading, time.monotonic()))
        self.check()

    def hold(self) -> None:
        """Stop the wheels now, until the next `drive`."""
        post(self._link, COMMAND.pack(math.nan, time.monotonic()))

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
            for message in drain(self._link)[-1:]:
                self.status = STATUSES.decode(message)
                self.address = self.address or self.status.address
            if ended:
                self._port.brake()
                self._error = self._error or self.status.error or self._obituary()
                self._listening.set()
                return
            if not self.address:
                continue
            self._listening.set()
            late = time.monotonic() - self.status.clock > self._plan.cars.stale_after
            silent = silent + 1 if late else 0
            if late:
                self._port.brake()
            if silent > HUNG_TICKS:
                self._error = "its guard hung"
                self.guard.kill()

    def _obituary(self) -> str:
        code = self.guard.returncode
        return f"its guard was killed by signal {-code}" if code < 0 else "its guard ended"
