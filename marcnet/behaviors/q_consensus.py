"""Q-consensus: Algorithm 2 of Hou, Wang, Wang and Chen, "Reinforcement Learning Based Multi-Agent
Resilient Control: From Deep Neural Networks to an Adaptive Law".
"""

import numpy as np

from marcnet.core.arrays import Array, combine, length
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox
from marcnet.core.settings import NonNegative, Probability

STANDING = 50  # steps overdue, after which a value stands, as that of a neighbor that has finished


class QConsensus(Behavior):
    """Neighbors that stay near earn credibility, and weights follow credibility.

        rⱼ = exp(−|yⱼ − x| · (sharpness + sharpening · k))
        Qⱼ += η · (rⱼ − Qⱼ)
        x += Σ αⱼ · (yⱼ − x),   αⱼ = Qⱼ / ΣQ · n / (n + 1)

    In async mode, a value whose successor is overdue can lose credibility but not earn any, and
    its pull fades. Otherwise an agent drifts to a fault's repeated value, and then rewards the
    fault for being near.

    Assumes rooted honest agents, and states of about unit size.
    """

    batch_safe = True

    learning_rate: Probability = 0.01
    sharpness: NonNegative = 10.0
    sharpening: NonNegative = 0.1

    def setup(self, state: Array) -> None:
        self.credibility = np.ones(self.pinned.shape)
        self.follows = bool(self.pinned.any())
        self.usual_age = np.ceil(self.context.pace) - 1  # the most that a slower sender's gets

    def current_rate(self) -> float:
        """η falls to zero over the last fifth of a run. As printed, it would then turn negative."""
        if self.rounds is None:
            return self.learning_rate
        return self.learning_rate * min(1.0, max(0.0, 5 * (1 - self.round / self.rounds)))

    def step(self, state: Array, inbox: Inbox) -> Array:
        moved: Array = state + self.pull(inbox.values - state, inbox)
        return moved

    def pull(self, offsets: Array, inbox: Inbox) -> Array:
        """Σ αⱼ · offsetⱼ, once the offsets have changed each neighbor's credibility."""
        reward = np.exp(length(offsets) * -(self.sharpness + self.sharpening * self.round))
        if self.follows:
            reward[self.pinned] = 1.0
        change = inbox.mask(self.current_rate() * (reward - self.credibility))
        if not self.context.lockstep and np.count_nonzero(inbox.age):
            overdue = np.maximum(inbox.age - self.usual_age, 0.0)
            overdue *= overdue <= STANDING
            change = np.where(overdue > 0, np.minimum(change, 0), change)
            offsets = offsets / (1.0 + overdue)[:, None]
        self.credibility += change
        credible = inbox.mask(self.credibility + 1e-300)  # ΣQ would underflow in a long run
        share = inbox.count / (inbox.count + 1.0)
        self.weights = credible * (share / (np.add.reduce(credible) + (share == 0)))
        return combine(self.weights, offsets)
