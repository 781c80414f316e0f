"""D-DDPG: Algorithm 1 of Hou, Wang, Wang and Chen, "Reinforcement Learning Based Multi-Agent
Resilient Control: From Deep Neural Networks to an Adaptive Law".
"""

import numpy as np
from msgspec.structs import replace

from marcnet.core.arrays import Array, combine, length
from marcnet.core.inbox import Inbox
from marcnet.core.settings import Positive
from marcnet.learning.behavior import Learning
from marcnet.learning.recipe import PAPER

_FLOOR = 1e-6  # with it, an action of all zeros weighs the neighbors equally


class DDDPG(Learning):
    """An actor of the agent's own weighs its neighbors, and is rewarded for choosing near ones.

        a = actor(x, y₁, …, yₙ),   each aⱼ between 0 and 1
        x += Σ αⱼ · (yⱼ − x),   αⱼ = aⱼ / Σa · n / (n + 1)
        r = 100 · (exp(−sharpness · Σ αⱼ|yⱼ − x|) − 0.5)

    The paper takes α = a. That diverges, and with α = a / (n + 1) an agent earns the most by
    ignoring everyone. Assumes rooted honest agents, states of about unit size, and the neighbors
    and faults that it was trained with.
    """

    batch_safe = True
    kind = "d-ddpg"
    # The reward follows at once from the action, so nothing is gained by looking ahead. Left to
    # it, an agent drops all its honest neighbors but the nearest, and the group falls apart:
    # openness keeps them, steadiness judges a neighbor by its record, not by where it is now, and
    # restraint keeps tanh out of saturation, so that an early mistake can be undone.
    fast = replace(
        PAPER,
        hidden=16,
        discount=0.0,
        actor_rate=3e-3,
        critic_rate=1e-2,
        memory=1000,  # what the neighbors did before they had learned is best forgotten
        exploration=0.3,
        reward_scale=0.01,
        restraint=0.0005,
        openness=0.02,
        steadiness=0.1,
    )

    # The paper's 20 leaves the reward flat until the faults are nearly shut out, and then
    # punishes an honest neighbor for its noise. So the fast preset takes 3.
    sharpness: Positive | None = None

    def outputs(self, neighbors: int) -> int:
        return neighbors

    def step(self, state: Array, inbox: Inbox) -> Array:
        offsets = inbox.values - state
        self.weights = normalize(inbox.mask(self.choose(state, inbox.values) + _FLOOR), inbox.count)
        if self.learns:
            distances = length(offsets) / self.width
            usual = 20.0 if self.preset == "paper" else 3.0
            self.reward = reward(self.weights, distances, self.sharpness or usual)
        moved: Array = state + combine(self.weights, offsets)
        return moved


def normalize(actions: Array, neighbors: Array | int) -> Array:
    share = neighbors / (neighbors + 1.0)
    weights: Array = actions * (share / (np.add.reduce(actions) + (share == 0)))
    return weights


def reward(weights: Array, distances: Array, sharpness: float) -> Array:
    earned: Array = 100 * (np.exp(-sharpness * np.add.reduce(weights * distances)) - 0.5)
    return earned
