"""This user's operators, noted on disk so that `marcnet stop` finds their guards at once."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from marcnet.errors import RunError
from marcnet.vehicles.protocol import Contact


class _Entry(Struct):
    pid: int
    names: list[str]  # the topology file, and the run folder if there is one
    guards: dict[str, Contact]


def _registry() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "marcnet/running")


@contextmanager
def registered(
    file: Path, folder: Path | None, guards: dict[str, Contact]
) -> Iterator[Callable[[], bool]]:
    """Yields the test of whether a stop is in force."""
    entry = _Entry(os.getpid(), [str(path.resolve()) for path in (file, folder) if path], guards)
    path = _registry() / f"{secrets.token_hex(8)}.json"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.with_suffix(".partial").write_bytes(msgspec.json.encode(entry))
        path.with_suffix(".partial").replace(path)
    except OSError as error:
        raise RunError(f"`marcnet stop` would not find these cars: {error}") from None
    try:
        yield path.with_suffix(".halted").exists
    finally:
        _forget(path)


def _forget(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".halted").unlink(missing_ok=True)


def _is_over(entry: _Entry) -> bool:
    try:
        os.kill(entry.pid, 0)
    except (ProcessLookupError, PermissionError):
        return True
    return False


def tell_operators(target: str | Path | None, halted: bool) -> dict[str, Contact]:
    """Those of a topology file or a run folder, or all this user's. Returns their guards.

    No other car can be moving: a guard holds its wheels without its operator's heartbeat. A car
    that is out of reach now learns of the stop from the first heartbeat that gets through.
    """
    guards: dict[str, Contact] = {}
    for path in sorted(_registry().glob("*.json")):
        with suppress(OSError, msgspec.DecodeError):  # one bad entry must not hold up a stop
            entry = msgspec.json.decode(path.read_bytes(), type=_Entry)
            if _is_over(entry):
                _forget(path)
            elif target is None or str(Path(target).resolve()) in entry.names:
                for name, contact in entry.guards.items():
                    guards[f"{name} of {entry.names[-1]}" if name in guards else name] = contact
                if halted:
                    path.with_suffix(".halted").touch()
                else:
                    path.with_suffix(".halted").unlink(missing_ok=True)
    return guards
