"""What a car tells its law: `self.pose` and `self.telemetry`, as arrays that a log can hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.vehicles.settings import Cars

SIMULATED_VOLTS = 12.0
_SHAPES = {"volts": (), "velocity": (3,), "attitude": (3,), "encoders": (4,), "imu": (6,)}


def car_report(cars: Cars, pose: Array, telemetry: Mapping[str, Any]) -> dict[str, Array]:
    """What a board has not reported is NaN, so that one law runs on any board, and in a batch."""
    batch = pose.shape[1:]
    report = {"pose": pose, "speed": np.full(batch, cars.speed)}
    report["telemetry.disabled"] = np.full(batch, bool(telemetry.get("disabled")))
    for name, shape in _SHAPES.items():
        value = telemetry.get(name)
        known = np.full(shape + batch, np.nan) if value is None else np.array(value, float)
        report[f"telemetry.{name}"] = known
    return report


def simulated_report(cars: Cars, pose: Array, odometry: Array) -> dict[str, Array]:
    volts = np.full(pose.shape[1:], SIMULATED_VOLTS)
    return car_report(cars, pose, {"velocity": odometry, "volts": volts})
