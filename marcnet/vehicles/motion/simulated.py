"""The simulator's cars: the guard's limits and the emulator's model, in virtual time."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from marcnet.vehicles.motion.limits import Array, Mask, other_positions
from marcnet.vehicles.motion.model import CarModel
from marcnet.vehicles.motion.score import Score
from marcnet.vehicles.motion.steering import Steering
from marcnet.vehicles.settings import TICK, Car, Cars


class SimulatedCars:
    """Rows follow the order of `fleet`. With several `trials`, arrays gain a trailing axis."""

    def __init__(
        self,
        cars: Cars,
        fleet: Mapping[str, Car],
        *,
        honest: Collection[str],
        tolerance: float,
        seed: int,
        trials: int | Sequence[int] = 0,
    ) -> None:
        self._model = CarModel(cars, fleet, seed, trials)
        self._score = Score(cars, [name in honest for name in fleet], tolerance, self.poses[:, :2])
        self._steering = Steering(cars, [c.differential for c in fleet.values()], np.shape(trials))
        self._owed = 0.0

    @property
    def poses(self) -> Array:
        """x, y and yaw: (cars, 3, …)."""
        return self._model.poses

    @property
    def odometry(self) -> Array:
        return self._model.odometry

    @property
    def limited(self) -> Mask:
        return self._steering.limited

    def advance(
        self, headings: Array, dt: float, speeds: Array | None = None, turns: Array | None = None
    ) -> Array:
        """Follow these, as `Steering.steer` takes them, for `dt`, and give the poses.

        The wheels are commanded once a tick, as a guard does, whatever the agents' rate.
        """
        self._owed += dt
        while self._owed >= TICK - 1e-9:
            self._owed -= TICK
            others = other_positions(self.poses[:, :2])
            commands = self._steering.steer(headings, self.poses, others, TICK, speeds, turns)
            self._model.advance(commands, TICK)
            self._score.update(self.poses[:, :2], headings, self.limited, TICK)
        return self.poses

    def metrics(self) -> dict[str, Array]:
        """Each figure so far, for each trial."""
        return self._score.metrics()
