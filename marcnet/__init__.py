"""Write a multi-agent law once; run it in simulation, as processes and on robot cars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marcnet.errors import POSIX_ONLY, is_posix, require_posix

__version__ = "0.1.0"

if TYPE_CHECKING:
    from marcnet.api import check, example, replay, sim, start, sweep, up
    from marcnet.benchmark import bench
    from marcnet.core.behavior import Behavior, Fault
    from marcnet.core.inbox import Inbox
    from marcnet.core.message import Message
    from marcnet.errors import InputError, RunError
    from marcnet.exports import export
    from marcnet.exports.frames import dataframe
    from marcnet.fleet.deploy import deploy
    from marcnet.fleet.down import down
    from marcnet.fleet.logs import logs
    from marcnet.fleet.status import status
    from marcnet.records.loading import load
    from marcnet.records.run import Run
    from marcnet.records.sweeps import Sweep
    from marcnet.records.traces import Trace
    from marcnet.training import train
    from marcnet.vehicles.arm import arm
    from marcnet.vehicles.stop import stop
    from marcnet.views.figures import plot
    from marcnet.views.web import view

# Each name is imported when first used, so that `--help` and an agent load only what they need.
_HOMES = {
    "marcnet.api": ("check", "example", "replay", "sim", "start", "sweep", "up"),
    "marcnet.benchmark": ("bench",),
    "marcnet.core.behavior": ("Behavior", "Fault"),
    "marcnet.core.inbox": ("Inbox",),
    "marcnet.core.message": ("Message",),
    "marcnet.errors": ("InputError", "RunError"),
    "marcnet.exports": ("export",),
    "marcnet.exports.frames": ("dataframe",),
    "marcnet.fleet.deploy": ("deploy",),
    "marcnet.fleet.down": ("down",),
    "marcnet.fleet.logs": ("logs",),
    "marcnet.fleet.status": ("status",),
    "marcnet.records.loading": ("load",),
    "marcnet.records.run": ("Run",),
    "marcnet.records.sweeps": ("Sweep",),
    "marcnet.records.traces": ("Trace",),
    "marcnet.training": ("train",),
    "marcnet.vehicles.arm": ("arm",),
    "marcnet.vehicles.stop": ("stop",),
    "marcnet.views.figures": ("plot",),
    "marcnet.views.web": ("view",),
}

__all__ = [
    "Behavior",
    "Fault",
    "Inbox",
    "InputError",
    "Message",
    "Run",
    "RunError",
    "Sweep",
    "Trace",
    "arm",
    "bench",
    "check",
    "dataframe",
    "deploy",
    "down",
    "example",
    "export",
    "load",
    "logs",
    "plot",
    "replay",
    "sim",
    "start",
    "status",
    "stop",
    "sweep",
    "train",
    "up",
    "view",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            if name in POSIX_ONLY and not is_posix():
                return lambda *_, **__: require_posix(f"marcnet.{name}")
            return getattr(import_module(module), name)
    if name == "testing":
        return import_module("marcnet.testing")
    raise AttributeError(f"module 'marcnet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
