"""Plain averaging: the baseline that any faulty neighbor can steer."""

from marcnet.core.arrays import Array, combine, frozen
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox


class Average(Behavior):
    """x += Σ (yⱼ − x) / (n + 1), over the n usable neighbors. Assumes that all are honest."""

    batch_safe = True
    _usable: Array | None = None

    def step(self, state: Array, inbox: Inbox) -> Array:
        if inbox.usable is not self._usable:  # while all are usable, it is the same array
            self._usable, self._shares = inbox.usable, frozen(inbox.usable / (inbox.count + 1.0))
        self.weights = self._shares
        moved: Array = state + combine(self._shares, inbox.values - state)
        return moved
