"""What a behavior knows of its agent and its run. None of it changes from step to step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_type_hints

from marcnet.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Context:
    """A behavior's `context`. Before a run, only the first group is filled in."""

    source: str = "FILE"  # the topology file, for messages
    lockstep: bool = True
    training: bool = False  # whether this is `marcnet train`
    circle: bool = False  # states are headings, and a row jumps by 2π as it passes behind ours
    span: tuple[float, float] = (0.0, 1.0)  # the usual range of a component

    # Known to `admit` too.
    shape: tuple[int] = (1,)  # of one agent's state
    rounds: int | None = None  # how many steps this agent will take, if that is known
    agents: tuple[str, ...] = ()  # the names of all the run's agents
    always_faulty: bool = False  # whether a fault hides the honest behavior throughout
    # The faulty neighbors that the graph is known to tolerate, for a class that sets
    # `needs_tolerated_faults`. An array, in a batch whose members' graphs differ in it.
    tolerated_faults: Any = 0

    # In a batch, each of these has the batch's axis at its end.
    batch: tuple[int, ...] = ()
    name: Any = ""
    senders: Any = ()
    receivers: Any = ()
    edges: Mapping[str, Array] = field(default_factory=dict)  # the graph's data on incoming links
    pinned: Any = None  # which senders the topology says to trust
    truly_faulty: Any = None  # which senders have a fault: for oracle baselines, not real laws
    pace: Any = 1.0  # this agent's steps for each of a sender's, by their stated rates
    led: bool = False  # whether some pinned agent, a sender or not, may move


class Shortcuts:
    """The parts of the context that most laws use, as attributes of the behavior itself."""

    name: Any
    senders: Any
    receivers: Any
    edges: Mapping[str, Array]
    pinned: Array
    shape: tuple[int]
    batch: tuple[int, ...]
    rounds: int | None = None
    circle: bool = False
    led: bool = False


def give(context: Context, behavior: Any) -> None:
    behavior.context = context
    for name in _SHORTCUTS:
        setattr(behavior, name, getattr(context, name))


_SHORTCUTS = tuple(get_type_hints(Shortcuts))
