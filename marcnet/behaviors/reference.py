"""What a pinned agent does unless it is given a behavior of its own."""

from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox
from marcnet.core.settings import Finite


class Reference(Behavior):
    """Ignores its neighbors and moves by `slope` each round: an anchor, or a leader that ramps."""

    batch_safe = True
    steps_alone = True

    slope: Finite = 0.0

    def holds_still(self) -> bool:
        return not self.slope

    def step(self, state: Array, inbox: Inbox) -> Array:
        self.weights = inbox.usable * 0.0
        return state + self.slope
