"""Gymnasium environments as a learner sees them: numbered states and actions, and no wrappers."""

import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from random import Random
from typing import Any, Protocol

import numpy as np

from marcnet import usercode

Outcome = tuple[int, float, bool, bool]  # next state, reward, terminated, truncated
Moves = list[list[tuple[list[float], list[Outcome]]]]  # by state and action: summed chances, ends


class Game(Protocol):
    """One agent's own copy of a world."""

    def reset(self) -> int: ...
    def step(self, state: int, action: int) -> Outcome: ...


class World:
    """An environment, by its Gymnasium id or by a reference to what makes it."""

    def __init__(self, source: str, is_code: bool, options: Mapping[str, Any]) -> None:
        self._source, self._is_code, self._options = source, is_code, options
        env = self.make()
        self.observations = Numbering(env.observation_space, f"the observations of {source}")
        self.actions = Numbering(env.action_space, f"the actions of {source}")
        self.size = self.observations.count * self.actions.count
        self._core = core = env.unwrapped
        module = type(core).__module__
        is_toy = module.startswith("gymnasium.envs.toy_text") and hasattr(core, "P")
        self.transitions = core.P if is_toy else {}
        # Only a plain lake is known to do nothing but draw from its table of transitions.
        self._is_lake = module.endswith("toy_text.frozen_lake") and not (
            is_code or env.spec.additional_wrappers or env.render_mode
        )
        env.close()

    def make(self) -> Any:
        try:
            import gymnasium
        except ImportError:
            raise ValueError("q-table needs Gymnasium: pip install 'marcnet[gym]'") from None
        try:
            if self._is_code:
                return usercode.load(self._source)(**self._options)
            # The learner keeps the limit on an episode's steps.
            return gymnasium.make(self._spec(), max_episode_steps=2**62, **self._options)
        except Exception as error:
            raise ValueError(f"cannot make {self._source}: {error}") from error

    def _spec(self) -> Any:
        """What is registered under the id, also in a process that did not register it."""
        from gymnasium.envs.registration import load_env_creator, registry

        module, _, name = self._source.rpartition(":")
        if module:
            usercode.load(f"{module}:__name__")  # importing it registers the world
            return name
        code, key = usercode.current(), f"gymnasium.envs:{name}"
        if key in code.objects or key in code.pickled:
            return usercode.load(key)
        spec = registry.get(name)
        if spec is None or str(spec.entry_point).startswith("gymnasium."):
            return name
        entry = spec.entry_point
        creator: Any = load_env_creator(entry) if isinstance(entry, str) else entry
        code.objects[key] = replace(spec, entry_point=creator)
        return code.objects[key]

    def goal_reward(self) -> float:
        """The least reward of a last step that succeeds: the best there is, or else any gain."""
        rewards = (
            reward
            for actions in self.transitions.values()
            for outcomes in actions.values()
            for _, _, reward, terminated in outcomes
            if terminated
        )
        return float(max(rewards, default=math.ulp(0)))

    def check_start(self, start: int) -> None:
        if not self.transitions:
            raise ValueError(f"start: {self._source} chooses its own first state; leave it out")
        if start not in self.transitions:
            raise ValueError(f"start: {start} is not among the {len(self.transitions)} states")
        if all(each[3] for outcomes in self.transitions[start].values() for each in outcomes):
            raise ValueError(f"start: every episode from {start} ends at once; is it a hole?")

    def game(self, start: int | None, random: Random) -> Game:
        if not self._is_lake:
            return _Stepped(self, start, random)
        usual = np.flatnonzero(self._core.initial_state_distrib).tolist()
        return _Lake(self._moves, usual if start is None else [start], random)

    @cached_property
    def _moves(self) -> Moves:
        """One copy for all of a batch's agents, so that it stays in the processor's cache."""
        return [
            [
                (
                    list(accumulate(chance for chance, *_ in outcomes[:-1])),
                    [(int(state), float(reward), end, False) for _, state, reward, end in outcomes],
                )
                for outcomes in actions.values()
            ]
            for actions in self.transitions.values()
        ]


class Numbering:
    """Numbers the elements of a discrete space from 0."""

    def __init__(self, space: Any, what: str) -> None:
        from gymnasium import spaces

        self._whole: Any
        if isinstance(space, spaces.Discrete):
            self._sizes, self._lows, self._whole = [int(space.n)], [int(space.start)], sum
        elif isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
            self._sizes, self._lows = space.nvec.tolist(), space.start.tolist()
            self._whole = np.array
        elif isinstance(space, spaces.Tuple) and {*map(type, space.spaces)} == {spaces.Discrete}:
            parts: Any = space.spaces
            self._sizes, self._lows = [int(s.n) for s in parts], [int(s.start) for s in parts]
            self._whole = tuple
        else:
            raise ValueError(
                f"{what} are a {type(space).__name__}; a table needs Discrete, MultiDiscrete or "
                "a Tuple of Discrete, so wrap the environment in a function that you name as `make`"
            )
        self.count = math.prod(self._sizes)

    def number(self, element: Any) -> int:
        number = 0
        parts = (element,) if self._whole is sum else element
        for part, low, size in zip(parts, self._lows, self._sizes, strict=True):
            if not low <= part < low + size:
                raise ValueError(f"the environment gave {element}, which is outside its own space")
            number = number * size + int(part) - low
        return number

    def element(self, number: int) -> Any:
        parts = []
        for low, size in zip(self._lows[::-1], self._sizes[::-1], strict=True):
            number, part = divmod(number, size)
            parts.append(low + part)
        return self._whole(parts[::-1])


class _Stepped:
    """Any environment, through its `reset` and `step`."""

    def __init__(self, world: World, start: int | None, random: Random) -> None:
        self._env, self._start = world.make(), start
        self._number = world.observations.number
        self._actions = [world.actions.element(action) for action in range(world.actions.count)]
        self._seed: int | None = int(random.random() * 2**53)

    def reset(self) -> int:
        observation, _ = self._env.reset(seed=self._seed)
        self._seed = None
        if self._start is not None:
            observation = self._env.unwrapped.s = self._start
        return self._number(observation)

    def step(self, state: int, action: int) -> Outcome:
        observation, reward, terminated, truncated, _ = self._env.step(self._actions[action])
        return self._number(observation), float(reward), terminated, truncated


class _Lake:
    """FrozenLake from its own table of transitions, at a small part of the cost of its `step`."""

    def __init__(self, moves: Moves, starts: list[int], random: Random) -> None:
        self._moves, self._starts, self._random = moves, starts, random.random

    def reset(self) -> int:
        return self._starts[int(self._random() * len(self._starts))]

    def step(self, state: int, action: int) -> Outcome:
        bounds, outcomes = self._moves[state][action]
        return outcomes[bisect(bounds, self._random())]
