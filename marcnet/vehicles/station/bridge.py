"""The bridge: it hands each guard its own car's pose and the positions of cars close to it.

Its messages are also the operator's heartbeat. It is a thread of the operator's process, so that
whatever ends or freezes that process holds the wheels.
"""

import contextvars
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping

import zmq

from marcnet.errors import RunError
from marcnet.vehicles.connections import REDIAL_AFTER, Context, Line
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.motion.limits import reach
from marcnet.vehicles.protocol import STATUSES, Heartbeat, Order, Status
from marcnet.vehicles.settings import TICK, Car, Cars
from marcnet.vehicles.tracking.feeds import open_feed
from marcnet.vehicles.tracking.pose import Pose

UNHEARD = 1.0  # seconds without an answer, after which a guard counts as silent


class Bridge:
    """What it knows is replaced whole, so any thread may read it."""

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
        self._cars, self._fleet, self._observer = cars, fleet, observer
        self._error: Exception | None = None
        self._disarming, self._closing = threading.Event(), threading.Event()
        self._moves: dict[str, str] = {}
        self._heard: dict[str, float] = {}
        self._beats = 0
        self.id = secrets.randbits(62) + 1
        self.guards = dict(guards)  # where each is now
        self.poses: dict[str, Pose] = {}  # the last known
        self.tracked_at: dict[str, float] = {}
        self.statuses: dict[str, Status] = {}  # of the guards that answer
        self.halted = False
        self.tracker = open_feed(cars)
        in_context = contextvars.copy_context().run  # which says whose code a tracker is
        self._thread = threading.Thread(None, in_context, "bridge", [self._run], daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raise what ended the bridge, if anything has."""
        if isinstance(self._error, RunError):
            raise self._error
        if self._error:
            raise RunError(f"the bridge to the cars failed: {self._error}") from self._error

    @property
    def disarmed(self) -> bool:
        return self._disarming.is_set()

    def move(self, name: str, interface: str) -> None:
        """This car's host has been found at this address."""
        self._moves[name] = interface

    def disarm(self) -> None:
        """End the heartbeats and disarm the cars, but go on watching them."""
        self._disarming.set()

    def close(self) -> None:
        """Disarm the cars and fall silent."""
        self._closing.set()
        self._disarming.set()
        self._thread.join()

    def _run(self) -> None:
        context: Context = zmq.Context()
        lines: dict[str, Line[Status]] = {}
        patience = max(REDIAL_AFTER, 2 * self._cars.timeout)
        try:
            for name, contact in self.guards.items():
                lines[name] = Line(context, contact, STATUSES, patience)
            while not self._closing.is_set():
                self._tick(lines, time.monotonic())
                (self._closing if self.disarmed else self._disarming).wait(TICK)
        except Exception as error:
            self._error = error
        finally:
            for line in lines.values():
                line.send(Order("disarm", self.id), time.monotonic())
                line.close(linger=100)
            context.term()
            self.tracker.close()

    def _tick(self, lines: Mapping[str, Line[Status]], now: float) -> None:
        self._track(now)
        self._beats += 1
        self.halted, statuses = self._is_halted(), {}
        for name, line in lines.items():
            if name in self._moves:
                line.move(self._moves.pop(name))
            line.listen(now)
            # A car that cannot be heard must not drive either, though our datagrams may reach it.
            if line.answer and now - line.heard <= max(UNHEARD, self._cars.timeout):
                statuses[name], self._heard[name] = line.answer, line.heard
            if self.disarmed:
                line.send(Order("disarm", self.id), now)
            else:
                line.send(self._heartbeat(name, statuses.get(name), now), now)
        self.statuses = statuses
        self.guards = {name: line.contact for name, line in lines.items()}
        if self._observer:
            self._observer(self, now)

    def _track(self, now: float) -> None:
        self.tracker.poll(now)
        poses, tracked_at = {}, {}
        for name, car in self._fleet.items():
            if self._cars.odometry and car.start:  # each guard then knows best, and tells us
                poses[name] = self.poses.get(name, Pose(*car.start))
                tracked_at[name] = self.tracked_at.get(name, -math.inf)
                if (status := self.statuses.get(name)) and status.pose:
                    poses[name] = status.pose
                    tracked_at[name] = self._heard[name]
            elif car.body is not None and car.body in self.tracker.seen:
                pose, tracked_at[name] = self.tracker.seen[car.body]
                yaw = math.remainder(pose.yaw + car.yaw_offset, math.tau)
                poses[name] = Pose(pose.x, pose.y, yaw, pose.tilt)
        self.poses, self.tracked_at = poses, tracked_at

    def _heartbeat(self, name: str, status: Status | None, now: float) -> Heartbeat:
        return Heartbeat(
            self.id,
            status.clock if status else None,
            self.poses.get(name),
            now - self.tracked_at.get(name, now),
            self._near(name, self.poses),
            self.halted,
            self._beats,
            self.tracker.playback,
            now - self.tracker.framed_at > self._cars.stale_after / 2,
        )

    def _near(self, name: str, poses: Mapping[str, Pose]) -> tuple[tuple[float, float], ...]:
        """A car that is no longer tracked has stopped, and counts where it was last seen."""
        if name not in poses:
            return ()
        here, within = (poses[name].x, poses[name].y), reach(self._cars)
        others = ((pose.x, pose.y) for other, pose in poses.items() if other != name)
        return tuple(there for there in others if math.dist(here, there) <= within)
