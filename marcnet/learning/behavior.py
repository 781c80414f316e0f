"""What `d-ddpg` and `learnable` share: they learn in training, and follow a policy otherwise."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np
from msgspec import Meta

from marcnet.core.arrays import Array, wrap
from marcnet.core.behavior import Behavior
from marcnet.core.settings import NonNegative, Positive, Probability
from marcnet.errors import require
from marcnet.learning import policy as policies
from marcnet.learning.network import Actors, Widths, by_agent, untrained, widened
from marcnet.learning.recipe import PAPER, Recipe

if TYPE_CHECKING:
    from marcnet.learning.learner import Learner

_FARTHEST = 10.0  # an input is cut off here, so that a wild neighbor cannot overflow a network


class Learning(Behavior):
    """A subclass's `step` calls `choose`, and sets `reward` before the next `choose`."""

    kind: ClassVar[str]  # its name in a policy file
    fast: ClassVar[Recipe]

    policy: Path | None = None
    frozen: bool = False  # follow `policy` even while others train
    checkpoint: Path | None = None  # `marcnet train --resume` sets it
    preset: Literal["fast", "paper"] = "fast"
    # Each of these replaces the preset's value.
    hidden: Annotated[int, Meta(ge=1, le=1024)] | None = None
    discount: Annotated[float, Meta(ge=0, lt=1)] | None = None
    tracking: Probability | None = None
    actor_rate: Probability | None = None
    critic_rate: Probability | None = None
    minibatch: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    memory: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    exploration: Probability | None = None
    reward_scale: Positive | None = None
    restraint: NonNegative | None = None
    openness: NonNegative | None = None
    steadiness: NonNegative | None = None

    def outputs(self, neighbors: int) -> int:
        """How many numbers an action has."""
        raise NotImplementedError

    @property
    def learns(self) -> bool:
        return self.context.training and not self.frozen

    @property
    def width(self) -> float:
        """Of the span in which states usually lie."""
        low, high = self.context.span
        return high - low

    @cached_property
    def recipe(self) -> Recipe:
        given = {name: getattr(self, name) for name in Recipe.__struct_fields__}
        changes = {name: value for name, value in given.items() if value is not None}
        return msgspec.structs.replace(PAPER if self.preset == "paper" else self.fast, **changes)

    @cached_property
    def _stored(self) -> policies.Policy:
        path = self.checkpoint if self.learns else self.policy
        return policies.read(path) if path else {}

    def _widths(self, neighbors: int) -> Widths:
        inputs = (1 + neighbors) * self.shape[0]
        return inputs, self.recipe.hidden, self.recipe.hidden, self.outputs(neighbors)

    # Before a run

    def validate(self) -> None:
        # While it learns, `policy` may name the very folder that this run is to make.
        self.policy = None if self.learns else self._file("policy", self.policy)
        self.checkpoint = self._file("checkpoint", self.checkpoint)
        if self.recipe.memory < self.recipe.minibatch:
            raise ValueError(f"memory must hold a minibatch, which is {self.recipe.minibatch}")

    def _file(self, name: str, path: Path | None) -> Path | None:
        """The archive that a parameter names, directly or by the folder of its training run."""
        file = path / f"{name}.npz" if path and path.is_dir() else path
        if path and file and not file.exists():
            advice = "name the folder of a training run"
            if not path.exists() and path.suffix != ".npz":
                train = shlex.join(["marcnet", "train", self.context.source, "--out", str(path)])
                file, advice = path, f"{advice}, or make it with `{train}`"
            raise ValueError(f"{name}: there is no {file}; {advice}")
        return file

    def admit(self, name: str, senders: tuple[str, ...]) -> None:
        if not (senders or self.steps_alone):
            return
        trained = self._stored.get((self.kind, name))
        misfit = trained and self._misfit(trained.entry, senders)
        train = f"marcnet train {shlex.quote(self.context.source)}"
        if self.learns:
            require("training", "learn", "torch")
            if trained and "buffer" not in trained.arrays:
                raise ValueError(f"{self.checkpoint} is a policy, not a checkpoint; use --resume")
            if misfit:
                raise ValueError(
                    f"{self.checkpoint} {misfit}; resume with the file and the settings that "
                    "began the training"
                )
        elif self.context.always_faulty and not self.steps_alone:
            pass  # a fault hides this law from first round to last
        elif self.policy is None:
            raise ValueError(
                f"{self.kind} has no policy yet; run `{train}`, with the same --set options if "
                "any, and it prints the command that uses the new policy"
            )
        elif misfit or not trained:
            problem = misfit or f"has no {self.kind} actor for agent {name}"
            raise ValueError(f"{self.policy} {problem}; make one that fits with `{train}`")

    def _misfit(self, entry: policies.Entry, senders: tuple[str, ...]) -> str | None:
        if entry.senders != senders:
            return (
                f"was trained with agent {entry.agent} hearing {', '.join(entry.senders)}, "
                f"but here it hears {', '.join(senders)}"
            )
        if entry.size != self.shape[0]:
            return f"was trained on states of size {entry.size}, not {self.shape[0]}"
        if entry.span != self.context.span:
            return "was trained in another run.space"
        wanted = self._widths(len(senders))
        if entry.widths[::3] != wanted[::3] or (self.learns and entry.widths != wanted):
            return f"has layers of {entry.widths} units, not {wanted}"
        return None

    def preload(self) -> None:
        if self.learns:
            import_module("marcnet.learning.learner")
        _ = self._stored

    # During a run

    def setup(self, state: Array) -> None:
        self.preload()
        self.reward: Array = np.full(self.batch, np.nan)
        self.steps = 0
        self._last: tuple[int, Array, Array] | None = None  # round, observation and action

    def begin_episode(self, state: Array) -> None:
        self._last = None  # the new states are no consequence of the last action

    def _fitting(self, column: int) -> policies.Trained | None:
        """What is stored for one agent of the batch."""
        trained = self._stored.get((self.kind, np.ravel(self.name)[column]))
        senders = tuple(self.senders[:, column] if self.batch else self.senders)
        return trained if trained and not self._misfit(trained.entry, senders) else None

    # These two are made at the first step, since the law inside a fault may never take one.

    @cached_property
    def _learner(self) -> Learner:
        from marcnet.learning.learner import Learner

        learner = Learner(self.recipe, self._widths(len(self.senders)), self.rng)
        found = [self._fitting(column) for column in range(np.size(self.name))]
        if any(found):
            learner.load([each.arrays if each else None for each in found])
            self.steps = min(each.entry.steps for each in found if each)
        return learner

    @cached_property
    def _actors(self) -> Actors:
        _, columns, actor_of = np.unique(
            np.ravel(self.name), return_index=True, return_inverse=True
        )
        found = [each for column in columns if (each := self._fitting(column))]
        if len(found) < len(columns):  # `admit` lets only a hidden law get here
            widths = self._widths(len(self.senders))
            return Actors(untrained(widths, self.rng), widths, np.arange(len(actor_of)))
        widths = tuple(np.max([each.entry.widths for each in found], axis=0).tolist())
        vectors = [widened(each.arrays["actor"], each.entry.widths, widths) for each in found]
        return Actors(np.concatenate(vectors), widths, actor_of)

    def observe(self, state: Array, values: Array) -> Array:
        """The agent's state and then its neighbors', with the span mapped to ±1."""
        low, high = self.context.span
        rows = np.concatenate([state[None], values])
        if self.circle:  # a heading may have wound many turns away
            rows += wrap(state) - state
        rows = ((rows - (low + high) / 2) * (2 / (high - low))).clip(-_FARTHEST, _FARTHEST)
        return by_agent(rows.reshape(-1, *self.batch))

    def choose(self, state: Array, values: Array) -> Array:
        """An action for these states. In training, the last action and its `reward` teach first."""
        observations = self.observe(state, values)
        if self.learns:
            learner = self._learner
            if self._last and self._last[0] == self.round - 1:
                learner.learn(*self._last[1:], self.reward.reshape(-1, 1), observations)
            actions = learner.act(observations)
            self._last, self.steps = (self.round, observations, actions), self.steps + 1
        else:
            actions = self._actors.act(observations)
        return actions.T if self.batch else actions[0]

    def metrics(self) -> Mapping[str, Any]:
        return {"reward": self.reward} if self.learns else {}

    def results(self) -> Mapping[str, Array]:
        if not self.steps:
            return {}
        arrays = self._learner.arrays()
        facts = {"steps": self.steps, "widths": self._widths(len(self.senders))}
        for name, value in facts.items():
            arrays[name] = np.array([value] * np.size(self.name))
        return {
            f"{self.kind}/{name}": np.moveaxis(array, 0, -1) if self.batch else array[0]
            for name, array in arrays.items()
        }
