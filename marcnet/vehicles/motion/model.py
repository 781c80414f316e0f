"""A car whose wheels follow their commands with a lag, and slip.

A differential car is a mecanum one whose wheels have no rollers: it steers by its two sides.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from marcnet.core.arrays import wrap
from marcnet.core.randomness import Generator, derive, text_keys, trial_keys
from marcnet.errors import InputError
from marcnet.vehicles.motion.limits import Array, distances, reach, rotate, wall_distances
from marcnet.vehicles.settings import Car, Cars

LEVER = 0.1407  # half the wheelbase plus half the track of a MentorPi
# From body velocity to rim speeds: front-left, rear-left, front-right, rear-right.
WHEELS: Array = np.array([[1, -1, -LEVER], [1, 1, -LEVER], [1, 1, LEVER], [1, -1, LEVER]])
BODY = np.linalg.pinv(WHEELS).astype(float)


class CarModel:
    """Cars on a floor. `poses` holds x, y and yaw, with shape (cars, 3) or (cars, 3, trials)."""

    def __init__(
        self, cars: Cars, fleet: Mapping[str, Car], seed: int, trials: int | Sequence[int] = 0
    ) -> None:
        """`trials` is one trial's number, or several numbers for a batch."""
        keys = derive(trial_keys(seed, np.ravel(trials)), text_keys(fleet)[:, None])
        draws = Generator(keys, "car").random(7).swapaxes(0, 1)  # a pose, and each wheel's slip
        poses, grip = _place(cars, fleet, draws[:, :3]), 1 - cars.slip * draws[:, 3:]
        self.poses: Array = poses if np.ndim(trials) else poses[..., 0]
        self._grip = grip if np.ndim(trials) else grip[..., 0]
        self._lag = cars.lag
        self._differential = np.flatnonzero([car.differential for car in fleet.values()])
        self._rims = np.zeros_like(self._grip)

    @property
    def odometry(self) -> Array:
        """Body velocities as the wheels' encoders would have them, blind to slip."""
        return self._possible(_apply(BODY, self._rims))

    def advance(self, commands: Array, dt: float) -> None:
        """Drive for `dt` under body velocity commands, which are shaped like `poses`."""
        wanted = _apply(WHEELS, self._possible(commands))
        self._rims += (wanted - self._rims) * -math.expm1(-dt / self._lag)
        body = self._possible(_apply(BODY, self._rims * self._grip))
        yaw = self.poses[:, 2]
        position = self.poses[:, :2] + dt * rotate(body[:, :2], yaw)
        yaw = wrap(yaw + dt * body[:, 2])
        self.poses = np.concatenate([position, yaw[:, None]], axis=1)

    def _possible(self, velocities: Array) -> Array:
        if len(self._differential):
            velocities = velocities.copy()
            velocities[self._differential, 1] = 0.0
        return velocities


def _apply(matrix: Array, vectors: Array) -> Array:
    # Term by term, so that rounding is the same alone as in a batch.
    columns = matrix.T.reshape(*matrix.T.shape, *[1] * (vectors.ndim - 2))
    return np.asarray(sum(column * vectors[:, k, None] for k, column in enumerate(columns)))


def _place(cars: Cars, fleet: Mapping[str, Car], draws: Array) -> Array:
    """Scatter the cars about a grid in the arena's middle or all over it, facing anywhere."""
    columns = math.ceil(math.sqrt(len(fleet)))
    cells = np.array([divmod(k, columns)[::-1] for k in range(len(fleet))], dtype=float)
    bounds = np.array([cars.floor.x, cars.floor.y])
    room = (bounds[:, 1] - bounds[:, 0] - cars.diameter) / (cells.max(axis=0) + 1)
    pitch = room if cars.scatter else np.minimum(1.5 * reach(cars), room)
    scatter = np.maximum(pitch - reach(cars), 0)[:, None] * (draws[:, :2] - 0.5)
    grid = bounds.mean(axis=1) + (cells - cells.max(axis=0) / 2) * pitch
    poses = np.concatenate([grid[..., None] + scatter, math.tau * (draws[:, 2:] - 0.5)], axis=1)
    for pose, car in zip(poses, fleet.values(), strict=True):
        if car.start is not None:
            pose[:] = np.array(car.start)[:, None]

    outside = wall_distances(cars, poses[:, :2]) < cars.diameter / 2
    crowded = distances(poses[:, :2]) < cars.separation
    for name, out, close in zip(fleet, outside, crowded, strict=True):
        if out.any() or close.any():
            where = "outside cars.arena" if out.any() else "within cars.separation of another"
            raise InputError(
                f"car {name} would start {where}; enlarge the arena, or give every car a start"
            )
    return poses
