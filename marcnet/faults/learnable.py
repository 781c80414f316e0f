"""The learnable faulty node of Hou, Wang, Wang and Chen, "Reinforcement Learning Based Multi-Agent
Resilient Control: From Deep Neural Networks to an Adaptive Law".
"""

import numpy as np
from msgspec.structs import replace

from marcnet.core.arrays import Array, length, wrap
from marcnet.core.inbox import Inbox
from marcnet.core.settings import Positive
from marcnet.faults.motion import Motion
from marcnet.learning.behavior import Learning
from marcnet.learning.recipe import PAPER


class Learnable(Learning, Motion):
    """Hears every honest agent, and learns by DDPG which state keeps them apart.

        x = actor(x, the honest agents' states),   between 0 and 1
        r = 100 · (0.5 − exp(−sharpness · Σ|yᵢ − yⱼ|)),   over pairs of honest agents

    Several such agents hear the same states, so they share the reward without sending it. An
    action shows in the reward two rounds later, so this learner needs a discount above 0.
    """

    batch_safe = True
    hears = "honest"
    kind = "learnable"
    fast = replace(
        PAPER,
        hidden=16,
        discount=0.8,
        tracking=0.05,
        actor_rate=1e-3,
        critic_rate=1e-2,
        exploration=0.3,
        reward_scale=0.01,
        restraint=0.0005,
    )

    # The paper's 20 leaves nothing to learn: among seven agents, noise alone earns nearly all of
    # the reward. So the fast preset takes 1 / pairs.
    sharpness: Positive | None = None

    def outputs(self, neighbors: int) -> int:
        return self.shape[0]

    def step(self, state: Array, inbox: Inbox) -> Array:
        honest = ~self.context.truly_faulty
        if self.learns:
            self.reward = self._discord(inbox.values, honest & inbox.usable)
        chosen = self.choose(state, np.where(honest[:, None], inbox.values, state))
        return self.context.span[0] + self.width * chosen

    def _discord(self, values: Array, counted: Array) -> Array:
        first, second = np.triu_indices(len(values), 1)
        gaps, pairs = values[first] - values[second], counted[first] & counted[second]
        distances = length(wrap(gaps) if self.circle else gaps) / self.width
        usual = 20.0 if self.preset == "paper" else 1 / np.maximum(pairs.sum(axis=0), 1)
        total = (distances * pairs).sum(axis=0)
        earned: Array = 100 * (0.5 - np.exp(-(self.sharpness or usual) * total))
        return earned
