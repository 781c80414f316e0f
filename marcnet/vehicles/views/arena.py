"""The floor that a run's cars drive on, in figures and on the page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.vehicles.settings import READINGS, Cars
from marcnet.views.devices import DeviceControl
from marcnet.views.history import History
from marcnet.views.web.packing import packed

_CONTROLS = '<button id="stop" {hidden}>Stop the cars (Esc)</button>'
_PANEL = """<section id="arena-panel" hidden>
      <h2>Arena</h2>
      <div id="arena" class="plot"></div>
      <p class="key">Each car to scale, with a line along its heading and its track so far.</p>
    </section>"""


def poses_of(history: History) -> list[Array]:
    """The cars' x, y and heading, as (moments, agents), or nothing if no pose was logged.

    A car can drive sideways, so its heading is the state where that is an angle, not its yaw.
    """
    if not history.readings.keys() >= {*READINGS[:3]}:
        return []
    x, y, yaw = (history.readings[name] for name in READINGS[:3])
    return [x, y, history.state[:, 0] if history.topology.run.circle else yaw]


def tracked(poses: list[Array]) -> list[int]:
    """The agents that drive a car."""
    return np.flatnonzero(np.isfinite(poses[0]).any(axis=0)).tolist() if poses else []


@dataclass(frozen=True)
class CarViews:
    cars: Cars

    def figures(self, history: History) -> dict[str, Callable[[], Any]]:
        from marcnet.vehicles.views.tracks import tracks

        poses = poses_of(history)
        drawn = tracked(poses)
        return {"tracks": partial(tracks, history, self.cars, poses, drawn)} if drawn else {}

    def page_parts(self, live: bool) -> dict[str, str]:
        def read(name: str) -> str:
            return (files(__package__) / name).read_text("utf-8")

        return {
            "controls": _CONTROLS.format(hidden="" if live else "hidden"),
            "panel": _PANEL,
            "script": read("arena.js") + read("stop.js"),
            "style": read("arena.css"),
        }

    def page_data(self, history: History, may_move: bool) -> dict[str, Any]:
        poses = poses_of(history)
        arena = {"cars": tracked(poses), "diameter": self.cars.diameter, "walls": self.cars.arena}
        return {"arena": arena, "poses": list(map(packed, poses)), "stoppable": may_move}

    def control(self, folder: Path) -> DeviceControl:
        from marcnet.vehicles.views.notices import CarControl

        return CarControl(folder, real=not self.cars.emulated)
