"""The members of `Behavior` that few laws need. docs/behaviors.md says when each is used."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, Literal

import numpy as np

from marcnet.core.arrays import Array


class _Reported:
    """What the agent's device reports. A law may still use the name for something of its own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, behavior: Any, owner: type | None = None) -> Any:
        if behavior is None:
            return self
        report, prefix = _report(behavior, self._name), f"{self._name}."
        if self._name in report:
            return report[self._name]
        parts = (key for key in report if key.startswith(prefix))
        return SimpleNamespace(**{key.removeprefix(prefix): report[key][()] for key in parts})


def _report(behavior: Any, member: str) -> Mapping[str, Array]:
    if (read := vars(behavior).get("_from_device")) is None:
        raise AttributeError(
            f"{type(behavior).__name__} uses self.{member}, which only an agent that drives a "
            "device has, from `setup` on; give it one, as with `car = {}`"
        )
    report: Mapping[str, Array] = read()
    return report


class OptionalHooks:
    pose = _Reported()  # x, y and yaw
    telemetry = _Reported()

    # A batch-safe class that reads `receivers` or sends them different things must say so.
    addresses_receivers: ClassVar[bool] = False
    steps_alone: ClassVar[bool] = False  # `step` runs even for an agent without neighbors
    seeks_agreement: ClassVar[bool] = True  # otherwise a summary leads with the metrics
    default_initial: ClassVar[float | None] = None  # instead of a draw, for every component
    hears: ClassVar[Literal["neighbors", "receivers", "honest"]] = "neighbors"  # links to add
    backlog: ClassVar[int] = 0  # `inbox.arrivals` has up to this many messages of each neighbor
    silence_means_unchanged: ClassVar[bool] = False  # so a neighbor's value never expires
    omniscient: ClassVar[bool] = False  # a fault that is given `overheard`; only in simulation
    requirements: ClassVar[tuple[str, ...]] = ()  # packages that `deploy` installs for the class
    needs_tolerated_faults: ClassVar[bool] = False  # `context.tolerated_faults` is worked out

    # Before a run. Raising `ValueError` refuses it.

    def validate(self) -> None:
        """Check the parameters. A `Path` among them may be changed to the file that is read."""

    def state_size(self) -> int | None:
        """How many components the state must have, if the parameters decide that."""
        return None

    def admit(self, name: str, senders: tuple[str, ...]) -> None:
        """Check that the class can serve this agent."""

    def describe(self) -> str | None:
        """One line on how the class is set up, for `check` and the start of a run."""
        return None

    def holds_still(self) -> bool:
        """Whether the state never moves, which makes a pinned agent an anchor, not a leader."""
        return False

    def preload(self) -> None:
        """Import what is heavy, so that all agents of a machine share it."""

    # During a run

    def sense(self) -> Any:
        """Read the world before a step, which finds the result in `inbox.sensed`.

        The result is logged, and replay uses the log. So keep nothing that `step` needs on `self`.
        """
        return None

    def drive(self, state: Array) -> Any:
        """The velocity after a step: (vx, vy) or (vx, vy, wz). By default, state is a heading."""
        return _report(self, "drive")["speed"] * np.array([np.cos(state[0]), np.sin(state[0])])

    def tamper(self, part: str, harm: Any) -> bool:
        """Let a fault harm an inner part, such as a sensor, until it passes None for `harm`.

        Returns whether this law has that part.
        """
        return False

    # After a run

    def results(self) -> Mapping[str, Array]:
        """Arrays to store once, when the agent ends."""
        return {}

    @classmethod
    def summarize(
        cls, means: Mapping[str, Array], results: Sequence[Mapping[str, Array]], faulty: Array
    ) -> Mapping[str, Any]:
        """A run's metrics, from each agent's `results` and its `metrics` over the last tenth.

        Agents are on axis 0, and a mean that an agent lacks is NaN. A value that is an array
        is a curve, which a sweep averages over its trials.
        """
        reported = {name: mean[~faulty & ~np.isnan(mean)] for name, mean in means.items()}
        return {name: values.mean() if values.size else np.nan for name, values in reported.items()}
