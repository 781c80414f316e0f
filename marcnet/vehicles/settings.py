"""A topology file's `[cars]` table and each agent's `car`. Units are metres, seconds, radians."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal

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


class Arena(Struct, frozen=True, forbid_unknown_fields=True):
    """The rectangle of floor that no part of a car may leave."""

    x: tuple[Coordinate, Coordinate]
    y: tuple[Coordinate, Coordinate]


class Cars(Struct, frozen=True, forbid_unknown_fields=True):
    """What holds for the whole fleet. docs/cars.md describes each key."""

    speed: Speed = 0.2
    max_speed: Speed = 0.5
    acceleration: Annotated[float, Meta(ge=0.05, le=20)] = 1.0
    arena: Arena | None = None
    diameter: Length = 0.32
    separation: Length = 0.5
    timeout: Annotated[float, Meta(ge=0.15, le=5)] = 0.3
    directions: Annotated[int, Meta(ge=0, le=3600)] = 0
    speed_step: Annotated[float, Meta(ge=0, le=3.5)] = 0.0
    tracker: Annotated[str, Meta(min_length=1)] | None = None
    tracker_port: Annotated[int, Meta(ge=1, le=65535)] = 1510
    up: Literal["y", "z"] = "y"
    raised: bool = False
    lag: Annotated[float, Meta(gt=0, le=2)] = 0.1
    slip: Annotated[float, Meta(ge=0, le=0.3)] = 0.05

    def __post_init__(self) -> None:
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
    def floor(self) -> Arena:
        """The arena. Only cars that are not real may leave it unstated."""
        return self.arena or Arena((-10.0, 10.0), (-10.0, 10.0))

    @property
    def stale_after(self) -> float:
        """The age at which an input stops the wheels. The rest of `timeout` is for acting on it."""
        return 0.75 * self.timeout


class Car(Struct, frozen=True, forbid_unknown_fields=True):
    """One agent's car."""

    board: str = "yahboom"
    port: Annotated[str, Meta(min_length=1)] | None = None
    body: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    yaw_offset: Annotated[float, Meta(ge=-6.3, le=6.3)] = 0.0
    min_volts: Annotated[float, Meta(ge=0, le=100)] | None = None
    warmup: Annotated[float, Meta(ge=0, le=120)] | None = None
    start: tuple[Coordinate, Coordinate, Annotated[float, Meta(ge=-6.3, le=6.3)]] | None = None


def settings_of(topology: "Topology") -> tuple[Cars, dict[str, Car]]:
    """The `[cars]` table, and each agent's car by name."""
    assert topology.devices
    return convert(topology.devices.shared, Cars), convert(topology.devices.own, dict[str, Car])


def check_fleet(cars: Cars, fleet: Mapping[str, Car]) -> None:
    """Refuse cars, given by agent name, that are partly real or that share a rigid body."""
    owners: dict[int, str] = {}
    for name, car in fleet.items():
        key = f"agents.{name}.car"
        if cars.emulated and car.port is not None:
            raise InputError(
                f"{key} has a port, but cars.tracker is not set: give the address of the "
                "Motive computer, or remove every port to emulate the cars"
            )
        if not cars.emulated and (car.port is None or car.body is None):
            raise InputError(
                f"{key} needs a port and a body (its streaming ID in Motive), since "
                "cars.tracker is set; remove the tracker to emulate the cars"
            )
        if car.body is not None and owners.setdefault(car.body, name) != name:
            raise InputError(
                f"{key} and agents.{owners[car.body]}.car both have body = {car.body}; "
                "each car needs a rigid body of its own"
            )
