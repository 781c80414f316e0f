"""Has a real car follow its agent's heading."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from marcnet.core.agent import Agent
from marcnet.errors import RunError
from marcnet.topology.devices import DeviceError
from marcnet.vehicles.protocol import Plan
from marcnet.vehicles.safety.driver import Driver
from marcnet.vehicles.settings import READINGS


class AttachedCar:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def follow(self, agent: Agent) -> None:
        """An agent that says nothing, being crashed or away, does not drive either."""
        driving = agent.message is not None and not agent.finished
        try:
            self._driver.drive(float(agent.state[0]) if driving else math.nan)
        except RunError as error:
            raise DeviceError(error) from None

    def readings(self) -> dict[str, float]:
        pose, limited = self._driver.pose, self._driver.status.limited
        where = (pose.x, pose.y, pose.yaw) if pose else (math.nan,) * 3
        return dict(zip(READINGS, (*where, limited), strict=True))

    def hold(self) -> None:
        self._driver.hold()


@contextmanager
def attached(plan: Any) -> Iterator[AttachedCar]:
    try:
        driver = Driver(msgspec.convert(plan, Plan))
    except RunError as error:
        raise DeviceError(error) from None
    with driver:
        yield AttachedCar(driver)
