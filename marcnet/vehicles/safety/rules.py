"""When a car's wheels may turn, and how. No port, socket or clock: the time is handed in."""

import math

import numpy as np

from marcnet.errors import RunError
from marcnet.vehicles.boards.board import ZERO, Board, Telemetry, Velocity
from marcnet.vehicles.motion.limits import wall_distances
from marcnet.vehicles.motion.steering import Steering
from marcnet.vehicles.protocol import DISARMED, NO_OPERATOR, STOPPED, Heartbeat, Order, Plan, Status
from marcnet.vehicles.safety.health import BoardHealth
from marcnet.vehicles.safety.link import Command
from marcnet.vehicles.safety.travel import TravelCheck
from marcnet.vehicles.settings import TICK
from marcnet.vehicles.tracking.odometry import DeadReckoning
from marcnet.vehicles.tracking.pose import Pose
from marcnet.vehicles.tracking.stillness import Stillness

MAX_TILT = math.radians(30)
ORDER_SECONDS = 5.0  # an order to move that is older than this is void
# A real car that is held for longer than this waits to be armed again: someone may be at it.
LONG_HOLD = 3.0
LONG_MISPLACED = 0.5  # tipped or outside the arena, which only a hand puts right
LONG_START = 15.0  # from arming to the agent's first step, over a poor network


