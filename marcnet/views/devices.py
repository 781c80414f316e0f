"""What a run's devices add to its figures and its page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from marcnet.topology.resolved import Topology
from marcnet.views.history import History


class DeviceViews(Protocol):
    def figures(self, history: History) -> dict[str, Callable[[], Any]]:
        """By name, each as the call that draws it."""

    def page_parts(self, live: bool) -> dict[str, str]:
        """The page's `controls`, `alerts` and `panel`, as HTML, and a `script` and a `style`."""

    def page_data(self, history: History, may_move: bool) -> dict[str, Any]:
        """What that script finds in `shown.run.devices`."""

    def stopper(self) -> Callable[[Path], str]:
        """The emergency stop of a run folder, ready to call. It returns what to tell the user."""


def device_views(topology: Topology) -> DeviceViews | None:
    devices = topology.open_devices()
    return devices.views() if devices else None
