"""The cars that this user runs, noted on disk so that `marcnet stop` finds their guards at once.

An operator notes all of its cars on the lab computer, and each host notes its own.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from marcnet.errors import RunError
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.settings import Car, Cars, state_folder


class RunningCars(Struct):
    names: list[str]  # the topology file, and the run folder if there is one
    guards: dict[str, Contact]
    cars: Cars = field(default_factory=Cars)  # with the emulator's tracker, if they are not real
    fleet: dict[str, Car] = {}
    real: bool = False
    pid: int = field(default_factory=os.getpid)


class Note:
    """The file that tells of some running cars, and the mark beside it while they are stopped."""

    def __init__(self, path: Path) -> None:
        self._path, self._mark = path, path.with_suffix(".halted")

    def read(self) -> RunningCars:
        return msgspec.json.decode(self._path.read_bytes(), type=RunningCars)

    def write(self, running: RunningCars) -> None:
        draft = self._path.with_suffix(".partial")
        try:
            draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(msgspec.json.encode(running))
            draft.replace(self._path)
        except OSError as error:
            raise RunError(f"`marcnet stop` would not find these cars: {error}") from None

    def is_halted(self) -> bool:
        return self._mark.exists()

    def set_halted(self, halted: bool) -> None:
        """A car that is out of reach learns of it from the first heartbeat that gets through."""
        with suppress(OSError):  # a full disk must not keep the order itself from the guards
            if halted:
                self._mark.touch()
            else:
                self._mark.unlink(missing_ok=True)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self._mark.unlink(missing_ok=True)


def _registry() -> Path:
    return state_folder() / "running"


@contextmanager
def registered(running: RunningCars) -> Iterator[Note]:
    note = Note(_registry() / f"{os.urandom(8).hex()}.json")
    note.write(running)
    try:
        yield note
    finally:
        note.remove()


def _is_over(running: RunningCars) -> bool:
    try:
        os.kill(running.pid, 0)
    except (ProcessLookupError, PermissionError):
        return True
    return False


def find_running(target: str | Path | None = None) -> list[tuple[Note, RunningCars]]:
    """Those of a topology file or a run folder, or all this user's."""
    found = []
    for note in map(Note, sorted(_registry().glob("*.json"))):
        with suppress(OSError, msgspec.DecodeError):  # one bad note must not hold up a stop
            running = note.read()
            if _is_over(running):
                note.remove()
            elif target is None or str(Path(target).resolve()) in running.names:
                found.append((note, running))
    return found
