"""When a car's wheels may turn, and how. No port, socket or clock: the time is handed in."""

import math

import msgspec
import numpy as np

from marcnet.errors import RunError
from marcnet.vehicles.boards.board import Board, Telemetry, Velocity
from marcnet.vehicles.motion.limits import Array, body_commands, steer, wall_distances
from marcnet.vehicles.protocol import Heartbeat, Order, Plan, Status
from marcnet.vehicles.settings import TICK
from marcnet.vehicles.tracking.natnet import Pose

BOOT_SECONDS = 20.0  # for a board's first answer
SILENCE_SECONDS = 2.5  # of a board that has answered; some report only once a second
SAG_SECONDS = 2.0  # a battery may dip this long under load
MAX_TILT = math.radians(30)
STRETCH, STRETCH_SECONDS = 0.4, 10.0  # commanded and tracked travel are compared this often
ZERO = (0.0, 0.0, 0.0)


class Rules:
    """One car's guard, less its I/O. It starts disarmed, with every input stale."""

    def __init__(self, plan: Plan, board: Board, now: float) -> None:
        self._cars, self._car = plan.cars, plan.car
        self._min_volts = board.min_volts if plan.car.min_volts is None else plan.car.min_volts
        self._warm_at = now + (board.warmup if plan.car.warmup is None else plan.car.warmup)
        self._started = self._ticked = self._charged = now
        self._commanded = self._heartbeat = self._posed = -math.inf
        self._heading = math.nan
        self._sight = Heartbeat(0, None)
        self._armed_for: int | None = None
        self._stopped = False
        self._telemetry = Telemetry()
        self._velocity = np.zeros((1, 2))
        self._stretch: tuple[float, Array, Array] | None = None  # since when, from where, how far
        self.answered: float | None = None
        self.status = Status(now)

    def command(self, heading: float, issued: float) -> None:
        self._heading, self._commanded = heading, issued

    def report(self, telemetry: Telemetry, now: float) -> None:
        news = {k: v for k, v in msgspec.structs.asdict(telemetry).items() if v is not None}
        self._telemetry = msgspec.structs.replace(self._telemetry, **news)
        self.answered = now

    def see(self, heartbeat: Heartbeat, now: float) -> None:
        if heartbeat.echo is None or not self._started <= heartbeat.echo <= now:
            return  # the bridge has yet to hear from this guard
        if self._armed and heartbeat.bridge != self._armed_for:
            if now - self._heartbeat <= self._cars.stale_after:
                return  # the operator who armed the car still has it
            self._armed_for = None
        self._sight, self._heartbeat = heartbeat, heartbeat.echo
        self._posed = heartbeat.echo - heartbeat.pose_age

    def obey(self, order: Order) -> None:
        if order.action in ("stop", "release"):
            self._stopped = order.action == "stop"
        elif order.action == "arm" and order.bridge == self._sight.bridge:
            self._armed_for = order.bridge
        elif order.action == "disarm" and order.bridge == self._armed_for:
            self._armed_for = None

    def tick(self, now: float) -> Velocity:
        """The body velocity to write now. Raises RunError if the car is unfit to go on."""
        dt, self._ticked = now - self._ticked, now
        self._check_board(now)
        unready = self._board_unready(now) or self._tracking_unready(now)
        hold = self._hold(now, unready)
        if hold or dt > self._cars.stale_after:  # after a stall, the agent has written zero
            self._velocity, self._stretch = np.zeros((1, 2)), None
        command, limited = ZERO, True
        if not hold and self._sight.pose:
            command, limited = self._drive(self._sight.pose, now, dt)
        self.status = Status(
            clock=now,
            hold=hold,
            unready=unready,
            armed_for=self._armed_for,
            stopped=self._stopped,
            limited=limited,
            heading=self._heading if math.isfinite(self._heading) else None,
            pose=self._sight.pose if self._fresh(self._posed, now) else None,
            telemetry=self._telemetry,
        )
        return command

    @property
    def _armed(self) -> bool:
        return self._armed_for is not None

    def _fresh(self, stamp: float, now: float) -> bool:
        return now - stamp <= self._cars.stale_after

    def _hold(self, now: float, unready: str | None) -> str | None:
        if self._stopped or self._sight.halted:
            return "stopped"
        if not self._armed:
            return "disarmed"
        if unready:
            return unready
        if not self._fresh(self._commanded, now):
            return "no fresh command from the agent"
        if not math.isfinite(self._heading):
            return "the agent's heading is not finite"
        return None

    def _check_board(self, now: float) -> None:
        if self.answered is None and now - self._started > BOOT_SECONDS:
            raise RunError(
                f"no {self._car.board} board answers on {self._car.port}; "
                "check its power switch, and that `board` names the right make"
            )
        if self.answered is not None and now - self.answered > SILENCE_SECONDS:
            raise RunError(f"the board on {self._car.port} has gone silent; check power and cable")
        low = self._low_battery()
        if not (low and self._armed):
            self._charged = now
        elif now - self._charged > SAG_SECONDS:
            raise RunError(low)

    def _low_battery(self) -> str | None:
        volts = self._telemetry.volts
        if volts is not None and volts < self._min_volts:
            return f"low battery: {volts:.1f} V, under {self._min_volts:.1f} V; charge it"
        return None

    def _board_unready(self, now: float) -> str | None:
        if self.answered is None:
            return f"the {self._car.board} board on {self._car.port} has not answered"
        if now < self._warm_at:
            return "the board may still be in its power-on self-test"
        if self._telemetry.disabled:
            return "the board's motors are disabled; check its motor switch"
        if self._min_volts and self._telemetry.volts is None:
            return "the board has not reported its battery"
        return None if self._armed else self._low_battery()

    def _tracking_unready(self, now: float) -> str | None:
        pose = self._sight.pose
        if not self._fresh(self._heartbeat, now):
            return "no heartbeat from the operator"
        if pose is None or not self._fresh(self._posed, now):
            return f"rigid body {self._car.body} is not tracked"
        if not pose.tilt < MAX_TILT:
            return "tipped over, or cars.up is not Motive's up axis"
        # Not even back inwards: a car that got out may be wrong about which way that is.
        if not wall_distances(self._cars, np.array([[pose.x, pose.y]])).min() >= 0:
            return f"outside the arena, at ({pose.x:.2f}, {pose.y:.2f})"
        return None

    def _drive(self, pose: Pose, now: float, dt: float) -> tuple[Velocity, bool]:
        poses = np.array([[pose.x, pose.y, pose.yaw]])
        others = np.array(self._sight.others).reshape(1, -1, 2)
        if not self._cars.raised:
            self._check_travel(poses[0, :2], now, dt)
        self._velocity, limited = steer(
            self._cars, np.array([self._heading]), poses, others, self._velocity, min(dt, 2 * TICK)
        )
        vx, vy, wz = body_commands(self._velocity, poses)[0].tolist()
        if not math.isfinite(vx + vy):
            raise RunError("the bridge sent a position that is not finite")
        return (vx, vy, wz), bool(limited[0])

    def _check_travel(self, position: Array, now: float, dt: float) -> None:
        """The limits protect only a car that the tracker sees going where it was sent."""
        since, origin, sent = self._stretch or (now, position, np.zeros(2))
        sent, went = sent + dt * self._velocity[0], position - origin
        # At speed, the tracked position trails the commands by the wheels' lag and the pose's age.
        trail = self._cars.speed * (self._cars.lag + now - self._posed)
        if math.dist(sent, went) > STRETCH / 2 + trail:
            raise RunError(
                f"sent ({sent[0]:.2f}, {sent[1]:.2f}) m, but tracked going ({went[0]:.2f}, "
                f"{went[1]:.2f}) m; it is stuck, or its body, its yaw_offset or cars.up is wrong. "
                "With the wheels off the floor, set cars.raised = true"
            )
        done = math.hypot(*sent) > STRETCH + trail or now - since > STRETCH_SECONDS
        self._stretch = None if done else (since, origin, sent)
