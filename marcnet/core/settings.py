"""The validated settings that an agent runs on."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from marcnet.core.arrays import Array
from marcnet.core.context import Context
from marcnet.core.proximity import Proximity

LARGEST = 1e100  # no value beyond this reaches a behavior, so its square is still finite

Finite = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[float, Meta(gt=0, le=LARGEST)]
NonNegative = Annotated[float, Meta(ge=0, le=LARGEST)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=1e-3, le=1e6)]
Count = Annotated[int, Meta(ge=1, le=2**40)]
Round = Annotated[int, Meta(ge=0, le=2**40)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the topology file."""


class RunSettings(Table, frozen=True):
    mode: Literal["async", "lockstep"] = "async"
    rate: Rate | None = None
    rounds: Count | None = None
    duration: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    record: Literal["all", "states", "metrics"] = "all"
    record_every: Count = 1
    tolerance: Positive = 0.1  # where a file leaves it out, it follows the initial range
    space: Literal["line", "circle"] = "line"
    episode: Count | None = None  # states are drawn anew after this many rounds
    training: bool = False  # `marcnet train` sets it
    trained_steps: Round = 0  # and, when it resumes, those that earlier runs took
    expiry: Count | None = None  # an agent's own steps for which a value stays usable
    deadline: Annotated[float, Meta(ge=0.05, le=1e6)] | None = None
    boot_timeout: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    transport: Literal["ipc", "tcp", "curve"] = "ipc"  # within a machine; between them, CURVE
    requirements: tuple[str, ...] = ()  # packages that `marcnet deploy` adds for plug-ins
    measure: str | None = None  # the user's function that says what a trial achieved

    @property
    def lockstep(self) -> bool:
        return self.mode == "lockstep"

    @property
    def logs_every(self) -> int:
        """While the run lasts. A measure must see every round, so its logs are thinned later."""
        return 1 if self.measure else self.record_every

    @property
    def has_gaps(self) -> bool:
        """Whether the finished logs lack the states of some rounds."""
        return self.record_every > 1 or self.record == "metrics"

    @property
    def circle(self) -> bool:
        return self.space == "circle"

    @property
    def span(self) -> tuple[float, float]:
        return (-math.pi, math.pi) if self.circle else (0.0, 1.0)

    def context(self, source: str, **more: Any) -> Context:
        return Context(source, self.lockstep, self.training, self.circle, self.span, **more)


class LinkEffects(Table, frozen=True):
    noise: NonNegative = 0.0
    loss: Probability = 0.0
    burst: Annotated[float, Meta(ge=1, le=1e9)] = 1.0  # mean length of a run of losses
    delay: NonNegative = 0.0
    jitter: NonNegative = 0.0
    duplicate: Probability = 0.0
    reorder: Probability = 0.0
    noise_on_fields: bool = False


class Plugin(Struct, frozen=True):
    kind: str  # as the user named it
    reference: str  # "module:Class" or "/path/file.py:Class"
    parameters: dict[str, Any]


class Window(Table, frozen=True):
    """The rounds in which a fault acts."""

    start: Round = 0
    stop: Round | None = None
    period: Count | None = None  # with this it comes and goes
    duty: Probability = 0.5

    def covers(self, round: int) -> bool:
        if round < self.start or (self.stop is not None and round >= self.stop):
            return False
        return self.period is None or (round - self.start) % self.period < self.duty * self.period


class Phase(Struct, frozen=True):
    fault: Plugin
    window: Window


Change = Literal["join", "leave", "restart"]


class Role(Struct, frozen=True):
    """How an agent acts. Agents with equal roles can share a batch."""

    behavior: Plugin
    phases: tuple[Phase, ...] = ()  # where windows overlap, the later phase acts
    rate: float | None = None
    rounds: int | None = None
    process_noise: float = 0.0
    pinned: bool = False
    restarts: int = 0
    schedule: tuple[tuple[int, Change], ...] = ()

    @property
    def faulty(self) -> bool:
        return bool(self.phases)

    @property
    def always_faulty(self) -> bool:
        windows = (phase.window for phase in self.phases)
        return any(each.start <= 1 and not each.stop and not each.period for each in windows)

    @property
    def starts_present(self) -> bool:
        comings = [change for _, change in self.schedule if change != "restart"]
        return comings[:1] != ["join"]

    def is_present_between(self, first: int, last: float) -> bool:
        """Whether the schedule has the agent present in any of these rounds."""
        present = {first: self.starts_present}
        for round, change in self.schedule:
            if change != "restart" and round <= last:
                present[max(round, first)] = change == "join"
        return any(present.values())

    @property
    def plugins(self) -> list[Plugin]:
        return [self.behavior, *(phase.fault for phase in self.phases)]


@dataclass(frozen=True)
class AgentConfig:
    """All that one agent, or one batch of like agents, is told. Link arrays are (neighbors,)."""

    run: RunSettings
    role: Role
    context: Context
    key: Array
    trial_key: Array
    link_keys: Array
    initial_low: Array  # (d,); the initial state is drawn between these two
    initial_high: Array
    effects: dict[str, Any]  # each of LinkEffects, as one number or a link array
    outages: list[tuple[int, Array, bool]]  # from this round, these links are down or not
    expiry: Any
    proximity: Proximity | None = None  # if links have a range

    @property
    def name(self) -> Any:
        return self.context.name

    @property
    def senders(self) -> Any:
        return self.context.senders

    @property
    def receivers(self) -> Any:
        return self.context.receivers

    @property
    def clock_rate(self) -> float | None:
        """The rate that turns seconds into this agent's rounds."""
        return self.run.rate if self.run.lockstep else self.role.rate
