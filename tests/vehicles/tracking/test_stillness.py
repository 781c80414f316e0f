import math

from hypothesis import given
from hypothesis import strategies as st

from marcnet.vehicles.settings import Cars
from marcnet.vehicles.tracking import Pose
from marcnet.vehicles.tracking.stillness import Stillness


def verdicts(poses):
    stillness, found = Stillness(Cars()), []
    for tick, pose in enumerate(poses):
        if pose:
            stillness.see(pose, 0.02 * tick)
        found.append(stillness.standing(0.02 * tick))
    return found


@given(st.floats(0.011, 3), st.floats(-4, 4), st.sets(st.integers(0, 99)), st.booleans())
def test_a_car_that_moves_or_spins_is_never_seen_to_stand(speed, heading, lost, spins):
    def pose(distance):
        along = Pose(distance * math.cos(heading), distance * math.sin(heading), 0)
        return Pose(0, 0, distance / 0.16) if spins else along

    speed = min(speed, 0.5) if spins else speed
    assert True not in verdicts(None if n in lost else pose(0.02 * n * speed) for n in range(100))


@given(st.lists(st.floats(-0.002, 0.002), min_size=30, max_size=30))
def test_a_car_stands_in_spite_of_noise_but_only_while_it_is_seen(noise):
    found = verdicts(
        [*(Pose(x, 0, math.pi * (-1) ** n) for n, x in enumerate(noise)), *[None] * 30]
    )
    assert (found[10], found[29], found[-1]) == (None, True, None)
