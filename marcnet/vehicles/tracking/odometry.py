"""A car's pose from its own wheels, and a bound on how wrong that may have become."""

import math

from marcnet.errors import RunError
from marcnet.vehicles.boards.board import ZERO, Velocity
from marcnet.vehicles.settings import Cars, Odometry
from marcnet.vehicles.tracking.pose import Pose


class DeadReckoning:
    """Each metre adds `drift` metres to the error. Each metre and each radian add `drift` radians
    to the error of the yaw, and that bends all further travel.
    """

    def __init__(self, cars: Cars, settings: Odometry, start: tuple[float, float, float]) -> None:
        self._cars, self._settings = cars, settings
        self._velocity, self._yaw_error, self._travelled = ZERO, 0.0, 0.0
        self.pose, self.reported_at = Pose(*start), -math.inf
        self.error = 0.0  # metres

    def report(self, velocity: Velocity, now: float) -> None:
        if not math.isfinite(sum(velocity)):
            return
        gap, before = now - self.reported_at, self._velocity
        dt = min(gap, self._cars.stands_after) if self.reported_at > -math.inf else 0.0
        self._velocity, self.reported_at = velocity, now
        if self._cars.raised:
            return
        ahead, left, turn = (dt * (a + b) / 2 for a, b in zip(before, velocity, strict=True))
        pose, distance = self.pose, math.hypot(ahead, left)
        cos, sin = math.cos(pose.yaw + turn / 2), math.sin(pose.yaw + turn / 2)
        x, y = pose.x + cos * ahead - sin * left, pose.y + sin * ahead + cos * left
        self.pose = Pose(x, y, math.remainder(pose.yaw + turn, math.tau))

        # What the wheels did in a silence is a guess, and may be wholly wrong.
        drift = self._settings.drift if gap <= self._cars.stale_after else 1.0
        self._yaw_error += drift * (distance + abs(turn))
        self.error += (drift + self._yaw_error) * distance
        self._travelled += distance

    def check(self) -> None:
        """Raise RunError once the margin no longer covers the error."""
        if self.error > self._settings.margin:
            raise RunError(
                f"after {self._travelled:.1f} m its odometry may be off by more than the margin "
                f"of {self._settings.margin} m; put it back at its start, and run again"
            )
