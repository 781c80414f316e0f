"""How fast a car may approach the walls and the other cars.

A car may approach a wall only as fast as lets it stop short, even after driving blind for a whole
time-out. Of the gap to another car it may use half, so it relies on nothing but the other's guard.
At a wall it stops; round another car it slides.
"""

import numpy as np
from numpy.typing import NDArray

from marcnet.vehicles.settings import Cars

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

WALL_MARGIN = 0.05  # metres, for slip and tracking error
TINY = 1e-9


class Clearance:
    """The bounds on velocities (cars, 2, …) at some positions (cars, 2, …).

    `others` is (cars, m, 2, …): the positions that each car keeps clear of.
    """

    def __init__(self, cars: Cars, positions: Array, others: Array) -> None:
        offsets = others - positions[:, None]
        apart = length(offsets, axis=2)
        self._towards = offsets / np.maximum(apart, TINY)[:, :, None]
        self._to_cars = _approach_speed(cars, (apart - (cars.separation + 2 * cars.margin)) / 2)
        inset = cars.diameter / 2 + cars.margin + WALL_MARGIN
        self._to_walls = _approach_speed(cars, wall_distances(cars, positions) - inset)

    def slide(self, velocity: Array) -> Array:
        """Round the car that is most in the way."""
        towards = self._towards
        if not towards.shape[1]:
            return velocity
        excess = np.maximum((towards * velocity[:, None]).sum(axis=2) - self._to_cars, 0)
        worst = excess.argmax(axis=1)[:, None, None]
        taken: Array = np.take_along_axis(towards * excess[:, :, None], worst, axis=1)[:, 0]
        return velocity - taken

    def share(self, velocity: Array) -> Array:
        """How much of it is allowed. Slowing down, unlike sliding, meets every bound at once."""
        cars = _share((self._towards * velocity[:, None]).sum(axis=2), self._to_cars)
        return np.minimum(cars, _share(np.concatenate([velocity, -velocity], 1), self._to_walls))


def _share(closing: Array, allowed: Array) -> Array:
    shares = np.where(closing > allowed + TINY, allowed / np.maximum(closing, TINY), 1.0)
    least: Array = shares.min(axis=1, keepdims=True, initial=1.0)
    return least


def rotate(vectors: Array, angles: Array) -> Array:
    cos, sin, x, y = np.cos(angles), np.sin(angles), vectors[:, 0], vectors[:, 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=1)


def reach(cars: Cars) -> float:
    """The distance beyond which one car has no effect on another."""
    braking = cars.speed * cars.blind_seconds + cars.speed**2 / (2 * cars.acceleration)
    return cars.separation + 2 * (braking + cars.margin)


def wall_distances(cars: Cars, positions: Array) -> Array:
    """From each centre to the walls at +x, +y, -x and -y: (cars, 4, …), negative outside."""
    (left, right), (bottom, top) = cars.floor.x, cars.floor.y
    x, y = positions[:, 0], positions[:, 1]
    return np.stack([right - x, top - y, x - left, y - bottom], axis=1)


def other_positions(positions: Array) -> Array:
    """For each car, where all the rest are: (cars, cars - 1, 2, …)."""
    count = len(positions)
    return positions[(np.arange(count)[:, None] + np.arange(1, count)) % count]


def distances(positions: Array) -> Array:
    """From each car to each of the rest: (cars, cars - 1, …)."""
    return length(other_positions(positions) - positions[:, None], axis=2)


def length(vectors: Array, axis: int = 1) -> Array:
    lengths: Array = np.sqrt((vectors * vectors).sum(axis=axis))
    return lengths


def _approach_speed(cars: Cars, gap: Array) -> Array:
    """The speed v that solves v·(timeout + lag) + v²/2a = gap."""
    blind = cars.acceleration * cars.blind_seconds
    return np.sqrt(blind**2 + 2 * cars.acceleration * np.maximum(gap, 0)) - blind
