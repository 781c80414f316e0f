"""One learner, its worlds and its scores."""

import math
from collections import Counter
from random import Random

import numpy as np
import pytest

from marcnet.behaviors.q_table import QTable
from marcnet.behaviors.q_table.learner import Hyperparameters, Learner
from marcnet.behaviors.q_table.scores import summarize_scores
from marcnet.behaviors.q_table.worlds import Numbering, World
from marcnet.faults.corrupt import Corrupt
from marcnet.testing import check_behavior

gymnasium = pytest.importorskip("gymnasium")


class Corridor:
    """From state 0 to 1, and then to the goal."""

    def reset(self):
        return 0

    def step(self, state, action):
        return 1, float(state), state == 1, False


def test_a_step_updates_one_entry_and_combines_it():
    rules = Hyperparameters(2, 0.5, 0.9, 0, 0, 0, max_steps=9, goal_reward=1, evidence_rate=0.1)
    learner = Learner(rules, Corridor(), Random(1), neighbors=1)
    learner.own_weight, learner.heard = 0.75, [(0, 0.25)]
    table = np.array([[1.0], [2.0], [10.0], [4.0]])
    learner.step(table, table, lambda *_: 7.0, 0)
    adapted = 2 + 0.5 * (0.9 * 10 - 2)
    assert table.ravel().tolist() == [1, 0.75 * adapted + 0.25 * 7, 10, 4]
    assert (learner.deviation, learner.excess) == ([0.1 * (7 - 2)], [7 - adapted])

    learner.step(table, table, lambda *_: 7.0, 0)
    assert table[2, 0] == 0.75 * (10 + 0.5 * (1 - 10)) + 0.25 * 7  # nothing follows the goal
    assert learner.successes.tolist() == [1]


def test_exploration_decays_with_each_episode_and_a_cut_one_fails():
    rules = Hyperparameters(2, 0.5, 0.9, 1, 0.2, 0.1, max_steps=1, goal_reward=0, evidence_rate=0)
    learner, table = Learner(rules, Corridor(), Random(1), neighbors=0), np.zeros((4, 1))
    for _ in range(5):
        learner.step(table, table, None, 0)
    assert learner.exploration == pytest.approx(0.2 + 0.8 * math.exp(-0.5))
    assert learner.successes.tolist() == [0] * 5


@pytest.mark.parametrize(("state", "action"), [(0, 0), (18, 2), (62, 2)])
def test_the_lake_moves_as_gymnasiums_does(state, action):
    game, env = (
        World("FrozenLake8x8-v1", False, {}).game(0, Random(1)),
        gymnasium.make("FrozenLake8x8-v1"),
    )
    env.reset(seed=1)
    ours, theirs = Counter(), Counter()
    for _ in range(2000):
        env.unwrapped.s = state
        theirs[env.unwrapped.step(action)[:3]] += 1 / 2000
        ours[game.step(state, action)[:3]] += 1 / 2000
    assert ours == pytest.approx(theirs, abs=0.05)


def test_every_discrete_space_is_numbered_one_to_one():
    spaces = gymnasium.spaces
    parts = spaces.Discrete(3, start=-1), spaces.Discrete(2)
    for space in (parts[0], spaces.Tuple(parts), spaces.MultiDiscrete([2, 3], start=[5, 0])):
        numbering = Numbering(space, "these")
        elements = [numbering.element(number) for number in range(numbering.count)]
        assert all(map(space.contains, elements))
        assert [*map(numbering.number, elements)] == [*range(numbering.count)]


def test_scores_cover_the_last_fifth_and_count_only_intact_voters():
    def result(last_two, unjust, caught):
        so_far = np.arange(1.0, 11)
        success = np.array([1] * 8 + last_two, float)
        tallies = {"votes": 10, "false_convictions": unjust, "broken_tried": 10}
        tallies["broken_convicted"] = caught
        return {"success": success, "return": success} | {k: n * so_far for k, n in tallies.items()}

    results = [result([1, 0], 1, 10), result([0, 0], 0, 5), result([0, 1], 9, 0)]
    scores = summarize_scores(results, np.array([False, False, True]))
    assert (scores["success_rate"], scores["intact_success_rate"]) == (1, 0.25)
    assert (scores["detections"], scores["false_convictions"]) == (0.75, 0.05)


@pytest.mark.parametrize("vote", ["corrected", "paper", "none"])
def test_it_keeps_the_contract_of_a_behavior(vote):
    check_behavior(QTable, env="FrozenLake-v1", vote=vote, vote_every=3)


@pytest.mark.parametrize(("mode", "wrapping"), [("inflate", QTable), ("randomize", None)])
def test_corrupt_keeps_the_contract_of_a_fault(mode, wrapping):
    check_behavior(Corrupt, wrapping=wrapping, mode=mode, lie=True)
