"""Tries a new install on its host: `python -m marcnet.fleet.trial`, with a `Trial` as input."""

import sys
from importlib import import_module
from pathlib import Path

import msgspec

from marcnet.core.plugins import build
from marcnet.topology.resolved import Topology, from_plain


class Trial(msgspec.Struct):
    modules: list[str]
    topology: Topology | None
    agents: list[str]  # those on this host


def main() -> None:
    from marcnet.fleet.remote_host import relocated  # a laptop needs none of that

    trial = msgspec.json.decode(sys.stdin.buffer.read(), type=Trial, dec_hook=from_plain)
    for module in trial.modules:
        import_module(module)
    if trial.topology is None:
        return
    topology, what = relocated(trial.topology, Path(sys.prefix).parent), "a device"
    try:
        if devices := topology.open_devices():
            devices.check()
        for number in {topology.role_of[topology.graph.index[name]] for name in trial.agents}:
            for plugin in (role := topology.roles[number]).plugins:
                what = plugin.kind
                build(plugin, topology.context(role)).preload()
    except ImportError as error:
        sys.exit(f"{what} cannot be imported: {error}; name that package in run.requirements")
    except Exception as error:
        sys.exit(f"{what} cannot be loaded: {error!r}")


if __name__ == "__main__":
    main()
