import math

import numpy as np
import pytest

from marcnet.errors import RunError
from marcnet.vehicles.boards import Telemetry, load_board
from marcnet.vehicles.motion.model import Mecanum
from marcnet.vehicles.protocol import GuardEndpoint, Heartbeat, Order, Plan
from marcnet.vehicles.safety.rules import Rules
from marcnet.vehicles.settings import TICK, Arena, Car, Cars
from marcnet.vehicles.tracking.natnet import Pose


class Loop:
    """A guard's rules and a model car in virtual time. A test spoils one input at a time."""

    def __init__(self, board="yahboom", armed=True, **options):
        cars = Cars(arena=Arena((-3, 3), (-3, 3)), **options)
        car = Car(board, "port", 1, start=(0, 0, 1))
        self.model = Mecanum(cars, {"a": car}, 0)
        self.rules = Rules(Plan("a", cars, car, GuardEndpoint("")), load_board(board), 0.0)
        self.now, self.bridge, self.delay, self.heading = 0.0, 1, 0.0, 0.0
        self.telemetry, self.view = Telemetry(volts=12.0), Pose
        self.run(TICK)
        if armed:
            self.rules.obey(Order("arm", 1))

    def run(self, seconds):
        """The speed last commanded."""
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            if self.telemetry:
                self.rules.report(self.telemetry, self.now)
            if self.heading is not None:
                self.rules.command(self.heading, self.now)
            pose = self.view(*self.model.poses[0])
            self.rules.see(Heartbeat(self.bridge, self.now - self.delay, pose), self.now)
            command = self.rules.tick(self.now)
            self.model.advance(np.array([command]), TICK)
        return round(math.hypot(*command), 6)


def test_a_car_waits_to_be_armed_then_drives_to_the_wall():
    loop = Loop(armed=False)
    assert (loop.run(1), loop.rules.status.hold) == (0, "disarmed")
    loop.rules.obey(Order("arm", 1))
    assert (loop.run(TICK), loop.run(1)) == (0.02, 0.2)
    assert loop.run(20) == 0
    assert 2.7 < loop.model.poses[0, 0] < 3 - 0.16


@pytest.mark.parametrize("timeout", [0.15, 0.3, 1.0])
def test_zero_comes_within_the_timeout_and_not_much_sooner(timeout):
    loop = Loop(timeout=timeout)
    loop.run(1)
    loop.heading = None
    assert loop.run(0.6 * timeout) == 0.2
    assert loop.run(0.3 * timeout) == 0


def test_messages_that_keep_coming_but_late_do_not_count():
    loop = Loop()
    assert loop.run(2) == 0.2
    loop.delay = 0.5
    assert (loop.run(1), loop.rules.status.hold) == (0, "no heartbeat from the operator")


def test_a_stop_outlasts_arming():
    loop = Loop()
    loop.rules.obey(Order("stop"))
    loop.rules.obey(Order("arm", 1))
    assert loop.run(1) == 0
    loop.rules.obey(Order("release"))
    assert loop.run(1) == 0.2


def test_a_new_operator_must_arm_anew():
    loop = Loop()
    loop.bridge = 2
    assert (loop.run(1), loop.rules.status.hold) == (0, "disarmed")
    loop.rules.obey(Order("arm", 2))
    assert loop.run(1) == 0.2


@pytest.mark.parametrize(
    ("pose", "reason"), [(Pose(3.1, 0, 0), "outside the arena"), (Pose(0, 0, 0, 1.0), "tipped")]
)
def test_a_car_out_of_place_is_held(pose, reason):
    loop = Loop()
    loop.view, loop.heading = lambda *_: pose, math.pi
    assert loop.run(1) == 0
    assert reason in loop.rules.status.hold


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x, y, yaw: Pose(x, y, yaw + math.pi), id="backwards"),
        pytest.param(lambda x, y, yaw: Pose(x, y, yaw + math.pi / 2), id="sideways"),
        pytest.param(lambda x, y, yaw: Pose(0, 0, 0), id="another car's body"),
    ],
)
def test_a_car_that_does_not_go_where_it_is_sent_is_given_up(view):
    loop = Loop()
    loop.view = view
    with pytest.raises(RunError, match="yaw_offset"):
        loop.run(5)
    assert math.hypot(*loop.model.poses[0, :2]) < 0.3


def test_raised_wheels_may_spin():
    loop = Loop(raised=True)
    loop.view = lambda *_: Pose(0, 0, 0)
    assert loop.run(5) == 0.2


def test_a_battery_may_sag_but_not_stay_low():
    loop = Loop()
    loop.telemetry = Telemetry(volts=9.7)
    assert loop.run(1) == 0.2
    with pytest.raises(RunError, match=r"low battery: 9\.7 V"):
        loop.run(2)


def test_a_board_that_falls_silent_is_reported():
    loop = Loop()
    loop.telemetry = None
    with pytest.raises(RunError, match="on port has gone silent"):
        loop.run(3)


def test_a_board_that_never_answers_is_reported():
    rules = Rules(
        Plan("a", Cars(), Car(port="port"), GuardEndpoint("")), load_board("yahboom"), 0.0
    )
    assert rules.tick(19.0) == (0, 0, 0)
    with pytest.raises(RunError, match="no yahboom board answers on port"):
        rules.tick(21.0)


def test_a_wheeltec_is_left_to_finish_its_self_test():
    loop = Loop("wheeltec")
    assert (loop.run(12), loop.run(2)) == (0, 0.2)
