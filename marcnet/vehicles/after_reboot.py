"""Zeroes the boards that a host left driving when it rebooted in mid-run, with no network.

While real cars run on a host, a systemd user unit stands ready there. A run that ends removes it.
Otherwise the next boot runs `python -m marcnet.vehicles.after_reboot FILE`, once.
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from marcnet.errors import RunError
from marcnet.fleet.paths import FOLDER
from marcnet.vehicles.settings import Car
from marcnet.vehicles.spawn import pack_config, read_config
from marcnet.vehicles.station.halt import zero_board

_PORT_SECONDS = 20.0  # a USB port or a network may appear later than the user's units start
_UNIT = """[Unit]
Description=marcnet: stop the motor boards of a run that a reboot cut short
Before=marcnet.service

[Service]
Type=oneshot
ExecStart=/usr/bin/env %h/{python} -I -m {module} %h/{config}
Environment=OPENBLAS_NUM_THREADS=1
"""


def _paths(name: str) -> tuple[Path, Path, Path]:
    """The file of cars, the unit, and the link that enables it."""
    home, unit = Path.home(), f"{name}.service"
    units = home / ".config/systemd/user"
    return home / FOLDER / name, units / unit, units / "default.target.wants" / unit


@contextmanager
def zeroed_after_reboot(cars: list[Car]) -> Iterator[None]:
    ports = "\0".join(sorted(car.port or car.robot for car in cars))
    name = f"marcnet-halt-{hashlib.sha256(os.fsencode(ports)).hexdigest()[:8]}"
    config, unit, link = _paths(name)
    python = os.path.relpath(Path(sys.prefix).resolve() / "bin/python", Path.home().resolve())
    text = _UNIT.format(python=python, module=__name__, config=f"{FOLDER}/{name}")
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(unit)
        config.write_bytes(pack_config(cars))
        unit.write_text(text, "utf-8")
        for path in (config, unit, config.parent, unit.parent, link.parent):  # for a power cut
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
    except OSError as error:
        raise RunError(f"a reboot would leave its cars driving: {error}") from None
    try:
        yield
    finally:
        _remove(name)


def _remove(name: str) -> None:
    for path in _paths(name):
        with suppress(OSError):
            path.unlink()


def main() -> None:
    config = Path(sys.argv[1])
    cars = read_config(list[Car], config.read_bytes())
    deadline = time.monotonic() + _PORT_SECONDS
    while failed := [(car, error) for car in cars if (error := zero_board(car))]:
        if time.monotonic() > deadline:
            sys.exit("\n".join(error for _, error in failed))
        cars = [car for car, _ in failed]
        time.sleep(0.2)
    _remove(config.name)


if __name__ == "__main__":
    main()
