"""Robots that know nothing of marcnet's guards, with their true motion on record.

Each sits behind a pseudo-terminal and obeys its last command for ever. Its frames are numbered,
and it ignores one whose number has not risen. A tracker shows where they truly are.
"""

import math
import os
import threading
import time
import tty
from contextlib import contextmanager, suppress

import pytest

from marcnet.vehicles.emulation.motive import Motive
from tests.commands import wait_until

BOARD = """
from marcnet.vehicles.boards import Board, Telemetry


class Counting(Board):
    count, pending = 0, b""

    def command(self, vx, vy, wz):
        self.count += 1
        return f"{self.count % 256} {vx:.3f} {vy:.3f}\\n".encode()

    def feed(self, data):
        *lines, self.pending = (self.pending + data).split(b"\\n")
        return [Telemetry(volts=int(line) / 1000) for line in lines if line.isdigit()]
"""


class Robot:
    def __init__(self, y):
        self.master, slave = os.openpty()
        self.path = os.ttyname(slave)
        tty.setraw(slave)
        os.close(slave)
        os.set_blocking(self.master, False)
        self.x, self.y, self.velocity = 0.0, y, (0.0, 0.0)
        self.deaf = False
        self.ignored = 0  # frames whose number had not risen
        self.speeds = []  # each change: when, and to what
        self.number, self._pending, self._reported = 0, b"", 0.0

    @property
    def moving(self):
        return any(self.velocity)

    def advance(self, now, dt):
        self.x, self.y = self.x + dt * self.velocity[0], self.y + dt * self.velocity[1]
        with suppress(OSError):  # nothing to read, or nobody has the port open
            *lines, self._pending = (self._pending + os.read(self.master, 65536)).split(b"\n")
            for line in [] if self.deaf else lines:
                self._obey(line, now)
        if now - self._reported > 0.1:
            self._reported = now
            with suppress(OSError):
                os.write(self.master, b"12000\n")

    def _obey(self, line, now):
        with suppress(ValueError):
            number, vx, vy = map(float, line.split())
            if not 0 < (number - self.number) % 256 < 128:
                self.ignored += 1
            else:
                self.number = number
                if (vx, vy) != self.velocity:
                    self.velocity = vx, vy
                    self.speeds.append((now, math.hypot(vx, vy)))

    def seconds_standing(self, start, end):
        changes = [(-math.inf, 0.0), *self.speeds]
        ends = [*(at for at, _ in changes[1:]), math.inf]
        spans = ((at, to) for (at, speed), to in zip(changes, ends, strict=True) if not speed)
        return sum(max(0.0, min(to, end) - max(at, start)) for at, to in spans)


class Floor:
    """Robots a, b and so on, in lanes along +x."""

    def __init__(self, count, interface):
        self.robots = {name: Robot(2.0 * lane) for lane, name in enumerate("abcdef"[:count])}
        self.motive = Motive(dict(enumerate(self.robots, 1)), interface=interface)
        self.hidden = set()  # bodies
        self.frames = 0
        self._interface = interface

    def run(self, done):
        then = time.monotonic()
        while not done.wait(0.005):
            now = time.monotonic()
            for robot in self.robots.values():
                robot.advance(now, now - then)
            self.motive.serve([(r.x, r.y, 0.0) for r in self.robots.values()], now, self.hidden)
            then, self.frames = now, self.frames + 1

    def topology(self, folder, hosts=(), name="lab.toml", cars="timeout = 1.0"):
        """Write a file in which they all drive along +x until the run is ended."""
        folder.mkdir(exist_ok=True)
        (folder / "board.py").write_text(BOARD)
        edges = [[one, other] for one in self.robots for other in self.robots if one != other]
        lines = [
            f"run.rate = 20\ngraph = {{ nodes = {list(self.robots)}, edges = {edges} }}",
            "defaults = { behavior = 'average', initial = 0 }",
            f"[cars]\ntracker = '{self._interface}'\ntracker_port = {self.motive.port}\n{cars}",
            "arena = { x = [-5, 200], y = [-5, 20] }",
        ]
        for lane, (agent, robot) in enumerate(self.robots.items()):
            car = f"board = 'board.py:Counting', port = '{robot.path}', body = {lane + 1}"
            lines.append(f"[agents.{agent}]\ncar = {{ {car} }}")
            if hosts:
                lines.append(f"host = '{hosts[lane].name}'")
                os.chown(robot.path, hosts[lane].uid, hosts[lane].uid)
        (folder / name).write_text("\n".join(lines))
        return folder / name

    def close(self):
        self.motive.close()
        for robot in self.robots.values():
            os.close(robot.master)

    def moving(self):
        return "".join(name for name, robot in self.robots.items() if robot.moving)

    def wait_until_moving(self, names, command=None):
        """These robots, and no others."""

        def is_so():
            assert not command or command.process.poll() is None, command.stderr
            return self.moving() == names

        wait_until(is_so)

    def pass_frames(self, count):
        last = self.frames + count
        wait_until(lambda: self.frames >= last)


@contextmanager
def robots(count, interface="127.0.0.1", kind=Floor):
    floor, done = kind(count, interface), threading.Event()
    thread = threading.Thread(target=floor.run, args=(done,))
    thread.start()
    try:
        yield floor
    finally:
        done.set()
        thread.join()
        floor.close()


@contextmanager
def saying_yes(start):
    """Like `start`, at a terminal where somebody types yes."""
    keyboard, terminal = os.openpty()

    def confirmed(*words):
        os.write(keyboard, b"yes\n")
        return start(*words, prefix=("sh", "-c", f'exec "$@" <{os.ttyname(terminal)}', "sh"))

    try:
        yield confirmed
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.fixture
def confirmed(start):
    with saying_yes(start) as confirmed:
        yield confirmed
