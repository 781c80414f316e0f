"""The plug-in API: what a law or a fault is given, and what it may override."""

from collections.abc import Mapping
from typing import Any, ClassVar

from marcnet.core.arrays import Array
from marcnet.core.context import Context, Shortcuts
from marcnet.core.hooks import OptionalHooks
from marcnet.core.inbox import Inbox
from marcnet.core.message import Forgery, Message
from marcnet.core.overheard import Overheard
from marcnet.core.randomness import Generator


class Behavior(Shortcuts, OptionalHooks):
    """A law. Typed class attributes are parameters that the topology file may set."""

    # The class indexes arrays from the front only, so one instance can serve many agents.
    # Subclasses do not inherit this promise.
    batch_safe: ClassVar[bool] = False
    bookkeeping: ClassVar[tuple[str, ...]] = ()  # fields that no fault lies in and no noise hits

    context: Context = Context()
    rng: Generator
    shared_rng: Generator  # gives every agent of a trial the same numbers
    round: int = 0  # the step being taken, from 1
    time: float = 0.0  # seconds since the start; in lockstep round / rate, or the round
    weights: Array | None = None  # set it to report the weight that each neighbor was given
    done: bool = False  # set it to end this agent's run before its last round

    def __init__(self, **parameters: Any) -> None:
        vars(self).update(parameters)

    def setup(self, state: Array) -> Array | None:
        """Prepare for the first step. May return another initial state."""
        return None

    def begin_episode(self, state: Array) -> None:
        """`run.episode` has drawn the state anew. By default everything else starts over too."""
        self.setup(state)

    def step(self, state: Array, inbox: Inbox) -> Array:
        """Return the next state."""
        raise NotImplementedError

    def message(self, state: Array) -> Array | Message | None:
        """What to send after a step, and once before the first. None sends nothing."""
        return state

    def metrics(self) -> Mapping[str, Any]:
        """Numbers that describe this round, for the log and the summary."""
        return {}

    def close(self) -> None:
        """Release what `setup` took. Called once, however the agent ends, unless it is killed."""


class Fault(Behavior):
    """A behavior that wraps the agent's honest one, `inner`. What it leaves alone stays honest."""

    steps_alone = True
    deaf: ClassVar[bool] = False  # `step` ignores its inbox, so a sweep need not fill it
    inner: Behavior
    overheard: Overheard  # if it is `omniscient`: what the honest agents send in this round

    def step(self, state: Array, inbox: Inbox) -> Array:
        if len(inbox) or self.inner.steps_alone:
            state = self.inner.step(state, inbox)
        self.weights = self.inner.weights
        return state

    def message(self, state: Array) -> Array | Message | None:
        return self.inner.message(state)

    def forged(self, state: Array, value: Array) -> Message:
        """A lie: `value` takes the place of the honest one, and of each field but bookkeeping."""
        honest = self.inner.message(state)
        if not isinstance(honest, Message):
            return Forgery(value)
        kept = honest.fields.keys() & self.inner.bookkeeping
        return Forgery(value, **{name: honest.fields[name] for name in kept})
