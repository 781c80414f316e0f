"""What a run records of its real devices: `devices.json`, and the holds in its agents' logs."""

from pathlib import Path

from msgspec import Struct

from marcnet.records.folder import read_json, write_json
from marcnet.records.log import Event, Log


class DeviceState(Struct):
    hold: str | None  # why it is held still, or None while it is driven
    stopped: bool  # it has taken the user's stop
    standing: bool | None  # as seen from outside, or None if it is not seen
    confirmed: bool  # both of those
    needs_arming: bool


class Alarm(Struct):
    agent: str
    time: float  # seconds since the devices were armed
    text: str


class DeviceReport(Struct):
    """The devices as their operator last saw them. It is replaced whole, several times a second."""

    written_at: float = 0.0  # Unix time, by which a reader can tell that the operator is gone
    stop: bool = False  # the user's stop is in force, for some device at least
    agents: dict[str, DeviceState] = {}
    alarms: list[Alarm] = []
    metrics: dict[str, float | None] = {}


def write_report(folder: Path, report: DeviceReport) -> None:
    write_json(folder / "devices.json", report)


def read_report(folder: Path) -> DeviceReport:
    """An empty one for a run that armed no real device."""
    path = folder / "devices.json"
    return read_json(path, DeviceReport) if path.exists() else DeviceReport()


def seconds_held(log: Log, ended: float) -> float:
    """For how long an agent's device was held. A hold with no release lasts until `ended`."""
    total, since = 0.0, None
    for event in log.records(Event):
        if event.kind in ("hold", "stop"):
            since = event.time
        elif event.kind == "release" and since is not None:
            total, since = total + event.time - since, None
    return total + (0.0 if since is None else max(0.0, ended - since))
