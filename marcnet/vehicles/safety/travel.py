"""The limits protect only a car that the tracker sees going where it was sent."""

import math

from marcnet.errors import RunError
from marcnet.vehicles.settings import Cars
from marcnet.vehicles.tracking.pose import Pose

# Commanded and tracked motion are compared over this many metres, radians or seconds.
STRETCH, TURN, STRETCH_SECONDS = 0.4, math.pi, 10.0
LEAST_TURN = 0.25  # as a share of what was sent; a car that steers by skidding loses much of it
_RAISED = "With the wheels off the floor, set cars.raised = true"


class TravelCheck:
    """Make a new one after each hold. Turning on the spot is no travel, and is checked apart."""

    def __init__(self, cars: Cars, pose: Pose, now: float) -> None:
        self._cars, self._last = cars, pose
        self._since, self._origin, self._sent = now, pose, (0.0, 0.0)
        self._turn_since, self._turn_sent, self._turned = now, 0.0, 0.0

    def check(self, pose: Pose, age: float, sent: tuple[float, float, float], now: float) -> None:
        """`sent` is the motion commanded since the last call, in the arena's frame."""
        # At speed, the tracked pose trails the commands by the wheels' lag and the pose's age.
        delay = self._cars.lag + age
        self._check_way(pose, sent[:2], self._cars.speed * delay, now)
        self._check_turn(pose, sent[2], self._cars.turn_rate * delay, now)

    def _check_way(self, pose: Pose, step: tuple[float, float], trail: float, now: float) -> None:
        self._sent = sent = self._sent[0] + step[0], self._sent[1] + step[1]
        went = pose.x - self._origin.x, pose.y - self._origin.y
        if math.dist(sent, went) > STRETCH / 2 + trail:
            raise RunError(
                f"sent ({sent[0]:.2f}, {sent[1]:.2f}) m, but tracked going ({went[0]:.2f}, "
                f"{went[1]:.2f}) m; it is stuck, or its body, its yaw_offset, its kinematics or "
                f"cars.up is wrong. {_RAISED}"
            )
        if math.hypot(*sent) > STRETCH + trail or now - self._since > STRETCH_SECONDS:
            self._since, self._origin, self._sent = now, pose, (0.0, 0.0)

    def _check_turn(self, pose: Pose, step: float, trail: float, now: float) -> None:
        self._turn_sent += step
        self._turned += math.remainder(pose.yaw - self._last.yaw, math.tau)
        self._last, done = pose, abs(self._turn_sent) > TURN + trail
        if done and self._turned / self._turn_sent < LEAST_TURN:
            raise RunError(
                f"told to turn {math.degrees(self._turn_sent):.0f}°, but tracked turning "
                f"{math.degrees(self._turned):.0f}°; it is stuck, or its board turns it the wrong "
                f"way. {_RAISED}"
            )
        if done or now - self._turn_since > STRETCH_SECONDS:
            self._turn_since, self._turn_sent, self._turned = now, 0.0, 0.0
