"""Whether a car stands, judged from its tracked poses."""

import math

from marcnet.vehicles.settings import Cars
from marcnet.vehicles.tracking.pose import Pose

JITTER = 0.005  # metres by which the tracker may misplace a car that stands
WINDOW = 0.5  # seconds for which it must stay within that


def shift(cars: Cars, one: Pose, other: Pose) -> float:
    """How far a car went between two poses, or its rim did as it turned."""
    turn = abs(math.remainder(other.yaw - one.yaw, math.tau))
    return max(math.dist((one.x, one.y), (other.x, other.y)), turn * cars.diameter / 2)


class Stillness:
    """Watches one car."""

    def __init__(self, cars: Cars) -> None:
        self._cars = cars
        self._window = max(WINDOW, 4 * JITTER / cars.speed)  # a slow car takes longer to show
        self._place: Pose | None = None
        self._arrived = self._seen = -math.inf
        self._moved = False

    def see(self, pose: Pose, tracked_at: float) -> None:
        if self._place is None or tracked_at - self._seen > self._window:
            self._place, self._arrived, self._moved = pose, tracked_at, False
        elif shift(self._cars, self._place, pose) > JITTER:
            self._place, self._arrived, self._moved = pose, tracked_at, True
        self._seen = tracked_at

    def standing(self, now: float) -> bool | None:
        """None if the tracker does not see it, or has not for long enough."""
        if now - self._seen > self._window:
            return None
        if self._seen - self._arrived >= self._window:
            return True
        return False if self._moved else None
