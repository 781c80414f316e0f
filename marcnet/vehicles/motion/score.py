"""What the cars did, judged from their positions, whether simulated or seen by the tracker."""

from collections.abc import Sequence

import numpy as np

from marcnet.core.arrays import wrap
from marcnet.core.settings import RunSettings
from marcnet.vehicles.motion.limits import Array, Mask, distances, wall_distances
from marcnet.vehicles.settings import Cars

WINDOW = 0.5  # seconds over which travel is measured
SETTLE_LAGS = 4  # wheels are within 2% of a new command after this many lags
SPEED_TOLERANCE = 0.1  # as a share of the set speed
STANDING = 0.1  # a car below this share of it has no direction of travel


def angle_tolerance(run: RunSettings) -> float:
    """The run's own is an angle only where the states are headings."""
    return run.tolerance if run.circle else RunSettings().tolerance


class Score:
    """Running figures, each with the shape of the batch.

    A car's travel counts in each window throughout which, and for a settling time before which,
    the honest headings agreed and no limit acted on that car, unless it stood.
    """

    def __init__(
        self, cars: Cars, honest: Sequence[bool], tolerance: float, positions: Array
    ) -> None:
        self._cars, self._tolerance = cars, tolerance
        self._honest = np.array(honest, dtype=bool)
        each, batch = positions[:, 0].shape, positions.shape[2:]
        self._closest = np.full(each, np.inf)
        self._exited = np.zeros(each, dtype=bool)
        self._free_for = np.zeros(each)[self._honest]
        self._window_start, self._window = positions[self._honest], 0.0
        self._spread, self._seconds = np.zeros(batch), np.zeros(batch)
        self._distance, self._car_seconds = np.zeros(batch), np.zeros(batch)

    def update(self, positions: Array, headings: Array, limited: Mask, dt: float) -> None:
        self._closest = np.minimum(self._closest, distances(positions).min(axis=1, initial=np.inf))
        self._exited |= wall_distances(self._cars, positions).min(axis=1) < self._cars.diameter / 2

        headings = headings[self._honest]
        driven = np.isfinite(headings)
        agreed = _spread(np.where(driven, headings, 0.0), driven) < self._tolerance
        self._free_for = np.where(agreed & ~limited[self._honest], self._free_for + dt, 0.0)
        self._window += dt
        if self._window >= WINDOW:
            self._measure(positions[self._honest])

    def _measure(self, positions: Array) -> None:
        dx, dy = np.moveaxis(positions - self._window_start, 1, 0)
        free = self._free_for >= self._window + SETTLE_LAGS * self._cars.lag
        free &= np.hypot(dx, dy) > STANDING * self._cars.speed * self._window
        free &= free.sum(axis=0) >= 2  # a car alone has none to agree with
        self._spread = np.maximum(self._spread, _spread(np.arctan2(dy, dx), free))
        self._seconds += self._window * free.any(axis=0)
        self._distance += (np.hypot(dx, dy) * free).sum(axis=0)
        self._car_seconds += self._window * free.sum(axis=0)
        self._window_start, self._window = positions, 0.0

    def metrics(self) -> dict[str, Array]:
        """docs/cars.md defines these. A figure that could not be measured is not finite."""
        measured = self._seconds > 0
        spread = np.where(measured, self._spread, np.nan)
        speed = self._distance / np.where(measured, self._car_seconds, np.nan)
        on_speed = np.abs(speed - self._cars.speed) <= SPEED_TOLERANCE * self._cars.speed
        figures = {
            "collisions": (self._closest < self._cars.diameter).sum(axis=0),
            "arena_exits": self._exited.sum(axis=0),
            "closest": self._closest.min(axis=0),
            "travel_seconds": self._seconds,
            "travel_spread": spread,
            "travel_speed": speed,
            "travel_agreed": (spread < self._tolerance) & on_speed,
        }
        return {name: np.array(figure, dtype=float) for name, figure in figures.items()}


def _spread(angles: Array, counted: Mask) -> Array:
    """The largest angle between any two of the counted cars."""
    apart = np.abs(wrap(angles[:, None] - angles))
    spread: Array = (apart * (counted[:, None] & counted)).max(axis=(0, 1), initial=0.0)
    return spread
