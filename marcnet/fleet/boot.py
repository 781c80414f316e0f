"""What the systemd unit runs: `python -m marcnet.fleet.boot FLEET_FOLDER [--halt]`."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from marcnet.errors import InputError, RunError
from marcnet.fleet.onhost.runs import claim, text_of
from marcnet.fleet.remote_host import relocated, residing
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
    with residing(release, folder, replies) as resident:
        for order in (startup.prepare, startup.launch, Go()):
            resident.obey(order)
        resident.stay()
    if resident.host.told_to_stop or (
        resident.host.supervisor and "finished" in resident.host.supervisor.stages
    ):
        return 0
    print(*text_of(folder / "replies").splitlines()[-5:], sep="\n", file=sys.stderr, flush=True)
    if not any(folder.glob("logs/*")):  # each failed try would leave a folder behind
        shutil.rmtree(folder)
        return 1
    # Agents that die at once would do so for ever, and fill the card with their runs.
    return int(time.monotonic() - began > _SOUND_AFTER)


def halt(startup: Startup, release: Path) -> None:
    """Write zero to each board here, unless another program has it."""
    from marcnet.vehicles.boards import load_board
    from marcnet.vehicles.boards.port import Port, open_serial

    topology = relocated(startup.prepare.topology, release)
    for agent in startup.prepare.agents:
        if (car := topology.site(agent).car) and car.port:
            with suppress(InputError, RunError):
                board = load_board(car.board)
                with open_serial(car.port, board.baud) as device:
                    Port(device.fileno(), car.port, board).brake()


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
