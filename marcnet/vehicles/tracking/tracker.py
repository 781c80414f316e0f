"""What a tracker of your own is."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta

from marcnet.vehicles.tracking.pose import Pose


class Tracker:
    """Subclass this, and name it as `cars.tracker = "file.py:Class"`.

    Typed class attributes are parameters. It runs on the lab computer, in a process of its own.
    """

    latency: Annotated[float, Meta(ge=0, le=5)] = 0.0  # seconds from the floor to `read`'s return

    def validate(self) -> None:
        """Check the parameters. Raising `ValueError` refuses the run."""

    def open(self) -> None:
        """Connect. It may wait."""

    def read(self) -> Mapping[int | str, Pose | Sequence[float] | None]:
        """Wait for the next frame, and give (x, y, yaw) for each `car.body` that is seen in it."""
        raise NotImplementedError

    def close(self) -> None:
        """Release what `open` took."""
