"""Start, follow and stop this host's runs. Each is a folder in the fleet's `runs/`:

    pid         of the host process, which holds a lock on this file while it lives
    run.json    the topology, and the agents that are here
    replies     what the host process would tell a coordinator, one JSON object a line
    output      what it and its agents print
    logs/

Those files only grow, so a laptop that says how much it has gets each byte exactly once.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from marcnet.fleet.onhost.owners import Json, is_owned_by, own_folder, owner_name

GREETING = b"\nmarcnet follows\n"  # after whatever a login shell prints
RUNNING, ENDED = "running", "ended"  # in place of a file's name: all that there was has been sent
STOP, FORGET = b"stop\n", b"forget\n"
RETRYING, GIVEN_UP = "retrying", "given-up"  # files of a fleet whose boot unit keeps failing
SILENCE_SECONDS = 30  # sshd takes hours to notice a vanished laptop
KILL_SECONDS = 5
CHUNK_BYTES = 1 << 18


def main(request: Json) -> Any:
    os.umask(0o077)
    fleet = own_folder(request)
    if "run" not in request:
        if request["stop"]:
            with suppress(FileNotFoundError):
                (fleet / RETRYING).replace(fleet / GIVEN_UP)
        folders = [pid.parent for pid in sorted(fleet.parent.glob("*/runs/*/pid"))]
        for folder in folders:
            is_own = folder.parent.parent == fleet
            if is_own and request["stop"]:
                send_signal(folder, signal.SIGTERM)
            elif folder.name in request["end"]:
                end(folder, None if is_own else request["owner"]["name"])
        listed = (each for each in folders if each.parent.parent == fleet or is_alive(each))
        return [describe(folder, fleet, request["owner"]) for folder in listed]
    try:
        Follower(fleet / "runs" / request["run"], request["have"], request["start"]).serve()
    except OSError as error:
        sys.exit(f"cannot keep a run in {fleet}: {error}")
    os._exit(0)


def end(folder: Path, by: str | None) -> None:
    """Stop a run, and wait for that. Its owner reads in its replies who it was."""
    if by and is_alive(folder):
        failure = {"type": "Failure", "error": f"{by} ended the run with `marcnet down --force`"}
        with suppress(OSError), (folder / "replies").open("a") as replies:
            replies.write(json.dumps(failure) + "\n")
    for number in (signal.SIGTERM, signal.SIGKILL):
        send_signal(folder, number)
        expires = time.monotonic() + KILL_SECONDS
        while is_alive(folder) and time.monotonic() < expires:
            time.sleep(0.02)


def boot_once(fleet: Path, run: Callable[[], int]) -> int:
    """One try of the boot unit, which is repeated while it gives 1, until `marcnet down`."""
    this_boot = text_of(Path("/proc/sys/kernel/random/boot_id"))
    status = 0 if text_of(fleet / GIVEN_UP) == this_boot else run()
    if status and text_of(fleet / GIVEN_UP) != this_boot:
        (fleet / RETRYING).write_text(this_boot)
        return status
    for mark in (RETRYING, GIVEN_UP):
        (fleet / mark).unlink(missing_ok=True)
    return 0


def claim(folder: Path) -> int:
    """Make a run's folder. The run is alive for as long as this descriptor is open."""
    (folder / "logs").mkdir(parents=True)
    lock = os.open(folder / "pid", os.O_WRONLY | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def is_alive(folder: Path) -> bool:
    try:
        with (folder / "pid").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def send_signal(folder: Path, number: int) -> None:
    if (pid := text_of(folder / "pid")) and is_alive(folder):
        with suppress(ProcessLookupError):
            os.kill(int(pid), number)


def text_of(path: Path) -> str:
    with suppress(FileNotFoundError):
        return path.read_text("utf-8", "replace")
    return ""


def sizes(folder: Path) -> dict[str, int]:
    """The replies come last, so that they never tell of more than the logs hold."""
    found = {}
    for path in (*sorted(folder.glob("logs/*.log")), folder / "output", folder / "replies"):
        with suppress(FileNotFoundError):
            found[path.name] = path.stat().st_size
    return found


def describe(folder: Path, own_fleet: Path, asker: Json) -> Json:
    fleet = folder.parent.parent
    return {
        "fleet": fleet.name.partition("@")[0],
        "own": fleet == own_fleet,
        "owner": None if is_owned_by(fleet, asker) else owner_name(fleet),
        "name": folder.name,
        "alive": is_alive(folder),
        "manifest": text_of(folder / "run.json"),
        "replies": text_of(folder / "replies"),
        "bytes": sum(sizes(folder).values()),
    }


class Follower:
    """Sends what the laptop lacks, as a line `[name, offset, size]` and then those bytes."""

    def __init__(self, folder: Path, have: dict[str, int], start: list[str] | None) -> None:
        self.folder, self.have = folder, have
        self.process: subprocess.Popen[bytes] | None = None
        self.stopped_at: float | None = None
        if start:
            lock = claim(folder)
            with (folder / "replies").open("ab") as out, (folder / "output").open("ab") as errors:
                self.process = subprocess.Popen(
                    [*start, str(folder)],
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=errors,
                    pass_fds=[lock],
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # it forks
                    start_new_session=True,
                )
            os.write(lock, b"%d" % self.process.pid)
            os.close(lock)
        self.hold = os.open(folder, os.O_RDONLY) if folder.exists() else None
        if self.hold is not None:
            fcntl.flock(self.hold, fcntl.LOCK_SH)

    def serve(self) -> None:
        threading.Thread(target=self.send_until_ended, daemon=True).start()
        signal.alarm(SILENCE_SECONDS)
        for line in sys.stdin.buffer:  # an empty one is a sign of life
            signal.alarm(SILENCE_SECONDS)
            if line == STOP:
                self.stopped_at = self.stopped_at or time.monotonic()
                send_signal(self.folder, signal.SIGTERM)
            elif line == FORGET:
                self.forget()
            elif line.strip() and self.process and self.process.stdin:
                with suppress(BrokenPipeError):  # its replies or its output say why
                    self.process.stdin.write(line)
                    self.process.stdin.flush()
            elif line.strip() and is_alive(self.folder):  # this connection did not start it
                (self.folder / "order.draft").write_bytes(line)
                (self.folder / "order.draft").replace(self.folder / "order")

    def forget(self) -> None:
        """The laptop has it all. While another connection reads it, it stays for a later one."""
        if self.hold is not None and not is_alive(self.folder):
            with suppress(BlockingIOError):
                fcntl.flock(self.hold, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(self.folder, ignore_errors=True)

    def send_until_ended(self) -> None:
        try:
            sys.stdout.buffer.write(GREETING)
            while is_alive(self.folder):
                self.send_news(RUNNING)
                if self.stopped_at and time.monotonic() - self.stopped_at > KILL_SECONDS:
                    send_signal(self.folder, signal.SIGKILL)
                time.sleep(0.05)
            self.send_news(ENDED)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    def send_news(self, state: str) -> None:
        for name, size in sizes(self.folder).items():
            while (offset := self.have.get(name, 0)) < size:
                with (self.folder / ("logs" if "." in name else "") / name).open("rb") as file:
                    data = os.pread(file.fileno(), min(CHUNK_BYTES, size - offset), offset)
                self.send(name, offset, data)
                self.have[name] = offset + len(data)
        self.send(state, 0, b"")

    def send(self, name: str, offset: int, data: bytes) -> None:
        sys.stdout.buffer.write(json.dumps([name, offset, len(data)]).encode() + b"\n" + data)
        sys.stdout.buffer.flush()
