"""What a motor-board driver is: a codec for a serial port, or a class with its own I/O."""

import math
from collections.abc import Callable, Iterable
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from marcnet.vehicles.boards.firmware import Firmware
from marcnet.vehicles.boards.firmware import Velocity as Velocity

ZERO = (0.0, 0.0, 0.0)


class Telemetry(Struct, frozen=True):
    """What a board has reported. A field that it has not reported is None."""

    volts: float | None = None
    velocity: Velocity | None = None
    disabled: bool | None = None
    attitude: tuple[float, ...] | None = None  # roll, pitch, yaw
    encoders: tuple[int, ...] | None = None
    imu: tuple[float, ...] | None = None  # three accelerations, then three rates


class Board:
    """Subclass this for a board of your own, and name it as `board = "file.py:Class"`.

    Typed class attributes are parameters. For a serial port, define `command` and `feed`.
    For anything else, define `open`, `send` and `receive`, and set `shareable` or `stops_after`.
    """

    baud: Annotated[int, Meta(ge=1, le=10**8)] = 115200
    greeting = b""  # sent until the board answers, and once more when it does
    min_volts: ClassVar[float | None] = None  # None: from its battery's cells. 0: it reports none
    max_volts = math.inf
    top_speed = 1.0  # the most that it can do in every direction, in m/s
    top_acceleration = math.inf  # in m/s², if its firmware ramps every command
    sideways = True  # otherwise it ignores vy, and its car must be differential
    boot_seconds = 20.0  # for its first answer
    when_silent = "check its power switch and its cable"  # these two are advice to the user
    when_disabled = "check its motor switch"
    warmup = 0.0  # seconds after power-on in which it may ignore commands
    firmware: ClassVar[type[Firmware] | None] = None  # for emulated runs

    # With its own I/O, a board must offer one of these.
    shareable = False  # the robot obeys two processes that have it open at once
    stops_after: ClassVar[float | None] = None  # seconds of silence that make the robot stop

    def validate(self) -> None:
        """Check the parameters. Raising `ValueError` refuses the run."""

    def command(self, vx: float, vy: float, wz: float) -> bytes:
        """The bytes that set this body velocity. All zeros must stop the wheels."""
        raise NotImplementedError

    def feed(self, data: bytes) -> list[Telemetry]:
        """Take the next bytes read, cut anywhere; give one report for each frame they complete."""
        raise NotImplementedError

    def open(self) -> None:
        """Connect. Import here what only the robot's host has."""

    def send(self, vx: float, vy: float, wz: float) -> None:
        """Set this body velocity, without waiting. All zeros must stop the wheels."""
        raise NotImplementedError

    def receive(self) -> Iterable[Telemetry]:
        """Reports that have come. It is called until it has none, or raises BlockingIOError."""
        raise NotImplementedError

    def close(self) -> None:
        """Release what `open` took."""

    @classmethod
    def has_own_io(cls) -> bool:
        return cls.command is Board.command


class Framer:
    """Finds frames in a byte stream, however much noise and however many torn frames it holds."""

    def __init__(
        self, marker: bytes, header: int, size: Callable[[bytes], int], ok: Callable[[bytes], bool]
    ) -> None:
        """A frame opens with `marker`, `size` reads its first `header` bytes, `ok` checks it."""
        self._marker, self._header, self._size, self._ok = marker, header, size, ok
        self._pending = b""

    def feed(self, data: bytes) -> list[bytes]:
        data = self._pending + data
        frames = []
        unfinished = []
        position = consumed = 0
        while (start := data.find(self._marker, position)) >= 0:
            position = start + 1
            header = data[start : start + self._header]
            if len(header) < self._header or (end := start + self._size(header)) > len(data):
                # Look on, or a false header with a large length would hold up what follows it.
                unfinished.append(start)
            elif self._ok(data[start:end]):
                frames.append(data[start:end])
                unfinished.clear()
                position = consumed = end
        torn_marker = max(consumed, len(data) - len(self._marker) + 1)
        self._pending = data[min([*unfinished, torn_marker]) :]
        return frames


def lowest_charge(volts: float) -> float:
    """The level at which to stop, for the smallest usual lithium pack that can give this much."""
    cells = next((n for n in (1, 2, 3, 4, 6) if volts <= 4.35 * n), math.ceil(volts / 4.2))
    return 3.4 * cells


def thousandths(*values: float) -> list[int]:
    return [round(1000 * value) for value in values]
