"""What a fleet's cars must meet, each given by its agent's name."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from marcnet.errors import InputError
from marcnet.vehicles.boards import board_class, check_board_of
from marcnet.vehicles.motion.limits import wall_distances
from marcnet.vehicles.settings import Car, Cars


def check_fleet(cars: Cars, fleet: Mapping[str, Car]) -> None:
    """Refuse cars that are partly real, that share a rigid body, or whose boards do not fit."""
    owners: dict[int | str, str] = {}
    for name, car in fleet.items():
        key = f"agents.{name}.car"
        check_board_of(name, cars, car)
        if not cars.emulated:
            _check_real(cars, car, key)
        elif car.port is not None:
            raise InputError(
                f"{key} has a port, but cars.tracker is not set: name the tracker, "
                "or remove every port to emulate the cars"
            )
        if car.body is not None and owners.setdefault(car.body, name) != name:
            raise InputError(
                f"{key} and agents.{owners[car.body]}.car both have body = {car.body!r}; "
                "each car needs a rigid body of its own"
            )
    if cars.odometry:
        _check_starts(cars, {name: car.start[:2] for name, car in fleet.items() if car.start})


def _check_real(cars: Cars, car: Car, key: str) -> None:
    is_motive = isinstance(cars.tracker, str)
    needs: dict[str, object] = {} if board_class(car.board).has_own_io() else {"a port": car.port}
    if cars.odometry:
        needs["a start, [x, y, yaw], from which its odometry counts"] = car.start
    else:
        needs[f"a body (its {'streaming ID in Motive' if is_motive else 'name there'})"] = car.body
    if None in needs.values():
        raise InputError(
            f"{key} needs {' and '.join(needs)}, since cars.tracker is set; "
            "remove the tracker to emulate the cars"
        )
    if is_motive and isinstance(car.body, str):
        raise InputError(f"{key}.body: Motive knows a body by its streaming ID, a number")


def _check_starts(cars: Cars, starts: Mapping[str, tuple[float, float]]) -> None:
    """The limits keep a car from entering the margin, but cannot bring it out."""
    least = cars.diameter / 2 + cars.margin
    for name, start in starts.items():
        if wall_distances(cars, np.array([start])).min() < least:
            raise InputError(
                f"agents.{name}.car.start: odometry needs it {least:g} m inside cars.arena"
            )
    for (one, here), (other, there) in combinations(starts.items(), 2):
        if math.dist(here, there) < 2 * least:
            raise InputError(
                f"agents.{one}.car.start: odometry needs it {2 * least:g} m from car {other}'s"
            )
