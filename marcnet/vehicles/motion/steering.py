"""From the heading, speed and turn that an agent wants to a command that is safe for its wheels.

A differential car cannot slide. It drives the part of the velocity that lies along its nose,
forward or back, and turns its nose toward the rest. The limits then act on that motion anew.
"""

import math
from collections.abc import Sequence

import numpy as np

from marcnet.vehicles.motion.limits import TINY, Array, Clearance, length, rotate
from marcnet.vehicles.settings import Cars

ALIGNED = 0.2  # radians off course within which a differential car has its full speed
ON_COURSE = 0.05  # and within which it does not count as limited


class Steering:
    """Remembers the last command, since the next may differ from it only by the acceleration."""

    def __init__(self, cars: Cars, differential: Sequence[bool], batch: tuple[int, ...] = ()):
        self._cars, self._turning = cars, any(differential)
        self._differential = np.reshape(differential, (-1, *[1] * len(batch)))
        self._turn_acceleration = cars.acceleration / (cars.diameter / 2)  # the same at its rim
        # More would overshoot, for the wheels' lag or for want of acceleration.
        self._gain = min(1 / (4 * cars.lag), math.sqrt(self._turn_acceleration))
        # `_follow_nose` looks ahead along an arc, which it can do for a quarter of a turn.
        self._top_turn = min(cars.turn_rate, math.pi / 2 / cars.blind_seconds)
        self.velocity: Array = np.zeros((len(differential), 2, *batch))  # in the arena's frame
        self.turn: Array = np.zeros((len(differential), *batch))
        self.limited = np.ones(self.turn.shape, bool)  # whether it is not what was wanted

    def stop(self) -> None:
        self.velocity, self.turn = np.zeros_like(self.velocity), np.zeros_like(self.turn)

    def steer(
        self,
        headings: Array,
        poses: Array,
        others: Array,
        dt: float,
        speeds: Array | None = None,
        turns: Array | None = None,
    ) -> Array:
        """Commands (cars, 3, …) for the next `dt`, each in its car's own frame.

        `poses` is (cars, 3, …), `others` is as for `Clearance`, and the rest are (cars, …). By
        default cars go at the fleet's speed. A heading that is not finite stops its car at once.
        """
        cars, yaw, driven = self._cars, poses[:, 2], np.isfinite(headings)
        wanted = self._wanted(np.where(driven, headings, 0.0), speeds)
        clearance = Clearance(cars, poses[:, :2], others)
        target = clearance.slide(wanted)
        target, previous = target * clearance.share(target), self.velocity
        self._turning = self._turning or (turns is not None and bool(turns.any()))
        if self._turning:
            self.turn = np.where(driven, self._turn(target, yaw, turns, dt), 0.0)
            target, previous = self._follow_nose(target, yaw, clearance)

        velocity = previous + _cap(_round_speed(cars, target) - previous, cars.acceleration * dt)
        self.velocity = np.where(driven[:, None], _cap(velocity, cars.max_speed), 0.0)
        slack = 1e-6 + ON_COURSE * cars.speed * self._differential
        self.limited = length(self.velocity - wanted) > slack
        if self._turning:  # by the time that the wheels follow, a mecanum car has turned further
            yaw = np.where(self._differential, yaw, yaw + cars.lag * self.turn)
        body = np.concatenate([rotate(self.velocity, -yaw), self.turn[:, None]], axis=1)
        if self._turning:
            body[:, 1] = np.where(self._differential, 0.0, body[:, 1])
        return body

    def _wanted(self, headings: Array, speeds: Array | None) -> Array:
        cars = self._cars
        if cars.directions:
            sector = math.tau / cars.directions
            headings = sector * np.round(headings % math.tau / sector)
        speed = cars.speed if speeds is None else np.minimum(speeds, cars.speed)[:, None]
        return _round_speed(cars, speed * np.stack([np.cos(headings), np.sin(headings)], axis=1))

    def _turn(self, target: Array, yaw: Array, turns: Array | None, dt: float) -> Array:
        aside = rotate(target, -yaw)[:, 1] / self._cars.speed
        wanted = self._differential * self._gain * aside + (0.0 if turns is None else turns)
        change = np.clip(wanted, -self._top_turn, self._top_turn) - self.turn
        most = self._turn_acceleration * dt
        turn: Array = self.turn + np.clip(change, -most, most)
        return turn

    def _follow_nose(self, target: Array, yaw: Array, clearance: Clearance) -> tuple[Array, Array]:
        """The target that each car can have, and its last velocity as its turn has left that."""
        nose, differential = (
            np.stack([np.cos(yaw), np.sin(yaw)], axis=1),
            self._differential[:, None],
        )

        def along_nose(velocity: Array) -> Array:
            along: Array = nose * (nose * velocity).sum(axis=1, keepdims=True)
            return along

        forward = _cap(along_nose(target) / math.cos(ALIGNED), length(target))
        target = np.where(differential, forward, target)
        # Any car that turns would go round an arc while it is blind. This is that arc's chord.
        chord = rotate(target, self.turn * self._cars.blind_seconds / 2)
        target = target * np.minimum(clearance.share(target), clearance.share(chord))
        return target, np.where(differential, along_nose(self.velocity), self.velocity)


def _round_speed(cars: Cars, velocity: Array) -> Array:
    """Downwards, so that rounding never undoes a limit."""
    if not cars.speed_step:
        return velocity
    steps = np.floor(length(velocity) / cars.speed_step + 1e-6)
    return _cap(velocity, steps * cars.speed_step)


def _cap(vectors: Array, most: Array | float) -> Array:
    return vectors * np.minimum(1.0, most / np.maximum(length(vectors), TINY))[:, None]
