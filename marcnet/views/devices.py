"""What a run's devices add to its figures and its page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from marcnet.topology.resolved import Topology
from marcnet.views.history import History


class Notice(Struct):
    """A line at the head of the page."""

    level: Literal["good", "warning", "danger"]
    text: str
    command: str = ""  # to paste into a shell, in any folder
    lasting: bool = False  # it stays true when the page has no more news


class DeviceControl(Protocol):
    """The devices of one run, as they are now. Neither call reads a log or waits for a device."""

    def stop(self) -> None:
        """Begin the emergency stop. The notices tell what comes of it."""

    def notices(self, ended: bool) -> list[Notice]: ...


class DeviceViews(Protocol):
    def figures(self, history: History) -> dict[str, Callable[[], Any]]:
        """By name, each as the call that draws it."""

    def page_parts(self, live: bool) -> dict[str, str]:
        """The page's `controls` and `panel`, as HTML, and a `script` and a `style`."""

    def page_data(self, history: History, may_move: bool) -> dict[str, Any]:
        """What that script finds in `shown.run.devices`."""

    def control(self, folder: Path) -> DeviceControl: ...


def device_views(topology: Topology) -> DeviceViews | None:
    devices = topology.open_devices()
    return devices.views() if devices else None
