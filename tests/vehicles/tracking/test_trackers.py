"""Trackers other than Motive: plug-ins, Vicon and Qualisys, and a car's own odometry."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import marcnet
from marcnet.errors import InputError, RunError
from marcnet.topology.experiment import Experiment
from marcnet.vehicles.settings import Cars, Odometry, settings_of
from marcnet.vehicles.tracking import Pose
from marcnet.vehicles.tracking.feeds import open_feed
from marcnet.vehicles.tracking.odometry import DeadReckoning
from tests.commands import wait_until
from tests.fleet.hosts import PATH
from tests.vehicles.robots import robots
from tests.vehicles.rovers import RoverFloor

LAB = """
    run.rate = 20
    graph.nodes = ["a"]
    graph.edges = []
    cars.arena = { x = [-2, 2], y = [-2, 2] }
    defaults.car = { port = "/dev/none", body = 1, start = [0, 0, 0] }
"""
CAMERA = """
import os, time
from pathlib import Path
import numpy as np
from marcnet.vehicles.tracking import Pose, Tracker

class Camera(Tracker):
    scale: float = 1.0
    calibration: Path | None = None

    def validate(self):
        if self.scale < 0:
            raise ValueError("a scale is positive")

    def read(self):
        time.sleep(0.005)
        return {}

class Blind(Tracker):
    pass
