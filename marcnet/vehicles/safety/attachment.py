"""Has a real car do as its agent wants."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from marcnet.core.agent import Agent
from marcnet.core.arrays import Array
from marcnet.errors import RunError
from marcnet.topology.devices import DeviceError, DeviceEvent
from marcnet.vehicles.motion.command import command_of
from marcnet.vehicles.protocol import NO_OPERATOR, Plan
from marcnet.vehicles.report import car_report
from marcnet.vehicles.safety.driver import Driver
from marcnet.vehicles.settings import READINGS

POSE_SECONDS = 20.0  # for which a law waits for its first pose, once there is an operator


class AttachedCar:
    def __init__(self, plan: Plan, driver: Driver) -> None:
        self._plan, self._driver = plan, driver
        self._alone_at = time.monotonic()  # when the guard last had no operator

    def follow(self, agent: Agent) -> None:
        try:
            self._driver.drive(*map(float, command_of(agent, self._plan.cars)))
        except RunError as error:
            raise DeviceError(error) from None

    def report(self) -> dict[str, Array] | None:
        """A car whose pose goes stale is held, so the last one remains true."""
        driver, status, now = self._driver, self._driver.status, time.monotonic()
        if pose := driver.last_pose:
            where = np.array([pose.x, pose.y, pose.yaw])
            return car_report(self._plan.cars, where, msgspec.structs.asdict(status.telemetry))
        try:
            driver.check()
        except RunError as error:
            raise DeviceError(error) from None
        if status.unready == NO_OPERATOR:
            self._alone_at = now
        elif now - self._alone_at > POSE_SECONDS:
            raise DeviceError(f"car {self._plan.name} has no pose for its law: {status.unready}")
        return None

    def wait_for(self, hook: str | None) -> None:
        self._driver.wait_for(hook)

    def readings(self) -> dict[str, float]:
        pose, limited = self._driver.pose, self._driver.status.limited
        where = (pose.x, pose.y, pose.yaw) if pose else (math.nan,) * 3
        return dict(zip(READINGS, (*where, limited), strict=True))

    def events(self) -> list[DeviceEvent]:
        return self._driver.holds.take()

    def hold(self) -> None:
        self._driver.hold()


@contextmanager
def attached(plan: Any) -> Iterator[AttachedCar]:
    try:
        driver = Driver(plan := msgspec.convert(plan, Plan))
    except RunError as error:
        raise DeviceError(error) from None
    with driver:
        yield AttachedCar(plan, driver)
