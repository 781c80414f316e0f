import math

import numpy as np
import pytest

from marcnet.errors import InputError
from marcnet.vehicles.motion.model import CarModel
from marcnet.vehicles.motion.score import Score
from marcnet.vehicles.motion.simulated import SimulatedCars
from marcnet.vehicles.motion.steering import Steering
from marcnet.vehicles.settings import TICK, Arena, Car, Cars

SIX = dict.fromkeys("012345", Car())
ROOM = Arena((-2, 2), (-1.5, 1.5))


def simulated(cars, trials, fleet=SIX):
    return SimulatedCars(cars, fleet, honest="2345", tolerance=0.1, seed=1, trials=trials)


def steer_one(cars, heading, at=(0, 0), others=(), previous=(0, 0), dt=10):
    others = np.array(others, dtype=float).reshape(1, -1, 2)
    poses = np.array([[*at, 0.0]])
    steering = Steering(cars, [False])
    steering.velocity[0] = previous
    steering.steer(np.array([heading]), poses, others, dt)
    return pytest.approx(steering.velocity[0].tolist(), abs=1e-9), steering.limited[0]


def test_steering_by_hand():
    assert steer_one(Cars(), math.pi / 2) == ([0, 0.2], False)
    assert steer_one(Cars(), 0, dt=0.02) == ([0.02, 0], True)
    assert steer_one(Cars(), math.nan, previous=(0.2, 0), dt=0.02) == ([0, 0], True)
    assert steer_one(Cars(), 0, previous=(3, 0), dt=0.02) == ([0.5, 0], True)


def test_a_car_stops_at_a_wall_and_may_leave_it():
    assert steer_one(Cars(arena=ROOM), 0.5, at=(1.8, 0)) == ([0, 0], True)
    assert steer_one(Cars(arena=ROOM), math.pi, at=(1.8, 0)) == ([-0.2, 0], False)


def test_a_car_slides_round_another():
    assert steer_one(Cars(), math.pi / 6, others=[(0.5, 0)]) == ([0, 0.1], True)


def test_quantizing():
    assert steer_one(Cars(directions=4), 1.0) == ([0, 0.2], False)
    assert (
        steer_one(Cars(directions=5), -3.0 + math.tau)[0]
        == steer_one(Cars(directions=5), -3.0)[0].expected
    )
    assert steer_one(Cars(speed_step=0.075), 0) == ([0.15, 0], False)
    assert steer_one(Cars(speed_step=0.05, arena=ROOM), 0, at=(1.73, 0)) == ([0.1, 0], True)


def test_a_car_facing_north_goes_east_by_driving_to_its_right():
    poses, nobody = np.array([[0, 0, math.pi / 2]]), np.zeros((1, 0, 2))
    command = Steering(Cars(), [False]).steer(np.zeros(1), poses, nobody, 10)
    assert command[0] == pytest.approx([0, -0.2, 0])


def test_wheels_lag_and_slip():
    ideal, slipping = (CarModel(Cars(slip=s), {"a": Car(start=(0, 0, 0))}, 0) for s in (0, 0.2))
    for model in (ideal, slipping):
        for _ in range(100):
            model.advance(np.array([[0.2, 0, 0]]), 0.001)
    assert ideal.odometry[0] == pytest.approx([0.2 * (1 - math.exp(-1)), 0, 0])
    assert slipping.odometry == pytest.approx(ideal.odometry)
    assert 0.8 < slipping.poses[0, 0] / ideal.poses[0, 0] < 0.99


@pytest.mark.parametrize("aim", ["centre", "fixed", "erratic"])
@pytest.mark.parametrize("options", [{}, {"speed": 0.5, "directions": 8, "speed_step": 0.05}])
def test_no_heading_makes_cars_collide_or_leave(aim, options):
    cars, rng = simulated(Cars(arena=ROOM, **options), range(50)), np.random.default_rng(0)
    headings = rng.uniform(-math.pi, math.pi, (6, 50))
    for _ in range(60):
        if aim == "centre":
            headings = np.arctan2(-cars.poses[:, 1], -cars.poses[:, 0])
        elif aim == "erratic":
            headings += rng.normal(0, 0.7, headings.shape)
        cars.advance(headings, 0.25)
    metrics = cars.metrics()
    assert not metrics["collisions"].any()
    assert not metrics["arena_exits"].any()
    assert 0.45 < metrics["closest"].min() < 0.7


def test_honest_cars_travel_together_across_the_seam():
    cars, rng = simulated(Cars(), range(200)), np.random.default_rng(0)
    for _ in range(400):
        headings = rng.choice([-1, 1], (6, 200)) * (math.pi - 0.01)
        headings[:2] = rng.uniform(-math.pi, math.pi, (2, 200))
        cars.advance(headings, 0.02)
    assert cars.metrics()["travel_agreed"].all()


def test_a_trial_is_the_same_alone_and_in_a_batch_at_any_rate():
    batch, alone = simulated(Cars(arena=ROOM), [4, 7]), simulated(Cars(arena=ROOM), 7)
    headings = np.array([0, 3, 1, 1, 1, 1.0])
    batch.advance(np.stack([-headings, headings], axis=1), 4.0)
    for _ in range(800):
        alone.advance(headings, 0.005)
    np.testing.assert_allclose(batch.poses[..., 1], alone.poses, atol=1e-12)
    for name, figures in batch.metrics().items():
        assert figures[1] == pytest.approx(float(alone.metrics()[name]))


@pytest.mark.parametrize(
    ("velocities", "expected"),
    [
        ([(0, 0.2), (0, 0.2)], {"travel_agreed": 1, "travel_speed": 0.2, "collisions": 0}),
        ([(0, 0.1), (0, 0.1)], {"travel_agreed": 0, "travel_speed": 0.1}),
        ([(0.2, 0), (-0.2, 0)], {"travel_agreed": 0, "travel_spread": math.pi, "collisions": 2}),
        ([(0, 0), (1, 0)], {"arena_exits": 1, "closest": 1.02}),
    ],
)
def test_the_score_goes_by_positions_whatever_the_headings_say(velocities, expected):
    positions = np.array([[0.0, 0], [1, 0]])
    score = Score(Cars(arena=ROOM), [True, True], 0.1, positions)
    for _ in range(150):
        positions = positions + TICK * np.array(velocities)
        score.update(positions, np.zeros(2), np.zeros(2, dtype=bool), TICK)
    assert {name: float(score.metrics()[name]) for name in expected} == pytest.approx(expected)


def test_cars_that_never_agree_have_no_travel_figure():
    cars = simulated(Cars(), 0)
    cars.advance(np.arange(6.0), 2.0)
    assert np.isnan(cars.metrics()["travel_spread"])
    assert not cars.metrics()["travel_agreed"]


def test_cars_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="enlarge the arena"):
        simulated(Cars(arena=Arena((0, 1), (0, 1))), 0)
    with pytest.raises(InputError, match="car a would start outside"):
        simulated(Cars(arena=ROOM), 0, {"a": Car(start=(5, 0, 0))})


def test_a_car_that_stands_is_not_travelling_at_heading_zero():
    positions = np.array([[0.0, 0.0], [2.0, 0.0], [4.0, 0.0]])
    score = Score(Cars(), [True] * 3, 0.1, positions)
    for _ in range(100):
        positions = positions + np.array([[0, 0.004], [0, 0.004], [0, 0]])
        score.update(positions, np.full(3, np.pi / 2), np.zeros(3, bool), 0.02)
    figures = score.metrics()
    assert (figures["travel_spread"], figures["travel_speed"]) == pytest.approx((0, 0.2))
