"""Watches armed cars through the tracker: it scores them, and raises the alarms."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from marcnet.records.devices import Alarm, DeviceReport, DeviceState
from marcnet.vehicles.motion.score import Score
from marcnet.vehicles.protocol import DISARMED, STOPPED, Status
from marcnet.vehicles.settings import Cars
from marcnet.vehicles.station.bridge import Bridge
from marcnet.vehicles.tracking.pose import Pose
from marcnet.vehicles.tracking.stillness import Stillness, shift

HELD_SHIFT = 0.02  # metres that a held car may be seen to move, once it has had time to stand
RAISED_SHIFT = 0.1  # and a car on a block


@dataclass
class _Watch:
    start: Pose
    stillness: Stillness
    held_since: float | None = None
    held_at: Pose | None = None  # where it should have come to stand
    alarmed: bool = False  # in this hold


class Monitor:
    """The bridge's thread calls `observe`. Any thread may read the rest."""

    def __init__(
        self, cars: Cars, honest: Mapping[str, bool], tolerance: float, bridge: Bridge
    ) -> None:
        """`honest` has every car that takes part."""
        self._cars = cars
        self._watches = {name: _Watch(bridge.poses[name], Stillness(cars)) for name in honest}
        self._score = Score(cars, list(honest.values()), tolerance, self._positions(bridge))
        self._began = self._observed = time.monotonic()
        self._states: dict[str, DeviceState] = {}
        self._halted = False
        self._alarms: list[Alarm] = []
        self.failure: str | None = None  # why the whole run must end

    def observe(self, bridge: Bridge, now: float) -> None:
        states, statuses = {}, []
        for name, watch in self._watches.items():
            status = bridge.statuses.get(name) or Status(0.0, "its guard does not answer")
            hold = DISARMED if bridge.disarmed else STOPPED if bridge.halted else status.hold
            pose, tracked_at = bridge.poses[name], bridge.tracked_at[name]
            watch.stillness.see(pose, tracked_at)
            self._check_held(name, pose, tracked_at, hold, now)
            self._check_raised(name, pose, now)
            standing = watch.stillness.standing(now)
            confirmed = status.stopped and bool(standing)
            states[name] = DeviceState(hold, status.stopped, standing, confirmed, status.lapsed)
            statuses.append(status)
        self._states, self._halted = states, bridge.halted
        headings = np.array([status.heading for status in statuses], dtype=float)
        limited = np.array([s.limited for s in statuses]) | bridge.disarmed
        dt, self._observed = max(0.0, now - self._observed), now
        self._score.update(self._positions(bridge), headings, limited, dt)
        if self.failure:
            bridge.disarm()

    def report(self) -> DeviceReport:
        states, figures = self._states, self._score.metrics()
        stop = self._halted or any(state.stopped for state in states.values())
        metrics = {name: float(x) if math.isfinite(x) else None for name, x in figures.items()}
        return DeviceReport(time.time(), stop, states, list(self._alarms), metrics)

    def _positions(self, bridge: Bridge) -> np.ndarray:
        return np.array([(bridge.poses[name].x, bridge.poses[name].y) for name in self._watches])

    def _check_held(
        self, name: str, pose: Pose, tracked_at: float, hold: str | None, now: float
    ) -> None:
        watch = self._watches[name]
        if not hold:
            watch.held_since, watch.held_at, watch.alarmed = None, None, False
        elif watch.held_since is None:
            watch.held_since = now
        elif tracked_at > watch.held_since + self._cars.stands_after and not watch.alarmed:
            watch.held_at = watch.held_at or pose
            if shift(self._cars, watch.held_at, pose) > HELD_SHIFT:
                watch.alarmed = True
                self._raise(name, f"moves though it should stand ({hold}); switch it off", now)

    def _check_raised(self, name: str, pose: Pose, now: float) -> None:
        """Nothing checks that such a car goes where it is sent, so it must go nowhere."""
        moved = shift(self._cars, self._watches[name].start, pose)
        if self._cars.raised and moved > RAISED_SHIFT and not self.failure:
            text = f"travelled {moved:.2f} m, though cars.raised = true; on the floor, remove that"
            self._raise(name, text, now)
            self.failure = self._alarms[-1].text

    def _raise(self, name: str, text: str, now: float) -> None:
        self._alarms.append(Alarm(name, now - self._began, f"car {name} {text}"))
