import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marcnet.errors import RunError
from marcnet.vehicles.boards import Board, Telemetry, load_board
from marcnet.vehicles.motion.model import CarModel
from marcnet.vehicles.protocol import GuardEndpoint, Heartbeat, Order, Plan
from marcnet.vehicles.safety.link import Command
from marcnet.vehicles.safety.rules import Rules
from marcnet.vehicles.settings import TICK, Arena, Car, Cars
from marcnet.vehicles.tracking import Pose


class Loop:
    """A guard's rules and a model car in virtual time. A test spoils one input at a time."""

    def __init__(
        self, board="yahboom", armed=True, real=True, volts=12.0, kinematics="mecanum", **options
    ):
        cars = Cars(arena=Arena((-3, 3), (-3, 3)), **options)
        car = Car("a board", "port", 1, start=(0, 0, 1), kinematics=kinematics)
        codec = load_board(board) if isinstance(board, str) else board
        self.model = CarModel(cars, {"a": car}, 0)
        self.rules = Rules(Plan("a", cars, car, GuardEndpoint(""), real), codec, 0.0)
        self.now, self.bridge, self.delay, self.heading = 0.0, 1, 0.0, 0.0
        self.speed, self.turn = math.inf, 0.0
        self.telemetry, self.view = Telemetry(volts=volts), Pose
        self.run(TICK)
        if armed:
            self.order("arm", 1)

    def order(self, action, bridge=0):
        self.rules.obey(Order(action, bridge, self.now), self.now)

    def run(self, seconds):
        """The speed last commanded."""
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            if self.telemetry:
                self.rules.report(self.telemetry, self.now)
            if self.heading is not None:
                self.rules.command(Command(self.heading, self.now, self.speed, self.turn))
            pose = self.view(*self.model.poses[0])
            self.rules.see(Heartbeat(self.bridge, self.now - self.delay, pose), self.now)
            command = self.rules.tick(self.now)
            self.model.advance(np.array([command]), TICK)
        return round(math.hypot(*command), 6)


def test_a_car_waits_to_be_armed_then_drives_to_the_wall():
    loop = Loop(armed=False)
    assert (loop.run(1), loop.rules.status.hold) == (0, "disarmed")
    loop.order("arm", 1)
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
    loop.order("stop")
    loop.order("arm", 1)
    assert loop.run(1) == 0
    loop.order("release")
    assert loop.run(1) == 0.2


def test_a_new_operator_must_arm_anew():
    loop = Loop()
    loop.bridge = 2
    assert (loop.run(1), loop.rules.status.hold) == (0, "disarmed")
    loop.order("arm", 2)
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
    assert rules.tick(7.0) == (0, 0, 0)
    with pytest.raises(RunError, match=r"no yahboom board answers on port; .* under 9\.6 V"):
        rules.tick(9.0)


def test_a_wheeltec_is_left_to_finish_its_self_test():
    loop = Loop("wheeltec", armed=False)
    assert (loop.run(12), "self-test" in loop.rules.status.unready) == (0, True)
    loop.run(2)
    loop.order("arm", 1)
    assert loop.run(1) == 0.2


class Plain(Board):
    """A user's board that says nothing of its battery."""

    def command(self, vx, vy, wz):
        return b""

    def feed(self, data):
        return []


@pytest.mark.parametrize(("full", "flat"), [(8.4, 6.7), (12.6, 10.1), (16.8, 13.5), (25.2, 20.3)])
@pytest.mark.parametrize("board", [Plain(), "wheeltec"])
def test_a_board_without_min_volts_has_the_level_of_its_battery(board, full, flat):
    loop = Loop(board, volts=full, real=False)
    loop.telemetry = Telemetry(volts=flat + 0.2)
    loop.run(3)
    loop.telemetry = Telemetry(volts=flat)
    with pytest.raises(RunError, match=f"low battery: {flat} V"):
        loop.run(3)


def test_a_board_that_reports_no_battery_drives_only_if_it_says_so():
    loop = Loop(Plain(), volts=None)
    assert (loop.run(1), "min_volts = 0" in loop.rules.status.hold) == (0, True)
    assert Loop(type("Mains", (Plain,), {"min_volts": 0})(), volts=None).run(1) == 0.2


