"""Differential robots that marcnet has never seen, their camera, and every way to upset them.

Each rover obeys its last UDP packet for ever. All that marcnet knows of them is
examples/udp_rover.py. The tests check that they stop; bench/robots.py times it.
"""

import json
import math
import os
import shutil
import signal
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path

import psutil

from marcnet.records.devices import read_report
from marcnet.vehicles.stop import stop
from tests.commands import ROOT, booted
from tests.vehicles.robots import Floor

LAW = """
import time
from pathlib import Path
import marcnet


class East(marcnet.Behavior):
    moods: str  # a folder
    steps_alone = True

    def feels(self, mood):
        return Path(self.moods, f"{mood}-{self.name}").exists()

    def setup(self, state):
        return self.pose

    def state_size(self):
        return 3

    def sense(self):
        while self.feels("blind"):
            time.sleep(0.01)
        return {mood: self.feels(mood) for mood in ("raise", "nan", "shape", "end")}

    def step(self, state, inbox):
        while self.feels("hang"):
            time.sleep(0.01)
        self.mood = inbox.sensed
        self.done = self.mood["end"]
        if self.mood["raise"]:
            raise ZeroDivisionError
        return self.pose

    def drive(self, state):
        return (0.2,) if self.mood["shape"] else (float("nan") if self.mood["nan"] else 0.2, 0)
"""


class Rover:
    def __init__(self, y, interface):
        self.link = socket.socket(type=socket.SOCK_DGRAM)
        self.link.bind((interface, 0))
        self.link.setblocking(False)
        self.x, self.y, self.yaw, self.velocity = 0.0, y, 1.4, (0.0, 0.0)
        self.stopped_at = -math.inf
        self._driver, self._reported = None, 0.0

    @property
    def moving(self):
        return any(self.velocity)

    def advance(self, now, dt):
        speed, turn = self.velocity
        self.x, self.y = (
            self.x + dt * speed * math.cos(self.yaw),
            self.y + dt * speed * math.sin(self.yaw),
        )
        self.yaw += dt * turn
        with suppress(BlockingIOError):
            while True:
                packet, self._driver = self.link.recvfrom(64)
                was_moving, self.velocity = self.moving, struct.unpack("<2f", packet)
                self.stopped_at = now if was_moving and not self.moving else self.stopped_at
        if self._driver and now - self._reported > 0.02:
            self._reported = now
            with suppress(OSError):
                self.link.sendto(struct.pack("<3f", 12.0, *self.velocity), self._driver)


class RoverFloor(Floor):
    """Rovers a, b and so on, which are to drive in lanes along +x."""

    def __init__(self, count, interface):
        self.robots = {n: Rover(2.0 * lane, interface) for lane, n in enumerate("abcdefgh"[:count])}
        self.hidden, self.frames = set(), 0
        self.camera = "well"  # or "silent", or "garbled"
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self.camera_address = probe.getsockname()

    def run(self, done):
        then = time.monotonic()
        with socket.socket(type=socket.SOCK_DGRAM) as camera:
            while not done.wait(0.005):
                now = time.monotonic()
                for robot in self.robots.values():
                    robot.advance(now, now - then)
                seen = {
                    n: (r.x, r.y, r.yaw) for n, r in self.robots.items() if n not in self.hidden
                }
                if self.camera != "silent":
                    frame = json.dumps(seen) if self.camera == "well" else "{"
                    camera.sendto(frame.encode(), self.camera_address)
                then, self.frames = now, self.frames + 1

    def topology(self, folder, hosts=(), cars="timeout = 1.0", moods=None, tracker=None):
        """`moods` is a folder that the hosts can read."""
        folder.mkdir(exist_ok=True)
        self.moods, self.run_folder = moods or folder, folder / "run"
        self.hosts = {name: hosts[n % len(hosts)] for n, name in enumerate(self.robots) if hosts}
        shutil.copy(ROOT / "examples/udp_rover.py", folder)
        (folder / "law.py").write_text(LAW)
        camera = f"{{ kind = 'udp_rover.py:Camera', address = {list(self.camera_address)} }}"
        lines = [
            f"run.rate = 20\ngraph = {{ nodes = {list(self.robots)}, edges = [] }}",
            f"defaults.behavior = {{ kind = 'law.py:East', moods = '{self.moods}' }}",
            "defaults.car = { board = 'udp_rover.py:Rover', kinematics = 'differential' }",
            f"[cars]\ntracker = {tracker or camera}\n{cars}",
            "arena = { x = [-5, 200], y = [-5, 20] }",
        ]
        for name, robot in self.robots.items():
            lines.append(f"[agents.{name}]\ncar.board.address = {list(robot.link.getsockname())}")
            lines.append(f"car.body = '{name}'\ncar.start = {[robot.x, robot.y, robot.yaw]}")
            if hosts:
                lines.append(f"host = '{self.hosts[name].name}'")
        (folder / "lab.toml").write_text("\n".join(lines))
        return folder / "lab.toml"

    def close(self):
        for robot in self.robots.values():
            robot.link.close()

    def hold_of(self, name):
        state = read_report(self.run_folder).agents.get(name)
        return (state and state.hold) or ""

    def processes(self, name):
        """A car's agent, guard and standby."""
        pid = booted(self.run_folder)[name]["pid"]
        if self.hosts:  # which has ids of its own
            pid = next(outer for outer in self.hosts[name].agents() if _inner_id(outer) == pid)
        agent = psutil.Process(pid)
        return {"agent": agent} | {p.cmdline()[-1].rpartition(".")[2]: p for p in agent.children()}


