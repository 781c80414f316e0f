"""Vicon and Qualisys, through `motioncapture`, the library of Crazyswarm's makers.

Both give metres with z up, name each body, and leave out those that are hidden.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, ClassVar

from msgspec import Meta

from marcnet.errors import require
from marcnet.vehicles.tracking.pose import Pose
from marcnet.vehicles.tracking.tracker import Tracker


class MotionCapture(Tracker):
    system: ClassVar[str]
    host: Annotated[str, Meta(min_length=1)]

    def options(self) -> dict[str, str]:
        return {"hostname": self.host}

    def open(self) -> None:
        require(f"the {self.system} tracker", "mocap", "motioncapture")
        self._client = import_module("motioncapture").connect(self.system, self.options())

    def read(self) -> Mapping[int | str, Pose | None]:
        self._client.waitForNextFrame()
        poses: dict[int | str, Pose | None] = {}
        for name, body in self._client.rigidBodies.items():
            turn = body.rotation
            poses[name] = Pose.of_body(body.position.tolist(), (turn.x, turn.y, turn.z, turn.w))
        return poses


class Vicon(MotionCapture):
    system = "vicon"


class Qualisys(MotionCapture):
    system = "qualisys"
    port: Annotated[int, Meta(ge=1, le=65532)] = 22222  # QTM's base port

    def options(self) -> dict[str, str]:
        return super().options() | {"port": str(self.port)}
