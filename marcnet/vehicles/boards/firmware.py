"""A robot's end of its board's protocol, for emulated runs and for `check_board`."""

from collections.abc import Iterable, Mapping
from typing import Any

Velocity = tuple[float, float, float]  # forward and left in m/s, counter-clockwise in rad/s


class Firmware:
    """Subclass this, and name it in your board as `firmware`. No method may wait.

    A serial board's defines `feed` and `report`. That of a board with its own I/O defines `open`,
    `receive` and `send`.
    """

    volts = 12.0
    parameters: Mapping[str, Any]  # those that the topology gives the board

    def drive(self, command: Velocity, dt: float) -> Velocity:
        """What the motors do for the next `dt`. By default, they obey the last command for ever."""
        return command

    def feed(self, data: bytes) -> list[Velocity]:
        """The velocity commands that these bytes complete."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `feed`")

    def report(self, odometry: Velocity) -> bytes:
        """One round of telemetry."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `report`")

    def open(self) -> Mapping[str, Any]:
        """Listen on this machine, and give the parameters with which the board then finds us."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `open`")

    def receive(self) -> Iterable[Velocity]:
        """Commands that have come. It is called until it has none, or raises BlockingIOError."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `receive`")

    def send(self, odometry: Velocity) -> None:
        """One round of telemetry. It is not called before the first command."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `send`")

    def close(self) -> None:
        """Release what `open` took."""
