"""The bridge: it hands each guard its own car's pose and the positions of cars close to it.

Its messages are also the operator's heartbeat. It is a thread of the operator's process, so that
whatever ends or freezes that process holds the wheels.
"""

import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping

import zmq

from marcnet.errors import RunError
from marcnet.vehicles import protocol
from marcnet.vehicles.motion.limits import reach
from marcnet.vehicles.protocol import Contact, Heartbeat, Line, Order, Status
from marcnet.vehicles.settings import TICK, Car, Cars
from marcnet.vehicles.tracking.client import Tracker
from marcnet.vehicles.tracking.natnet import Pose


class Bridge:
    """`poses` (the last known) and `statuses` are replaced whole, so any thread may read them."""

    def __init__(
        self,
        cars: Cars,
        fleet: Mapping[str, Car],
        guards: Mapping[str, Contact],
        observer: Callable[["Bridge", float], None] | None = None,
        is_halted: Callable[[], bool] = lambda: False,
    ) -> None:
        """`observer`, with the time, and `is_halted` are called each tick, in our thread."""
        self._is_halted = is_halted
        self._cars, self._fleet, self._guards, self._observer = cars, fleet, guards, observer
        self._error: Exception | None = None
        self._closing = threading.Event()
        self.id = secrets.randbits(62) + 1
        self.poses: dict[str, Pose] = {}
        self.statuses: dict[str, Status] = {}
        self.tracker = Tracker(str(cars.tracker), cars.tracker_port, cars.up)
        self._thread = threading.Thread(target=self._run, name="bridge", daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raise what ended the bridge, if anything has."""
        if self._error:
            raise RunError(f"the bridge to the cars failed: {self._error}") from self._error

    def close(self) -> None:
        """Disarm the cars and fall silent."""
        self._closing.set()
        self._thread.join()
        self.tracker.close()

    def _run(self) -> None:
        context: protocol.Context = zmq.Context()
        lines: dict[str, Line[Status]] = {}
        patience = max(protocol.REDIAL_AFTER, 2 * self._cars.timeout)
        try:
            for name, contact in self._guards.items():
                lines[name] = Line(context, contact, protocol.STATUSES, patience)
            while not self._closing.wait(TICK):
                self._tick(lines, time.monotonic())
        except Exception as error:
            self._error = error
        finally:
            for line in lines.values():
                protocol.send(line.socket, Order("disarm", self.id))
                line.socket.close(linger=100)
            context.term()

    def _tick(self, lines: Mapping[str, Line[Status]], now: float) -> None:
        self.tracker.poll(now)
        poses, ages, halted = {}, {}, self._is_halted()
        for name, car in self._fleet.items():
            if car.body in self.tracker.seen:
                pose, arrived = self.tracker.seen[car.body]
                yaw = math.remainder(pose.yaw + car.yaw_offset, math.tau)
                poses[name], ages[name] = Pose(pose.x, pose.y, yaw, pose.tilt), now - arrived
        for name, line in lines.items():
            line.listen(now)
            echo = line.answer.clock if line.answer else None
            others = self._near(name, poses)
            heartbeat = Heartbeat(self.id, echo, poses.get(name), ages.get(name, 0), others, halted)
            protocol.send(line.socket, heartbeat)
        self.poses = poses
        self.statuses = {name: line.answer for name, line in lines.items() if line.answer}
        if self._observer:
            self._observer(self, now)

    def _near(self, name: str, poses: Mapping[str, Pose]) -> tuple[tuple[float, float], ...]:
        """A car that is no longer tracked has stopped, and counts where it was last seen."""
        if name not in poses:
            return ()
        here, within = (poses[name].x, poses[name].y), reach(self._cars)
        others = ((pose.x, pose.y) for other, pose in poses.items() if other != name)
        return tuple(there for there in others if math.dist(here, there) <= within)