class Rules:
    """One car's guard, less its I/O. It starts disarmed, with every input stale."""

    def __init__(self, plan: Plan, board: Board, now: float) -> None:
        self._cars, self._car, self._real = plan.cars, plan.car, plan.real
        self._started = self._ticked = self._fit_at = self._placed_at = now
        self._commanded = self._heartbeat = self._posed = self._stopped_at = -math.inf
        self._command = Command()
        self._pose: Pose | None = None
        self._odometry: DeadReckoning | None = None
        if (odometry := plan.cars.odometry) and plan.car.start:
            self._odometry = DeadReckoning(plan.cars, odometry, plan.car.start)
        self._sight = Heartbeat(0, None)
        self._armed_for: int | None = None
        self._stopped = False
        self._lapse: str | None = None  # the hold that went on for too long
        self._obeyed: set[int] = set()
        self._stillness = Stillness(plan.cars)
        self._steering = Steering(plan.cars, [plan.car.differential])
        self._travel: TravelCheck | None = None
        self.board = BoardHealth(plan.car, board, now)
        self.status = Status(now)

    def command(self, command: Command) -> None:
        if self._commanded == -math.inf and -math.inf < command.issued <= self._fit_at + LONG_START:
            self._fit_at = command.issued
        self._command, self._commanded = command, command.issued

    def report(self, telemetry: Telemetry, now: float) -> None:
        self.board.report(telemetry, now)
        if self._odometry and telemetry.velocity:
            self._odometry.report(telemetry.velocity, now)
            self._locate(self._odometry.pose, self._odometry.reported_at)

    def see(self, heartbeat: Heartbeat, now: float) -> None:
        if heartbeat.echo is None or not self._started <= heartbeat.echo <= now:
            return  # the bridge does not hear this guard
        sent = heartbeat.echo
        if heartbeat.bridge == self._sight.bridge:
            if heartbeat.number < self._sight.number:
                return
            sent = max(sent, self._heartbeat)  # each copy only bounds its age
        if self._armed and heartbeat.bridge != self._armed_for:
            if self._fresh(self._heartbeat, now):
                return  # the operator who armed the car still has it
            self._armed_for = None
        self._sight, self._heartbeat = heartbeat, sent
        if not self._odometry:
            self._locate(heartbeat.pose, sent - heartbeat.pose_age)

    def _locate(self, pose: Pose | None, at: float) -> None:
        self._pose, self._posed = pose, at
        if pose:
            self._stillness.see(pose, at)

    def obey(self, order: Order, now: float) -> bool:
        """Returns whether it was carried out now."""
        given = -math.inf if order.echo is None else order.echo
        recent = now - ORDER_SECONDS <= given <= now
        if order.id in self._obeyed:
            return False
        if order.action == "stop":
            self._stopped, self._stopped_at = True, now
        elif order.action == "release" and recent and given >= self._stopped_at:
            self._stopped = False
        elif order.action == "arm" and recent and order.bridge == self._sight.bridge:
            self._armed_for, self._lapse = order.bridge, None
            self._fit_at = self._placed_at = now
        elif order.action == "disarm" and order.bridge == self._armed_for:
            self._armed_for = None
        else:
            return False
        self._obeyed.add(order.id)
        return True

    def tick(self, now: float) -> Velocity:
        """The body velocity to write now. Raises RunError if the car is unfit to go on."""
        dt, self._ticked = now - self._ticked, now
        self.board.check(now, self._armed)
        if self._odometry:
            self._odometry.check()
        unready = self.board.unready(now, self._armed) or self._tracking_unready(now)
        cause = unready or self._agent_unready(now)
        self._time_hold(now, cause, dt)
        # A stop that came by heartbeat alone ends with its operator; the car is held regardless.
        heard = now - self._heartbeat <= self._cars.stale_after + LONG_HOLD
        stopped = self._stopped or (self._sight.halted and heard)
        hold = self._hold(stopped, cause)
        if hold or dt > self._cars.stale_after:  # after a stall, the agent has written zero
            self._steering.stop()
            self._travel = None
        command, limited = ZERO, True
        if not hold and self._pose:
            command, limited = self._drive(self._pose, now, dt)
        self.status = Status(
            clock=now,
            hold=hold,
            unready=unready,
            armed_for=self._armed_for,
            stopped=stopped,
            limited=limited,
            heading=self._command.heading if math.isfinite(self._command.heading) else None,
            pose=self._pose if self._fresh(self._posed, now) else None,
            telemetry=self.board.telemetry,
            commanded=self._commanded > -math.inf,
            lapsed=self._lapse is not None,
            standing=self._stillness.standing(now),
        )
        return command

    @property
    def _armed(self) -> bool:
        return self._armed_for is not None

    def _fresh(self, stamp: float, now: float) -> bool:
        return now - stamp <= self._cars.stale_after

    def _hold(self, stopped: bool, cause: str | None) -> str | None:
        if stopped:
            return STOPPED
        if not self._armed:
            return DISARMED
        if self._lapse:
            return f"waits to be armed again, after a long hold ({self._lapse})"
        return cause

    def _time_hold(self, now: float, cause: str | None, dt: float) -> None:
        """A stop alone does not count: a person ends it."""
        if not (self._real and self._armed):
            self._lapse = None
        elif not self._lapse:
            patience = LONG_HOLD if self._commanded > -math.inf else LONG_START
            if now - self._fit_at > patience or now - self._placed_at > LONG_MISPLACED + dt:
                self._lapse = cause or "its guard was paused"
        if not cause:
            self._fit_at = now
        if not self._misplaced():
            self._placed_at = now

    def _agent_unready(self, now: float) -> str | None:
        if not self._fresh(self._commanded, now):
            hook = self._command.waiting_for
            return f"no fresh command from the agent{f': {hook} has not returned' if hook else ''}"
        if not math.isfinite(self._command.heading):
            return "the agent's heading is not finite"
        return None

    def _tracking_unready(self, now: float) -> str | None:
        if not self._fresh(self._heartbeat, now):
            return NO_OPERATOR
        if self._sight.playback:
            return "Motive is playing a recording; switch it from Edit to Live"
        if self._pose and self._fresh(self._posed, now):
            return self._misplaced()
        if self._odometry:
            return "the board does not report its velocity, which odometry needs"
        why = ": the tracker is silent" if self._sight.tracker_is_silent else ""
        return f"rigid body {self._car.body} is not tracked{why}"

    def _misplaced(self) -> str | None:
        if (pose := self._pose) is None:
            return None
        if not pose.tilt < MAX_TILT:
            return "tipped over, or the tracker's up axis is another (for Motive, see cars.up)"
        # Not even back inwards: a car that got out may be wrong about which way that is.
        if not wall_distances(self._cars, np.array([[pose.x, pose.y]])).min() >= 0:
            return "outside the arena"
        return None

    def _drive(self, pose: Pose, now: float, dt: float) -> tuple[Velocity, bool]:
        steering, command = self._steering, self._command
        if not self._cars.raised:
            self._travel = self._travel or TravelCheck(self._cars, pose, now)
            (east, north), turn = dt * steering.velocity[0], dt * steering.turn[0]
            self._travel.check(pose, now - self._posed, (east, north, turn), now)
        poses = np.array([[pose.x, pose.y, pose.yaw]])
        others = np.array(self._sight.others).reshape(1, -1, 2)
        heading, speed, turns = np.array([[command.heading], [command.speed], [command.turn]])
        body = steering.steer(heading, poses, others, min(dt, 2 * TICK), speed, turns)
        vx, vy, wz = body[0].tolist()
        if not math.isfinite(vx + vy + wz):
            raise RunError("the bridge sent a position that is not finite")
        return (vx, vy, wz), bool(steering.limited[0])