"""


@pytest.fixture
def cars(write):
    def cars(tracker, frame="{}", **settings):
        write(CAMERA.replace("return {}", f"return {frame}"), "camera.py")
        experiment = Experiment(write(LAB), {"cars.tracker": tracker, **settings})
        return settings_of(experiment.topology())[0]

    return cars


@pytest.mark.parametrize(
    ("tracker", "message"),
    [
        ("absent.py:Camera", "cars.tracker: there is no .*absent.py"),
        ("camera.py", "name what to take from it too"),
        ("camera.py:Blind", "Blind needs a method read"),
        ("camera.py:Path", "must subclass marcnet.vehicles.tracking.Tracker"),
        (
            {"kind": "camera.py:Camera", "scal": 2},
            "tracker.scal: unknown key; did you mean 'scale'",
        ),
        ({"kind": "camera.py:Camera", "scale": "big"}, "tracker.scale: expected number"),
        ({"kind": "camera.py:Camera", "scale": -1}, "cars.tracker: a scale is positive"),
        ({"kind": "camera.py:Camera", "calibration": "x.txt"}, "calibration: there is no"),
        ({"kind": "vikon"}, "did you mean 'vicon'"),
        ("vicon", "Vicon has no default for 'host'"),
        ({"host": "lab"}, "tracker needs a kind"),
        ("127.0.0.1:1510", "as cars.tracker_port"),
        ({"kind": "odometry", "margin": 1.9}, "odometry needs it 2.06 m inside"),
    ],
)
def test_a_bad_tracker_is_refused_by_check(cars, tracker, message):
    with pytest.raises(InputError, match=message):
        cars(tracker)


def test_motive_may_be_a_table_and_knows_bodies_by_number(cars):
    motive = cars({"kind": "motive", "host": "lab", "up": "z"})
    assert (motive.tracker, motive.tracker_port, motive.up) == ("lab", 1510, "z")
    with pytest.raises(InputError, match="by its streaming ID"):
        cars("lab", **{"defaults.car.body": "red"})


def test_a_frame_gives_the_bodies_that_are_known(cars):
    frame = "{np.int64(1): np.array([self.scale, 2, 3]), 'b': Pose(0, 0, 0, 1), "
    frame += "3: None, 4: [np.nan] * 3}"
    with closing(
        open_feed(cars({"kind": "camera.py:Camera", "scale": 7, "latency": 2}, frame))
    ) as feed:
        assert "Camera has given no frame" in feed.problem()
        wait_until(lambda: feed.poll(time.monotonic()) or feed.seen)
    assert feed.seen == {
        1: (Pose(7, 2, 3), feed.framed_at - 2),
        "b": (Pose(0, 0, 0, 1), feed.framed_at - 2),
    }


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ("{1: (0, 0)}", r"Camera.read returned \{1: \(0, 0\)\}, not \{body: \(x, y, yaw\)\}"),
        ("None", "Camera.read returned None"),
        ("os.abort()", "the process of Camera was killed by signal 6"),
    ],
)
def test_a_tracker_that_fails_is_named(cars, frame, message):
    with (
        closing(open_feed(cars("camera.py:Camera", frame))) as feed,
        pytest.raises(RunError, match=message),
    ):
        wait_until(lambda: feed.poll(time.monotonic()))


def test_qualisys_through_the_real_library_while_an_absent_vicon_blocks_nothing():
    pytest.importorskip("motioncapture")
    alone, env = ["unshare", "--net"], os.environ | {"PATH": PATH}
    if not shutil.which("ip", path=PATH) or subprocess.run([*alone, "true"], env=env).returncode:
        pytest.skip("this takes a network namespace")
    script = Path(__file__).with_name("qtm.py")
    poses, vicon = json.loads(
        subprocess.check_output([*alone, sys.executable, "-P", script], env=env)
    )
    assert poses == {
        "red": pytest.approx([1.5, -0.25, math.pi / 6, 0], abs=1e-6),
        "tipped": pytest.approx([0, 0, 0, math.pi / 4], abs=1e-6),
    }
    assert "the tracker vicon has given no frame" in vicon


@given(st.floats(0.05, 0.3), st.floats(0.1, 1), st.floats(-3, 3))
def test_odometry_follows_a_circle(speed, turn, yaw):
    wheels = DeadReckoning(Cars(), Odometry(), (1, 2, yaw))
    for step in range(101):
        wheels.report((speed, 0, turn), step / 20)
    radius, end = speed / turn, yaw + 5 * turn
    exact = (
        1 + radius * (math.sin(end) - math.sin(yaw)),
        2 - radius * (math.cos(end) - math.cos(yaw)),
    )
    assert (wheels.pose.x, wheels.pose.y) == pytest.approx(exact, abs=1e-3)


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(-0.5, 0.5))
def test_the_margin_covers_wheels_that_drift_as_stated(scale, veer, turn):
    wheels, true, yaw, now = DeadReckoning(Cars(), Odometry(), (0, 0, 0)), 0j, 0.0, 0.0
    with pytest.raises(RunError, match=r"more than the margin of 0\.5 m"):
        while True:
            wheels.report((0.2, 0, turn), now)
            wheels.check()
            assert abs(true - complex(wheels.pose.x, wheels.pose.y)) <= 0.5
            change = 0.1 * (turn + 0.03 * veer * (0.2 + abs(turn)))
            true += 0.02 * (1 + 0.03 * scale) * math.e ** (1j * (yaw + change / 2))
            yaw, now = yaw + change, now + 0.1


def test_rovers_drive_by_odometry_keep_its_margin_and_stop(confirmed, cli, workdir):
    with robots(2, kind=RoverFloor) as floor:
        floor.camera, (a, b) = "silent", floor.robots.values()
        a.yaw = 0.5
        file = floor.topology(workdir, tracker="'odometry'", cars="timeout = 0.6")
        command = confirmed("up", file, "--set", "cars.arena.x=[-1, 1.1]", "--out", "run")
        floor.wait_until_moving("ab", command)
        assert "Nothing sees these cars" in command.stderr
        assert (cli("stop").stdout, floor.moving()) == ("Stopped: a, b\n", "")
        cli("stop", "--release")
        wall = 1.1 - 0.16 - 0.05 - 0.5
        wait_until(lambda: min(a.x, b.x) > wall - 0.06 and max(a.velocity[0], b.velocity[0]) < 0.01)
        command.process.send_signal(signal.SIGINT)
        assert command.wait().status == 130
    assert max(a.x, b.x) < wall + 0.06
    assert marcnet.load("run").agent("b").state[-1] == pytest.approx([b.x, b.y, b.yaw], abs=0.15)