def _inner_id(pid):
    with suppress(OSError):
        return int(
            Path(f"/proc/{pid}/status").read_text().split("NSpid:")[1].split("\n")[0].split()[-1]
        )


# Each of these takes the floor, the `up` command and a car, and gives what sets an event off.


def _signal(number, *whom):
    def prepare(floor, up, name):
        found = floor.processes(name) | {"operator": up.process}
        return lambda: [os.kill(found[each].pid, number) for each in whom]

    return prepare


def _mood(mood):
    return lambda floor, up, name: (floor.moods / f"{mood}-{name}").touch


def _calm(mood):
    return lambda floor, up, name: (floor.moods / f"{mood}-{name}").unlink


def _camera(state):
    return lambda floor, up, name: lambda: setattr(floor, "camera", state)


def _freezing(whom, reason):
    return _signal(signal.SIGSTOP, whom), _signal(signal.SIGCONT, whom), reason


# What happens, what undoes it, and what `devices.json` says meanwhile.
PASSING = {
    "the behavior hangs": (_mood("hang"), _calm("hang"), "no fresh command from the agent"),
    "the sensor hangs": (_mood("blind"), _calm("blind"), "East.sense has not returned"),
    "the agent freezes": _freezing("agent", "no fresh command from the agent"),
    "the guard freezes": _freezing("guard", ""),
    "the operator goes silent": _freezing("operator", ""),
    "the tracker goes silent": (_camera("silent"), _camera("well"), "the tracker is silent"),
    "the car is untracked": (
        lambda floor, up, name: lambda: floor.hidden.add(name),
        lambda floor, up, name: floor.hidden.clear,
        "is not tracked",
    ),
    "`marcnet stop`": (lambda *_: stop, lambda *_: lambda: stop(release=True), "stopped"),
}

# What ends one car's agent, and the error that the run then has for it.
FINAL = {
    "the behavior raises": (_mood("raise"), "ZeroDivisionError"),
    "`drive` returns NaN": (_mood("nan"), "East.drive returned (nan, 0), which is not finite"),
    "`drive` returns the wrong shape": (_mood("shape"), "East.drive returned (0.2,), not (vx, vy)"),
    "the agent is killed": (_signal(signal.SIGKILL, "agent"), "killed by SIGKILL"),
    "the guard is killed": (_signal(signal.SIGKILL, "guard"), "its guard was killed"),
    "the standby is killed": (_signal(signal.SIGKILL, "standby"), "its standby process ended"),
    "agent and guard are killed": (_signal(signal.SIGKILL, "guard", "agent"), "killed by SIGKILL"),
    "the agent is done": (_mood("end"), None),
}

# What ends the whole run, its exit status, and what it prints.
FATAL = {
    "the tracker raises": (_camera("garbled"), 1, "Camera.read raised JSONDecodeError"),
    "Ctrl-C": (_signal(signal.SIGINT, "operator"), 130, ""),
    "the operator is killed": (_signal(signal.SIGKILL, "operator"), -9, ""),
}
