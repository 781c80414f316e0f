"""A car's place on the floor."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct


class Pose(Struct, frozen=True, array_like=True):
    """A place on the floor, with z up. `tilt` is the angle between the body's up and the room's."""

    x: float
    y: float
    yaw: float
    tilt: float = 0.0

    @classmethod
    def of_body(
        cls, position: Sequence[float], quaternion: Sequence[float], up: Literal["y", "z"] = "z"
    ) -> "Pose | None":
        """From (x, y, z) and (qx, qy, qz, qw). None if the tracker does not really know."""
        (x, y, z), (qx, qy, qz, qw) = position, quaternion
        if not (math.isfinite(x + y + z) and 0.9 < math.hypot(*quaternion) < 1.1):
            return None
        if up == "y":
            y, qy, qz = -z, -qz, qy
        yaw = math.atan2(2 * (qw * qz + qx * qy), qw * qw + qx * qx - qy * qy - qz * qz)
        return cls(x, y, yaw, 2 * math.atan2(math.hypot(qx, qy), math.hypot(qz, qw)))
