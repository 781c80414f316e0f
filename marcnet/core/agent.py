"""One agent, or a batch of like agents: the part that processes, simulator and replay all drive.

A driver delivers messages to `mailbox`, calls `step`, sends `message`, and at last calls `end`.
Only this class calls a behavior's hooks during a run, so their order is the same everywhere.
"""

import sys
import traceback
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marcnet.core import returns
from marcnet.core.arrays import Array, wrap
from marcnet.core.behavior import Behavior, Fault
from marcnet.core.inbox import Inbox, Layout
from marcnet.core.mailbox import Mailbox
from marcnet.core.message import Forgery, Message, checked, layout_of
from marcnet.core.overheard import Overhear
from marcnet.core.plugins import build, has_hook, is_built_in, overrides
from marcnet.core.randomness import Draws, Generator, per_component
from marcnet.core.senses import ReadDevice, Senses, first_with
from marcnet.core.settings import AgentConfig, Plugin
from marcnet.core.tail import Tail


class AgentDied(Exception):
    """A behavior raised, or called `sys.exit`, and has been closed. The text is its traceback."""


@dataclass(frozen=True)
class Ending:
    """How an agent ended. Arrays have agents on the last axis, even where there is only one."""

    status: str
    error: str | None = None
    results: dict[str, Array] = field(default_factory=dict)
    means: dict[str, Array] | None = None  # of its metrics over its last tenth, if it finished


