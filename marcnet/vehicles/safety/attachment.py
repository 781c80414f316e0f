"""Joins an agent process to its car."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from marcnet.core.agent import Agent
from marcnet.errors import RunError
from marcnet.records.recorder import CAR_CURVES

if TYPE_CHECKING:
    from marcnet.vehicles.safety.driver import Driver


class CarError(Exception):
    """Ends this agent alone, where a RunError would end the run."""


class DrivenCar:
    def __init__(self, driver: "Driver") -> None:
        self.driver = driver

    def follow(self, agent: Agent) -> None:
        """An agent that says nothing, being crashed or away, does not drive either."""
        driving = agent.message is not None and not agent.finished
        try:
            self.driver.drive(float(agent.state[0]) if driving else math.nan)
        except RunError as error:
            raise CarError(error) from None

    def curves(self) -> dict[str, float]:
        pose, limited = self.driver.pose, self.driver.status.limited
        where = (pose.x, pose.y, pose.yaw) if pose else (math.nan,) * 3
        return dict(zip(CAR_CURVES, (*where, limited), strict=True))


@contextmanager
def driving(plan: dict[str, Any]) -> Iterator[DrivenCar]:
    from marcnet.vehicles.protocol import Plan
    from marcnet.vehicles.safety.driver import Driver

    try:
        driver = Driver(msgspec.convert(plan, Plan))
    except RunError as error:
        raise CarError(error) from None
    with driver:
        yield DrivenCar(driver)
