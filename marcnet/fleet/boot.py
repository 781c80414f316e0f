"""What the systemd unit runs: `python -m marcnet.fleet.boot FLEET_FOLDER [--halt]`."""

import os
import shutil
import sys
import time
from pathlib import Path

from marcnet.fleet.onhost.runs import claim, text_of
from marcnet.fleet.remote_host import RemoteHost, relocated
from marcnet.fleet.runs import new_name
from marcnet.fleet.startup import Startup, read_startup
from marcnet.runtime.control import Go

_SOUND_AFTER = 60.0  # seconds


def run(startup: Startup, fleet: Path, release: Path) -> int:
    """Returns 1 if systemd should try again."""
    began = time.monotonic()
    folder = fleet / "runs" / new_name("boot")
    os.write(claim(folder), b"%d" % os.getpid())
    replies = os.open(folder / "replies", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with RemoteHost(release, folder, replies, watched=False) as host:
        for order in (startup.prepare, startup.launch, Go()):
            host.obey(order)
        host.stay()
    if host.told_to_stop or (host.supervisor and "finished" in host.supervisor.stages):
        return 0
    print(*text_of(folder / "replies").splitlines()[-5:], sep="\n", file=sys.stderr, flush=True)
    if not any(folder.glob("logs/*")):  # each failed try would leave a folder behind
        shutil.rmtree(folder)
        return 1
    # Agents that die at once would do so for ever, and fill the card with their runs.
    return int(time.monotonic() - began > _SOUND_AFTER)


def halt(startup: Startup, release: Path) -> None:
    """Make the devices here stand still."""
    topology = relocated(startup.prepare.topology, release)
    if devices := topology.open_devices():
        devices.halt([topology.names[agent] for agent in startup.prepare.agents])


def main() -> None:
    fleet = Path(sys.argv[1]).resolve()
    startup = read_startup((fleet / "startup.json").read_bytes())
    release = (fleet / "current").resolve()
    if "--halt" in sys.argv[2:]:
        halt(startup, release)
    else:
        os._exit(run(startup, fleet, release))


if __name__ == "__main__":
    main()
