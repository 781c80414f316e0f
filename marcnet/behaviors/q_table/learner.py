"""One agent's Q-learning, step by step.

A step touches one entry of each table, so this is plain Python: NumPy's calls would cost more
than the arithmetic, even for some tens of agents at once.
"""

import math
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from marcnet.behaviors.q_table.worlds import Game
from marcnet.core.arrays import Array


@dataclass(frozen=True, slots=True)
class Hyperparameters:
    actions: int
    learning_rate: float
    discount: float
    max_exploration: float
    min_exploration: float
    exploration_decay: float
    max_steps: int
    goal_reward: float
    evidence_rate: float


class Learner:
    """Plays episode after episode, and combines each entry that it updates with its neighbors'.

    Q̃ = Q(s, a) + α · (r + γ · max Q(s′, ·) − Q(s, a))
    Q(s, a) = c · Q̃ + Σ cⱼ · Qⱼ(s, a)
    """

    def __init__(self, rules: Hyperparameters, game: Game, random: Random, neighbors: int) -> None:
        self._rules, self._game, self._random = rules, game, random.random
        self.own_weight = 1.0
        self.heard: list[tuple[int, float]] = []  # each usable neighbor's row and weight
        self.deviation = [0.0] * neighbors  # moving average of |Qⱼ − Q|
        self.magnitude = 0.0  # moving average of |Q|
        self.excess = [0.0] * neighbors  # sum of Qⱼ − Q̃ since the last vote
        self.successes, self.returns = array("b"), array("f")  # of each episode
        self._begin_episode()

    def _begin_episode(self) -> None:
        rules = self._rules
        fading = math.exp(-rules.exploration_decay * len(self.successes))
        span = rules.max_exploration - rules.min_exploration
        self.exploration = rules.min_exploration + span * fading
        self._state, self._steps, self._return = self._game.reset(), 0, 0.0

    def _choose(self, values: list[float]) -> int:
        best = max(values)
        if values.count(best) == 1:
            return values.index(best)
        # Always taking the first of equals would pin an untaught agent against a wall.
        ties = [action for action, value in enumerate(values) if value == best]
        return ties[int(self._random() * len(ties))]

    def step(
        self, table: Array, acted_on: Array, shared: Callable[[int, int, int], float], column: int
    ) -> None:
        """Update `table[:, column]` in place. `shared(j, entry, column)` is neighbor j's value."""
        rules = self._rules
        actions = rules.actions
        first = self._state * actions
        if self._random() < self.exploration:
            action = int(self._random() * actions)
        else:
            action = self._choose(acted_on[first : first + actions, column].tolist())
        self._state, reward, terminated, truncated = self._game.step(self._state, action)

        entry, target = first + action, reward
        if not terminated:
            first = self._state * actions
            target += rules.discount * max(table[first : first + actions, column].tolist())
        before = table.item(entry, column)
        adapted = before + rules.learning_rate * (target - before)
        combined = self.own_weight * adapted
        deviation, excess, rate = self.deviation, self.excess, rules.evidence_rate
        self.magnitude += rate * (abs(before) - self.magnitude)
        for row, weight in self.heard:
            theirs = shared(row, entry, column)
            combined += weight * theirs
            deviation[row] += rate * (abs(theirs - before) - deviation[row])
            excess[row] += theirs - adapted
        table[entry, column] = combined

        self._steps += 1
        self._return += reward
        if terminated or truncated or self._steps == rules.max_steps:
            self.successes.append(bool(terminated) and reward >= rules.goal_reward)
            self.returns.append(self._return)
            self._begin_episode()
