"""A topology file's `[cars]` table and each agent's `car`. Units are metres, seconds, radians."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, convert

from marcnet.errors import InputError

if TYPE_CHECKING:
    from marcnet.topology.resolved import Topology

TICK = 0.02  # seconds between a guard's commands to its board
READINGS = ("car.x", "car.y", "car.yaw", "car.limited")  # logged beside the metrics

# Every number has both bounds, which also keeps out TOML's `inf` and `nan`.
Coordinate = Annotated[float, Meta(ge=-1000, le=1000)]
Length = Annotated[float, Meta(gt=0, le=10)]
Speed = Annotated[float, Meta(gt=0, le=3.5)]
Text = Annotated[str, Meta(min_length=1)]
Choice = Text | dict[str, Any]  # a plug-in's name, or a table with that as `kind` and parameters


def split(choice: Choice) -> tuple[str, dict[str, Any]]:
    """Its kind and its parameters."""
    parameters = {"kind": choice} if isinstance(choice, str) else dict(choice)
    return parameters.pop("kind"), parameters


def short_name(choice: Choice) -> str:
    return split(choice)[0].rpartition(":")[2]


def _check_kind(choice: Choice | None, key: str) -> None:
    if isinstance(choice, dict) and not isinstance(choice.get("kind"), str):
        raise InputError(f'{key} needs a kind, as in {{ kind = "file.py:Class" }}')


class Odometry(Struct, frozen=True, forbid_unknown_fields=True):
    """The parameters of `tracker = "odometry"`."""

    margin: Annotated[float, Meta(ge=0.1, le=10)] = 0.5
    drift: Annotated[float, Meta(ge=0.001, le=1)] = 0.03


class Arena(Struct, frozen=True, forbid_unknown_fields=True):
    """The rectangle of floor that no part of a car may leave."""

    x: tuple[Coordinate, Coordinate]
    y: tuple[Coordinate, Coordinate]


class Cars(Struct, frozen=True, forbid_unknown_fields=True):
    """What holds for the whole fleet. docs/cars.md describes each key."""

    speed: Speed = 0.2
    max_speed: Speed = 0.5
    acceleration: Annotated[float, Meta(ge=0.05, le=20)] = 1.0
    turn_rate: Annotated[float, Meta(ge=0.1, le=5)] = 2.0
    arena: Arena | None = None
    diameter: Length = 0.32
    separation: Length = 0.5
    timeout: Annotated[float, Meta(ge=0.15, le=5)] = 0.3
    directions: Annotated[int, Meta(ge=0, le=3600)] = 0
    speed_step: Annotated[float, Meta(ge=0, le=3.5)] = 0.0
    tracker: Choice | None = None
    tracker_port: Annotated[int, Meta(ge=1, le=65535)] = 1510
    up: Literal["y", "z"] = "y"
    raised: bool = False
    lag: Annotated[float, Meta(gt=0, le=2)] = 0.1
    slip: Annotated[float, Meta(ge=0, le=0.3)] = 0.05
    scatter: bool = False

    def __post_init__(self) -> None:
        _check_kind(self.tracker, "tracker")
        if self.speed > self.max_speed:
            raise InputError(
                f"speed {self.speed} m/s is over max_speed {self.max_speed}; "
                "lower it, or raise max_speed if you mean it"
            )
        if self.speed_step > self.speed:
            raise InputError(f"speed_step {self.speed_step} is over speed, so no car would move")
        if self.separation <= self.diameter:
            raise InputError(
                f"separation {self.separation} m is measured between centres, "
                f"so it must exceed the cars' diameter, {self.diameter} m"
            )
        if self.tracker is not None and self.arena is None:
            raise InputError("real cars need an arena, such as { x = [-2, 2], y = [-1.5, 1.5] }")
        for axis, (low, high) in (("x", self.floor.x), ("y", self.floor.y)):
            if high - low <= 2 * self.diameter:
                raise InputError(
                    f"arena.{axis} = [{low}, {high}] leaves no room for a car; "
                    "write [lowest, highest], in metres"
                )

    @property
    def emulated(self) -> bool:
        return self.tracker is None

    @property
    def odometry(self) -> Odometry | None:
        if isinstance(self.tracker, dict) and self.tracker["kind"] == "odometry":
            return Odometry(**split(self.tracker)[1])
        return None

    @property
    def margin(self) -> float:
        """How far a car may be from its pose, beyond the usual error of a tracker."""
        return odometry.margin if (odometry := self.odometry) else 0.0

    @property
    def blind_seconds(self) -> float:
        """For how long a car may go on as it was, before it brakes."""
        return self.timeout + self.lag

    @property
    def floor(self) -> Arena:
        """The arena. Only cars that are not real may leave it unstated."""
        return self.arena or Arena((-10.0, 10.0), (-10.0, 10.0))

    @property
    def stale_after(self) -> float:
        """The age at which an input stops the wheels. The rest of `timeout` is for acting on it."""
        return 0.75 * self.timeout

    @property
    def stands_after(self) -> float:
        """The seconds from a cause to stop until a car must be at rest."""
        return self.timeout + 5 * self.lag + self.speed / self.acceleration


class Car(Struct, frozen=True, forbid_unknown_fields=True):
    """One agent's car."""

    board: Choice = "yahboom"
    port: Text | None = None
    body: Annotated[int, Meta(ge=0, le=2**31 - 1)] | Text | None = None
    yaw_offset: Annotated[float, Meta(ge=-6.3, le=6.3)] = 0.0
    min_volts: Annotated[float, Meta(ge=0, le=100)] | None = None
    warmup: Annotated[float, Meta(ge=0, le=120)] | None = None
    start: tuple[Coordinate, Coordinate, Annotated[float, Meta(ge=-6.3, le=6.3)]] | None = None
    motor_type: Annotated[int, Meta(ge=0, le=3)] | None = None
    kinematics: Literal["mecanum", "differential"] = "mecanum"
    host_packages: bool | Text = False

    def __post_init__(self) -> None:
        _check_kind(self.board, "board")

    @property
    def differential(self) -> bool:
        return self.kinematics == "differential"

    @property
    def make(self) -> str:
        return short_name(self.board)

    @property
    def place(self) -> str:
        """Where its board is, for messages."""
        given = ", ".join(
            f"{key} = {value!r}" for key, value in sorted(split(self.board)[1].items())
        )
        return f"on {self.port}" if self.port else f"with {given or 'no parameters'}"

    @property
    def robot(self) -> str:
        """What tells a real car from the others of its machine, whichever file names it."""
        return os.path.realpath(self.port) if self.port else f"{self.make} {self.place}"


def state_folder() -> Path:
    """Where this user's runs note the cars that they have."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "marcnet")


def settings_of(topology: "Topology") -> tuple[Cars, dict[str, Car]]:
    """The `[cars]` table, and each agent's car by name."""
    assert topology.devices
    return convert(topology.devices.shared, Cars), convert(topology.devices.own, dict[str, Car])
