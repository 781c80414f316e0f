import numpy as np
import pytest

import marcnet
from marcnet.behaviors.trust import Trust
from marcnet.faults.pull import Pull
from marcnet.testing import check_behavior

ROUNDS = np.arange(200)


def told(run, agent):
    """What f sent in rounds 0 to 199."""
    return run.agent(agent).received[1:].ravel()


@pytest.mark.parametrize("two_faced", [False, True])
def test_keeps_the_contract(two_faced):
    check_behavior(Pull, wrapping=Trust, two_faced=two_faced)


def test_waits_at_its_offset_and_then_moves(with_fault):
    run = with_fault({"kind": "pull", "wait": 7, "speed": -0.5, "offset": 3})
    path = 2 + 3 - 0.5 * np.maximum(ROUNDS - 7, 0)
    assert told(run, "a") == pytest.approx(path) and told(run, "b") == pytest.approx(path)


def test_two_faced_it_pulls_its_receivers_apart(with_fault):
    run = with_fault({"kind": "pull", "offset": 1, "two_faced": True})
    away = 1 + 0.03 * np.maximum(ROUNDS - 10, 0)
    assert told(run, "a") == pytest.approx(2 + away) and told(run, "b") == pytest.approx(2 - away)


def test_a_late_one_sets_out_from_where_the_law_left_it(with_fault):
    run = with_fault({"kind": "pull", "start": 100, "wait": 5, "speed": 1})
    assert told(run, "a")[99:107] == pytest.approx([4, 4, 4, 4, 4, 4, 5, 6])


def test_a_negative_wait_is_refused(with_fault):
    with pytest.raises(marcnet.InputError, match=r"agents\.f\.fault\.wait"):
        with_fault({"kind": "pull", "wait": -1})
