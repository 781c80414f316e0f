import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marcnet.core.agreement import spread, together


@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(1, 9), st.booleans(), st.floats(0, 4))
def test_spread_is_the_largest_distance_between_two_agents(seed, size, agents, circle, scale):
    draws = np.random.default_rng(seed)
    points = draws.uniform(-4, 4) + draws.uniform(-scale, scale, (size, agents, 6))
    offsets = points[:, :, None] - points[:, None]
    if circle:
        offsets = np.angle(np.exp(1j * offsets))
    expected = np.linalg.norm(offsets, axis=0).max(axis=(0, 1))
    assert spread(points, circle) == pytest.approx(expected, abs=1e-9)
    for tolerance in (0.1, 1, 3):
        assert together(points, tolerance, circle).tolist() == (expected < tolerance).tolist()
