"""Cars that turn: differential ones, and mecanum ones whose law asks for it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marcnet.errors import RunError
from marcnet.vehicles.motion.limits import distances, other_positions, wall_distances
from marcnet.vehicles.motion.model import CarModel
from marcnet.vehicles.motion.simulated import SimulatedCars
from marcnet.vehicles.motion.steering import Steering
from marcnet.vehicles.settings import TICK, Arena, Car, Cars
from marcnet.vehicles.tracking import Pose
from tests.vehicles.safety.test_rules import Loop

ROOM = Arena((-2.5, 2.5), (-2, 2))
KINDS = ["mecanum", "differential"]


def command(heading, speed=0.2, turn=0.0, differential=True, at=(0, 0, 0), **options):
    steering, wish = (
        Steering(Cars(arena=ROOM, **options), [differential]),
        np.array([[heading], [speed], [turn]]),
    )
    return steering.steer(wish[0], np.array([at], float), np.zeros((1, 0, 2)), 10, *wish[1:])[0]


def test_steering_by_hand():
    assert command(0) == pytest.approx([0.2, 0, 0])
    assert command(math.pi) == pytest.approx([-0.2, 0, 0])
    assert command(math.pi / 2) == pytest.approx([0, 0, 2])  # on the spot, at cars.turn_rate
    assert command(-math.pi / 6, 0.1) == pytest.approx([0.05 * 3**0.5 / math.cos(0.2), 0, -0.625])
    assert command(0.1, speed_step=0.2) == pytest.approx([0.2, 0, 2.5 * math.sin(0.1)])
    assert command(0, speed=9, turn=-9)[[0, 2]] == pytest.approx([0.2, -2])
    assert command(0, speed=0, turn=1, differential=False) == pytest.approx([0, 0, 1])
    assert command(math.nan, turn=1) == pytest.approx([0, 0, 0])


def test_a_differential_car_cannot_slide_and_drives_a_circle():
    model = CarModel(
        Cars(slip=0, lag=1e-6), {"a": Car(start=(0, 0, 0), kinematics="differential")}, 0
    )
    for _ in range(1000):
        model.advance(np.array([[0.2, 0.3, 1.0]]), math.pi / 2000)
    assert model.poses[0] == pytest.approx([0.2, 0.2, math.pi / 2], abs=1e-3)
    assert model.odometry[0] == pytest.approx([0.2, 0, 1])


def test_a_mixed_fleet_travels_together_and_no_mecanum_car_is_changed_by_that():
    def drive(kinds):
        fleet = {
            str(n): Car(start=(0, 3 * n - 3, n + 2), kinematics=k) for n, k in enumerate(kinds)
        }
        cars = SimulatedCars(Cars(), fleet, honest=fleet, tolerance=0.1, seed=1, trials=range(20))
        cars.advance(np.full((3, 20), 0.5), 10)
        return cars

    mixed, plain = drive([*KINDS, KINDS[1]]), drive(KINDS[:1] * 3)
    np.testing.assert_allclose(mixed.poses[0], plain.poses[0], atol=1e-12)
    assert mixed.poses[1:, 2] == pytest.approx(np.full((2, 20), 0.5), abs=0.03)
    assert (mixed.metrics()["travel_seconds"] > 5).all()


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(KINDS), min_size=4, max_size=4),
    st.sampled_from([0.2, 0.5]),
    st.sampled_from([0.15, 0.3, 1.0]),
    st.sampled_from([1.0, 5.0]),
    st.integers(0, 1000),
)
def test_no_wish_makes_cars_collide_or_leave_though_they_drive_blind(
    kinds, speed, timeout, turn_rate, seed
):
    cars = Cars(arena=ROOM, speed=speed, timeout=timeout, turn_rate=turn_rate)
    fleet = {str(n): Car(kinematics=kind) for n, kind in enumerate(kinds)}
    rng, trials = np.random.default_rng(seed), 40
    model, steering = (
        CarModel(cars, fleet, seed, range(trials)),
        Steering(cars, [k != "mecanum" for k in kinds], (trials,)),
    )
    stale_in, body = np.full((4, trials), -1), np.zeros((4, 3, trials))
    for tick in range(700):
        places = model.poses[:, :2]
        if tick % 100 == 0:
            aim, turns = rng.integers(3, size=trials), rng.choice([-9, 0, 9], (4, trials))
            swerve = rng.normal(0, 0.7, (4, trials))
        way = np.where(aim, places, np.roll(places, 1, axis=0) - places)  # a wall, or a car
        headings = np.arctan2(way[:, 1], way[:, 0]) + swerve
        # Now and then a board keeps its command for a whole time-out, and only then gets zero.
        stale_in = np.where(
            (stale_in < 0) & (rng.random((4, trials)) < 0.02), round(timeout / TICK), stale_in - 1
        )
        headings[stale_in == 0] = np.nan
        fresh = steering.steer(headings, model.poses, other_positions(places), TICK, None, turns)
        body = np.where(stale_in[:, None] > 0, body, fresh)
        model.advance(body, TICK)
        assert distances(places).min() > cars.diameter
        assert wall_distances(cars, places).min() > cars.diameter / 2


@pytest.mark.parametrize("kinematics", KINDS)
@pytest.mark.parametrize(("speed", "turn"), [(0.0, 2.0), (0.2, -2.0), (0.2, 0.0)])
def test_a_car_that_turns_is_not_stuck(kinematics, speed, turn):
    loop = Loop(kinematics=kinematics)
    loop.heading, loop.speed, loop.turn = -2.0, speed, turn
    loop.run(12)
    assert loop.rules.status.hold is None
    assert (math.hypot(*loop.model.poses[0, :2]) > 0.1) == (speed > 0)


@pytest.mark.parametrize("view", [lambda *_: Pose(0, 0, 0), lambda x, y, yaw: Pose(x, y, -yaw)])
def test_a_car_that_does_not_turn_as_it_is_told_is_given_up(view):
    loop = Loop(kinematics="differential")
    loop.view, loop.speed, loop.turn = view, 0.0, 1.0
    with pytest.raises(RunError, match=r"told to turn 1\d\d°, but tracked turning"):
        loop.run(5)