class Agent:
    layout: Layout
    _state: Array

    def __init__(
        self,
        config: AgentConfig,
        first_round: int = 0,
        counting: bool = True,
        overhear: Overhear | None = None,
        read_device: ReadDevice | None = None,
    ) -> None:
        """An omniscient fault needs `overhear`, which is called before each of its rounds."""
        self.config = config
        self.round = first_round
        self.inbox: Inbox | None = None
        self._overhear, self.overheard = overhear, overhear and overhear()
        role, run = config.role, config.run
        self._circle, self._episode = run.circle, run.episode
        self._lockstep_rate = (run.rate or 1.0) if run.lockstep else None
        self.last_round = role.rounds or sys.maxsize
        self._alone = not len(config.senders)
        self._shape = config.initial_low.shape
        keys = per_component(config.key, self._shape[0], axis=0)
        self._starts = Draws(keys, "initial")
        self._noise = Draws(keys, "process", role.process_noise) if role.process_noise else None
        self._no_weights = np.zeros(config.link_keys.shape)
        self._schedule = list(role.schedule)
        self.present = role.starts_present
        # A built-in hook has no side effects, so it is neither guarded nor called needlessly.
        self._built_in = is_built_in(role)
        self.has_sensor = has_hook(role, "sense")
        read_device = None if self._built_in else read_device
        has_senses = self.has_sensor or read_device
        self.senses = Senses(config, first_round, read_device) if has_senses else None
        self.velocity: Array | None = None  # what `drive` returned, unless it is the default
        self._open = ExitStack()  # closes each behavior that has been set up
        self._metrics: dict[str, Any] | None = None
        self.done = False  # whether the behavior has ended its run before the last round
        try:
            self._restart()
            self._follow_schedule(self.round)
            self._choose_actor(self.round, 0.0)
            self.message = self._first_message()
            self.has_metrics = any(overrides(each, "metrics") for each in self._behaviors)
            self._tail = Tail(self.honest.rounds)
            self._observe()
        except BaseException as error:
            raise self._death(error) from error
        self.backlog = max(behavior.backlog for behavior in self._behaviors)
        self.mailbox = Mailbox(config, self.layout, counting, self.backlog)
        self.mailbox.prepare(self.round + 1)
        # Most agents have none of these, and their steps then skip the questions.
        extras = self._schedule, self._phases, config.outages, self._overhear, self.senses
        self._is_eventful = any(extras)

    @property
    def state(self) -> Array:
        # A law sees its heading without jumps; everyone else sees it within ±π.
        return wrap(self._state) if self._circle else self._state

    @property
    def finished(self) -> bool:
        return self.round >= self.last_round or self.done

    @property
    def weights(self) -> Array | None:
        return self.actor.weights if self.present else self._no_weights

    @property
    def metrics(self) -> Mapping[str, Any]:
        """Those of this round, each a float or an array over the batch."""
        if not (self.has_metrics and self.present):
            return {}
        if self._metrics is None:
            self._metrics = returns.metrics(self.honest, self._shape[1:])
            if self.actor is not self.honest:
                self._metrics |= returns.metrics(self.actor, self._shape[1:])
        return self._metrics

    def results(self) -> dict[str, Array]:
        """With agents on the last axis, even where there is only one."""
        each = (returns.results(behavior, self._shape[1:]) for behavior in self._behaviors)
        return {name: array for arrays in each for name, array in arrays.items()}

    def inbox_of(
        self, payload: Array, age: Array, usable: Array, arrivals: tuple[Array, Array] | None = None
    ) -> Inbox:
        """The inbox of the next step, from what a mailbox once held."""
        try:
            self._follow_schedule(self.round + 1)
        except BaseException as error:
            raise self._death(error) from error
        senders, state = self.config.senders, self._state
        inbox = Inbox(senders, self.layout, payload, age, usable, state, circle=self._circle)
        if arrivals:
            inbox.add_arrivals(*arrivals, state, self._circle)
        return inbox

    def prepare_to_sense(self, time: float) -> tuple[Behavior, ...]:
        """For a driver that senses ahead of the next step: the behaviors to ask."""
        assert self.senses
        try:
            self._follow_schedule(self.round + 1)
            self._choose_actor(self.round + 1, time)
            self.senses.begin(self.round + 1)
        except BaseException as error:
            raise self._death(error) from error
        return (self.actor, self.honest) if self.present else ()

    def step(self, time: float, inbox: Inbox | None = None) -> None:
        """Take the next step, on what the mailbox holds unless an inbox is given."""
        try:
            if self._is_eventful:
                inbox = self._begin_eventful_step(time, inbox)
                round, actor = self.round, self.actor
            else:
                self.round = round = self.round + 1
                actor, rate = self.actor, self._lockstep_rate
                actor.round, actor.time = round, round / rate if rate else time
            state = self._state
            self.inbox = inbox = self.mailbox.open(state) if inbox is None else inbox
            if self.present:
                if not self._alone or actor.steps_alone:
                    # The judge may still hold the last state, so a user's law gets a copy.
                    stepped = actor.step(state if self._built_in else state.copy(), inbox)
                    state = returns.state(stepped, self._shape, actor, "step")
                if self._noise and actor is self.honest:
                    state = state + self._noise.at(round)
                if self._episode and round % self._episode == 0:
                    state = self._next_episode(state)
                self._state = state
                message = actor.message(state)
                self.message = message if message is state else self._sendable(message)
            else:
                self.message = None
            if self.has_metrics or not self._built_in or self.honest.done:
                self._observe()
        except BaseException as error:
            raise self._death(error) from error

    def end(self, status: str) -> Ending:
        """Collect the results, and close the behaviors."""
        try:
            results = self.results()
            self._open.close()
        except BaseException as error:
            raise self._death(error) from error
        if status != "finished":
            return Ending(status, None, results)
        means = {name: np.reshape(mean, -1) for name, mean in self._tail.means(self.round).items()}
        return Ending(status, None, results, means)

    def close(self) -> None:
        """Close the behaviors of a run that has failed, unless they are closed already."""
        try:
            self._open.close()
        except (Exception, SystemExit):  # the failure that came first is the one to report
            traceback.print_exc()

    def release(self) -> None:
        """Let go of all that the behaviors hold, as a process does when it exits normally."""
        for behavior in self._behaviors:
            vars(behavior).clear()

    def _begin_eventful_step(self, time: float, inbox: Inbox | None) -> Inbox:
        if self._schedule:
            self._follow_schedule(self.round + 1)
        self.round += 1
        self._choose_actor(self.round, time)
        if self._overhear:
            self.overheard = self._overhear()
            self._tell_faults()
        if inbox is None:
            inbox = self.mailbox.open(self._state)
            self.mailbox.prepare(self.round + 1)
        if self.senses:
            self.senses.begin(self.round)
            if self.has_sensor:
                inbox.sensed = self.senses.take((self.actor, self.honest) if self.present else ())
        return inbox

    def _drive(self) -> Array | None:
        """A fault without a `drive` of its own leaves that to the honest behavior."""
        if not (self.present and (driver := first_with("drive", (self.actor, self.honest)))):
            return None
        return returns.velocity(driver.drive(self._state.copy()), self._shape[1:], driver)

    def _death(self, error: BaseException) -> BaseException:
        if isinstance(error, KeyboardInterrupt):
            raise error
        self.close()
        return AgentDied("".join(traceback.format_exception(error)))

    def _restart(self) -> None:
        """Forget everything, and return to the initial state."""
        self._open.close()
        role = self.config.role
        self.honest = self.actor = self._create(role.behavior, "behavior")
        self._phases = [
            (phase.window, self._create(phase.fault, f"fault {number}"))
            for number, phase in enumerate(role.phases)
        ]
        self._behaviors = [self.honest, *(fault for _, fault in self._phases)]
        self._state = self._draw_state(0)
        for _, fault in self._phases:
            vars(fault).update(inner=self.honest)
            if isinstance(fault, Fault):
                fault.weights = self._no_weights
        self._tell_faults()
        for behavior in self._behaviors:
            self._state = self._set_up(behavior, self._state, self._open)

    def _tell_faults(self) -> None:
        for _, fault in self._phases:
            if fault.omniscient:
                vars(fault).update(overheard=self.overheard)

    def _set_up(self, behavior: Behavior, state: Array, closing: ExitStack) -> Array:
        if overrides(behavior, "close"):
            closing.callback(type(behavior).close, behavior)
        given = behavior.setup(state.copy())
        return state if given is None else returns.state(given, self._shape, behavior, "setup")

    def _create(self, plugin: Plugin, purpose: str) -> Behavior:
        config, behavior = self.config, build(plugin, self.config.context)
        behavior.round = self.round
        behavior.rng = Generator(config.key, f"{purpose} {self.round}")
        behavior.shared_rng = Generator(config.trial_key, "shared")
        if self.senses and self.senses.read_device:
            vars(behavior).update(_from_device=self.senses.from_device)
        return behavior

    def _draw_state(self, round: int) -> Array:
        low, high = self.config.initial_low, self.config.initial_high
        state: Array = low + (high - low) * (self._starts.at(round) + 1) / 2
        return state

    def _next_episode(self, state: Array) -> Array:
        if self.round != self.last_round:
            state = self._draw_state(self.round)
            for behavior in self._behaviors:
                behavior.begin_episode(state.copy())
        return state

    def _follow_schedule(self, round: int) -> None:
        while self._schedule and self._schedule[0][0] <= round:
            _, change = self._schedule.pop(0)
            if change == "restart":
                if self.senses:
                    self.senses.begin(round)
                self._restart()
            else:
                self.present = change == "join"

    def _choose_actor(self, round: int, time: float) -> None:
        if self._lockstep_rate:
            time = round / self._lockstep_rate  # the same in every runtime
        actor = self.honest
        actor.round, actor.time = round, time
        for window, fault in self._phases:
            if window.covers(round):
                actor = fault
                actor.round, actor.time = round, time
        self.actor = actor

    def _first_message(self) -> Array | Message | None:
        """Also sets `layout`, from the honest behavior's first message."""
        honest, said = self.honest, []

        def overheard(state: Array) -> Array | Message | None:
            said.append(type(honest).message(honest, state))
            return said[-1]

        honest.message = overheard  # type: ignore[method-assign]
        try:
            message = self.actor.message(self._state) if self.present else None
        finally:
            del honest.message
        if not said and overrides(honest, "message"):
            # It is absent, or a fault keeps it quiet. A message that is never sent could cost it
            # something, such as a share of its mass, so a spare instance is asked.
            with ExitStack() as closing:
                spare = self._create(self.config.role.behavior, "behavior")
                said.append(spare.message(self._set_up(spare, self._state, closing)))
        self.layout = layout_of(said[0] if said else None, self._shape, honest.bookkeeping)
        return self._sendable(message)

    def _sendable(self, message: Array | Message | None) -> Array | Message | None:
        """A bare array is the state, for everyone; anything else is a checked Message."""
        state = self._state
        if message is state or message is None:
            return message
        if type(message) is Forgery and message.value is state and not self.layout.fields:
            return state
        receivers, sender = len(self.config.receivers), type(self.actor).__name__
        return checked(message, self.layout, self._shape, receivers, sender)

    def _observe(self) -> None:
        """Take what the behavior reports after a step, whether or not this round is logged."""
        self.done = bool(self.honest.done)
        if not self._built_in:
            returns.check_weights(self.actor, self._no_weights.shape)
            if self.senses and self.senses.read_device and self.inbox is not None:
                self.velocity = self._drive()
        if self.has_metrics:
            self._metrics, after = None, self._tail.after
            if not self._built_in or after is None or self.round > after or self.done:
                self._tail.add(self.round, self.metrics)