def test_a_yahboom_that_shuts_down_is_explained_by_its_battery():
    loop = Loop(armed=False, volts=13.4)
    assert "over the board's 13.0 V" in loop.rules.board.unready(loop.now, armed=False)
    loop.telemetry = None
    with pytest.raises(RunError, match=r"silent \(.*13\.4 V.*until it is reset"):
        loop.run(3)


def test_a_disabled_wheeltec_is_not_blamed_on_its_switch_alone():
    loop = Loop("wheeltec", armed=False, volts=24.0)
    loop.telemetry = Telemetry(volts=24.0, disabled=True)
    loop.run(14)
    assert "self-test failed" in loop.rules.status.unready
    loop.telemetry = Telemetry(volts=19.5, disabled=True)
    loop.run(1)
    assert "disabled: low battery: 19.5 V" in loop.rules.status.unready


SPOILERS = {"heading": None, "delay": 99.0, "view": lambda *_: None}


def hold_for(loop, seconds, name, spoiled):
    good = getattr(loop, name)
    setattr(loop, name, spoiled)
    assert loop.run(seconds) == 0
    setattr(loop, name, good)


@pytest.mark.parametrize(("name", "spoiled"), [*SPOILERS.items(), ("heading", math.nan)])
def test_after_a_long_hold_a_real_car_waits_to_be_armed_again(name, spoiled):
    loop, emulated = Loop(), Loop(real=False)
    for each in (loop, emulated):
        each.run(1)
        hold_for(each, 2, name, spoiled)
        assert each.run(1) == 0.2
        hold_for(each, 4, name, spoiled)
    assert (loop.run(1), loop.rules.status.lapsed, emulated.run(1)) == (0, True, 0.2)
    loop.order("stop")
    loop.order("release")
    assert loop.run(1) == 0
    loop.order("arm", 1)
    assert loop.run(1) == 0.2


@pytest.mark.parametrize("pose", [Pose(3.1, 0, 0), Pose(0, 0, 0, 1.0)])
def test_a_car_that_is_put_back_by_hand_does_not_set_off(pose):
    loop = Loop()
    loop.run(1)
    hold_for(loop, 1, "view", lambda *_: pose)
    assert (loop.run(1), loop.rules.status.lapsed) == (0, True)


@pytest.mark.parametrize(("wait", "speed"), [(10, 0.2), (20, 0)])
def test_an_agent_has_some_time_for_its_first_step(wait, speed):
    loop = Loop(armed=False)
    loop.rules = Rules(Plan("a", Cars(), Car(), GuardEndpoint("")), load_board("yahboom"), loop.now)
    loop.heading = None
    loop.run(1)
    loop.order("arm", 1)
    loop.run(wait)
    loop.heading = 0.0
    assert loop.run(1) == speed


def test_a_release_ends_a_stop_of_any_length():
    loop = Loop()
    loop.order("stop")
    assert (loop.run(10), loop.rules.status.standing) == (0, True)
    loop.order("release")
    assert (loop.run(1), loop.rules.status.standing) == (0.2, False)


@given(st.lists(st.integers(0, 3), max_size=8))
def test_no_late_or_repeated_release_undoes_a_later_stop(arrivals):
    loop = Loop()
    earlier = []
    for action in ("stop", "release", "arm", "release"):
        earlier.append(Order(action, 1, loop.now))
        loop.run(TICK)
    loop.order("stop")
    for index in arrivals:
        loop.rules.obey(earlier[index], loop.now)
        assert loop.run(TICK) == 0


def test_a_heartbeat_that_was_overtaken_does_not_lift_a_stop():
    loop = Loop()
    loop.run(1)
    pose = Pose(*loop.model.poses[0])
    loop.rules.see(Heartbeat(1, loop.now, pose, halted=True, number=2), loop.now)
    loop.rules.see(Heartbeat(1, loop.now, pose, number=1), loop.now)
    assert loop.rules.tick(loop.now + TICK) == (0, 0, 0)
