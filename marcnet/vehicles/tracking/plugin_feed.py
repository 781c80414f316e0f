"""Runs a tracker that is a plug-in, in a process of its own.

It may block, crash, or hold Python's lock for good, as `motioncapture` does while it looks for an
absent Vicon. None of that must reach the process that carries the heartbeat and Ctrl-C.
"""

import math
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import msgspec
from msgspec import Struct

from marcnet.errors import InputError, RunError
from marcnet.runtime import linux
from marcnet.vehicles.boards.own_io import blaming
from marcnet.vehicles.plugins import build, load_class
from marcnet.vehicles.settings import Choice, short_name, split
from marcnet.vehicles.spawn import read_config, spawn
from marcnet.vehicles.tracking.feed import Feed
from marcnet.vehicles.tracking.mocap import Qualisys, Vicon
from marcnet.vehicles.tracking.pose import Pose
from marcnet.vehicles.tracking.tracker import Tracker

TRACKERS: dict[str, type[Tracker]] = {"vicon": Vicon, "qualisys": Qualisys}
_BUFFER = 1 << 17
_MOST_BODIES = 1000  # a camera may go on inventing them


class _FeedConfig(Struct):
    tracker: Choice
    parent: int
    link: int  # an inherited descriptor


class _News(Struct):
    """All that is known, so that any but the newest may be dropped."""

    framed_at: float = -math.inf
    seen: dict[int | str, tuple[Pose, float]] = {}
    error: str | None = None


def tracker_class(kind: str) -> type[Tracker]:
    cls = load_class(kind, Tracker, TRACKERS)
    if cls.read is Tracker.read:
        raise InputError(f"{cls.__name__} needs a method read(self)")
    return cls


class PluginFeed(Feed):
    def __init__(self, tracker: Choice) -> None:
        super().__init__()
        self._tracker, self._name = tracker, short_name(tracker)
        self._link, self._theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self._link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * _BUFFER)
        self._theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
        self._process: subprocess.Popen[bytes] | None = None

    def poll(self, now: float) -> None:
        if self._process is None:  # here, since Linux ends it with the thread that has started it
            config = _FeedConfig(self._tracker, os.getpid(), self._theirs.fileno())
            self._process = spawn(__name__, config, [config.link])
        status = self._process.poll()
        with suppress(BlockingIOError):
            for _ in range(1000):
                data = self._link.recv(_BUFFER, socket.MSG_DONTWAIT)
                news = msgspec.msgpack.decode(data, type=_News)
                if news.error:
                    raise RunError(f"the tracker failed: {news.error}")
                self.framed_at, self.seen = news.framed_at, news.seen
        if status is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise RunError(f"the tracker failed: the process of {self._name} {how}")

    def problem(self) -> str | None:
        if self.framed_at > -math.inf:
            return None
        return f"the tracker {self._name} has given no frame; check cars.tracker, and its streaming"

    def close(self) -> None:
        if self._process:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.5)
            self._process.kill()
            self._process.wait()
        self._link.close()
        self._theirs.close()


def _poses(frame: Any) -> dict[int | str, Pose]:
    """Those that are known."""
    poses: dict[int | str, Pose] = {}
    for body, given in frame.items():
        if given is not None:
            numbers = msgspec.structs.astuple(given) if isinstance(given, Pose) else given
            if len(numbers) != (4 if isinstance(given, Pose) else 3):
                raise ValueError
            if all(map(math.isfinite, numbers)):
                key = int(body) if isinstance(body, Integral) else str(body)
                poses[key] = Pose(*map(float, numbers))
    return poses


def _follow(tracker: Tracker, link: socket.socket, parent: int) -> None:
    seen: dict[int | str, tuple[Pose, float]] = {}
    last = None
    while os.getppid() == parent:
        with blaming(tracker, "read"):
            frame = tracker.read()
        now = time.monotonic()
        try:
            if not isinstance(frame, Mapping):
                raise TypeError
            poses = _poses(frame)
        except (TypeError, ValueError):
            name, wanted = type(tracker).__name__, "{body: (x, y, yaw)}"
            raise RunError(f"{name}.read returned {frame!r:.80}, not {wanted}") from None
        seen |= {body: (pose, now - tracker.latency) for body, pose in poses.items()}
        if len(seen) > _MOST_BODIES:
            del seen[min(seen, key=lambda body: seen[body][1])]
        with suppress(OSError):  # the bridge is behind
            link.send(msgspec.msgpack.encode(_News(now, seen)), socket.MSG_DONTWAIT)
        if poses == last:  # a `read` that does not wait would take a whole core
            time.sleep(0.001)
        last = poses


def main() -> None:
    config = read_config(_FeedConfig)
    linux.die_with_parent(config.parent)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    link, (kind, parameters) = socket.socket(fileno=config.link), split(config.tracker)
    try:
        tracker = build(tracker_class(kind), parameters)
        with blaming(tracker, "open"):
            tracker.open()
        try:
            _follow(tracker, link, config.parent)
        except RunError as error:  # at once, since `close` may wait
            link.send(msgspec.msgpack.encode(_News(error=str(error))))
        finally:
            tracker.close()
    except (RunError, InputError) as error:
        link.send(msgspec.msgpack.encode(_News(error=str(error))))


if __name__ == "__main__":
    main()
