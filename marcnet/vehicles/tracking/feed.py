"""A tracker as the lab computer reads it, whatever its kind."""

import math

from marcnet.vehicles.tracking.pose import Pose


class Feed:
    """Call `poll` often: it never waits. This class itself sees nothing."""

    def __init__(self) -> None:
        self.seen: dict[int | str, tuple[Pose, float]] = {}  # each body's last pose, and its time
        self.framed_at = -math.inf  # when the last frame came
        self.playback = False  # it streams a recording, which says nothing of the cars

    def poll(self, now: float) -> None:
        """Raises RunError if the tracker has failed."""

    def problem(self) -> str | None:
        """Why nothing has come from it so far, and what to do about that."""
        return None

    def bodies(self) -> dict[int | str, str]:
        """Those that it knows of, each as the user would recognize it."""
        return {body: repr(body) for body in list(self.seen)}

    def close(self) -> None:
        pass
