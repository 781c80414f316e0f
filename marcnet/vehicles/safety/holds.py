"""Turns a guard's reports into the events of its agent's log: each hold, stop and release."""

from collections import deque

from marcnet.topology.devices import DeviceEvent
from marcnet.vehicles.protocol import STOPPED


class HoldLog:
    """One thread notes, and another takes."""

    def __init__(self) -> None:
        self._events: deque[DeviceEvent] = deque(
            maxlen=10_000
        )  # an agent that has ended takes none
        self._reason: str | None = None
        self._since = 0.0

    def note(self, reason: str | None, now: float) -> None:
        """Why the wheels are held now, or None if they are driven."""
        if reason == self._reason:
            return
        now = max(now, self._since)
        if self._reason:
            ended = f"after {now - self._since:.2f} s: {self._reason}"
            self._events.append(DeviceEvent("release", now, ended))
        if reason == STOPPED:
            self._events.append(DeviceEvent("stop", now, "marcnet stop"))
        elif reason:
            self._events.append(DeviceEvent("hold", now, reason))
        self._reason, self._since = reason, now

    def take(self) -> list[DeviceEvent]:
        return [self._events.popleft() for _ in range(len(self._events))]
