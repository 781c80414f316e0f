"""The behavior: its parameters, and one round of combining and adapting."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from marcnet import usercode
from marcnet.behaviors.diffusion_lms import combination, sources
from marcnet.behaviors.diffusion_lms.adaptation import Normalizer, adapt
from marcnet.behaviors.diffusion_lms.columns import Columns
from marcnet.behaviors.diffusion_lms.measurements import Recording, load_recording
from marcnet.behaviors.diffusion_lms.scores import Residuals, decibels, summarize_scores
from marcnet.core.arrays import Array, combine
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox
from marcnet.core.message import Message
from marcnet.core.plugins import Code
from marcnet.core.settings import Count, NonNegative, Positive

Share = Annotated[float, Meta(gt=0, le=1)]

TRACKING_STEP = 0.3  # of the error, taken from each of the user's samples unless `mu` is given
SUSPECT_WEIGHT = 0.1  # of the agent's own, below which a neighbor is on its way to being dropped
CURVE_ROUNDS = 20_000  # that a sweep's curves cover
MAX_ROUND_NUMBERS = 10_000_000


class DiffusionLMS(Behavior):
    """Agents estimate one vector w from samples d = aᵀw + noise: adapt, then combine.

        ψ = x, then for each sample  ψ += μ · (d − aᵀψ) · a
        x = Σ cⱼ · ψⱼ,  the agent's own ψ included

    The state is x and the message is ψ, so a step combines the ψ that all sent last, and then
    adapts for the next. Assumes that all agents measure the same w.
    """

    batch_safe = True
    addresses_receivers = True
    steps_alone = True
    seeks_agreement = False
    default_initial = 0.0
    bookkeeping = ("measured",)

    mu: Positive | None = None
    adaptations: Count | None = None
    length: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None

    density: Share = 0.5
    noise: NonNegative = 0.1

    measurements: Path | None = None
    columns: Columns = Columns()
    time_format: str | None = None
    interval: Positive | None = None
    sensor: Code | None = None

    rule: Literal["relative-variance", "distance", "uniform", "none", "oracle"] = (
        "relative-variance"
    )
    forgetting: Share = 0.05
    guarded: bool = True
    zeta: Positive | None = None
    exponent: NonNegative | Literal["hard"] = 2.0
    drop: bool = False
    drop_after: Count = 50

    @property
    def _simulated(self) -> bool:
        return not (self.measurements or self.sensor)

    @property
    def _samples_a_round(self) -> int:
        return self.adaptations or (10 if self._simulated else 1)

    @cached_property
    def _recording(self) -> Recording:
        assert self.measurements
        return load_recording(
            self.measurements, self.columns, self.time_format, self.interval, self._samples_a_round
        )

    def validate(self) -> None:
        if self.measurements and self.sensor:
            raise ValueError("give `measurements` or `sensor`, not both")
        if self.sensor and not callable(usercode.load(self.sensor)):
            raise ValueError(f"sensor: {self.sensor} must be a function of (name, time)")
        if self.zeta and self.rule != "distance":
            raise ValueError('zeta belongs to rule = "distance"; set that rule, or leave zeta out')
        length = self.state_size()
        limit = 2 / (length + 2) if self._simulated else math.inf
        if self.measurements:
            limit = 2 / self._recording.power
            if self.length not in (None, length):
                raise ValueError(
                    f"length is {self.length}, but {self.measurements} makes it {length}; "
                    "leave it out"
                )
        elif length * self._samples_a_round > MAX_ROUND_NUMBERS:
            raise ValueError(f"length × adaptations is over the limit of {MAX_ROUND_NUMBERS:,}")
        if self.mu and self.mu >= limit:
            raise ValueError(
                f"mu = {self.mu:g} diverges on these regressors; keep it below {limit:.3g}, "
                "or leave it out"
            )

    def state_size(self) -> int:
        if self.measurements:
            return self._recording.length
        return self.length or (100 if self._simulated else 1)

    def admit(self, name: str, senders: tuple[str, ...]) -> None:
        if self.measurements:
            self._recording.check_agent(name)

    def describe(self) -> str | None:
        if not self.measurements:
            return None
        return self._recording.reading(self.rounds, frozenset(self.context.agents))

    def preload(self) -> None:
        self.validate()

    def tamper(self, part: str, harm: Any) -> bool:
        """ "sensor": a function from the deviation of the usual noise to that of noise on top."""
        if part == "sensor":
            self._extra_noise = harm(self.noise) if harm else 0.0
        return part == "sensor"

    def _open_source(self) -> sources.Source:
        count, length = self._samples_a_round, self.shape[0]
        if self.measurements:
            return sources.Recorded(self._recording, self.name)
        if self.sensor:
            return sources.Live(usercode.load(self.sensor), self.name, count, length)
        self.target = sources.draw_target(self.shared_rng, length, self.density)
        return sources.Simulated(self.target, self.noise, count, self.rng)

    def _choose_rule(self) -> combination.Rule:
        if self.rule == "relative-variance":
            return combination.RelativeVariance(self.forgetting, self.guarded, self._faulty.shape)
        if self.rule == "distance":
            exponent = math.inf if self.exponent == "hard" else self.exponent
            return combination.Distance(self.zeta, exponent)
        fixed = {"uniform": combination.Uniform, "none": combination.Alone}
        return fixed.get(self.rule, combination.Oracle)()

    def setup(self, state: Array) -> None:
        self._oneself = np.ones((1, *self.batch), bool)
        self._faulty = np.concatenate([~self._oneself, self.context.truly_faulty])
        self._source, self._rule = self._open_source(), self._choose_rule()
        self._suspicion = np.zeros(self.pinned.shape, np.int64)  # rounds in a row
        self._dropped = np.zeros(self.pinned.shape, bool)
        self._served: Array | None = None
        self._normalizer = Normalizer()
        if self.measurements:  # the run ends with the file
            self.rounds = min(self.rounds or self._recording.rounds, self._recording.rounds)
        self._residuals = Residuals(self.batch, self.rounds or math.inf)
        self._deviations: list[Array] = []
        self._extra_noise = 0.0
        self._adapt(state)

    def step(self, state: Array, inbox: Inbox) -> Array:
        heard = inbox.usable & ~self._dropped
        news = heard & (inbox.age == 0) & (inbox.fields["measured"] > 0.5)
        group = combination.Neighborhood(
            np.concatenate([self._estimate(state)[None], inbox.values]),
            state,
            np.concatenate([self._oneself, heard]),
            np.concatenate([self._measured[None], news]),
            self._faulty,
        )
        weights = self._rule.merits(group) * group.heard
        weights /= np.add.reduce(weights)
        self.weights = weights[1:]
        if self.drop:
            self._drop_suspects(weights[1:] < SUSPECT_WEIGHT * weights[0], news)
        combined = combine(weights, group.estimates)
        self._adapt(combined)
        self.done = bool(self.measurements) and self.round >= self._recording.rounds
        return combined

    def _estimate(self, state: Array) -> Array:
        """ψ. Process noise or a fault may have moved the state since it was adapted."""
        estimate: Array = state + self._correction
        return estimate

    def _drop_suspects(self, suspect: Array, news: Array) -> None:
        self._suspicion = np.where(news, (self._suspicion + 1) * suspect, self._suspicion)
        found = (self._suspicion >= self.drop_after) & ~self._dropped & ~self.pinned
        if found.any():
            self._dropped |= found
            receivers = np.asarray(self.receivers, object).reshape(-1, 1, *self.batch)
            same = receivers == np.asarray(self.senders, object)
            self._served = ~(same & self._dropped).any(axis=1)

    def _adapt(self, state: Array) -> None:
        regressors, values = self._source.read(self.round, self.time)
        if self._extra_noise:
            # Always as many draws: the number of rows depends on the others in a batch.
            draws = self.rng.standard_normal(self._samples_a_round)
            values = values + self._extra_noise * draws[np.arange(len(values)) % len(draws)]
        if self._simulated:
            mu = self.mu or 0.1 / len(state)
            self._measured = self._oneself[0]
            if self.round == len(self._deviations) < CURVE_ROUNDS:
                self._deviations.append(self._deviation(state))
        else:
            mu = self.mu or TRACKING_STEP
            self._measured = regressors.any(axis=(0, 1))
            self._residuals.add(state, regressors, values, self.round)
            if not self.mu:
                regressors, values = self._normalizer.scale(regressors, values)
        self._correction = adapt(state, regressors, values, mu) - state

    def _deviation(self, state: Array) -> Array:
        squared: Array = np.add.reduce((state - self.target) ** 2)
        return squared

    def message(self, state: Array) -> Message:
        self._state = state  # a fault may move it without a step of ours
        return Message(self._estimate(state), self._served, measured=self._measured)

    def metrics(self) -> Mapping[str, Any]:
        if self._simulated:
            deviation = self._deviation(self._state)
            metrics = {"msd": deviation, "msd_db": decibels(deviation)}
        else:
            metrics = {"squared_residual": self._residuals.latest}
        return metrics | ({"dropped": self._dropped.sum(axis=0)} if self.drop else {})

    def results(self) -> Mapping[str, Array]:
        if not self._simulated:
            return {
                "squared_residual": self._residuals.at_end(),
                "samples": self._residuals.samples,
            }
        return {"target": self.target, "msd": np.reshape(self._deviations, (-1, *self.batch))}

    @classmethod
    def summarize(
        cls, means: Mapping[str, Array], results: Sequence[Mapping[str, Array]], faulty: Array
    ) -> Mapping[str, Any]:
        return summarize_scores(means, results, faulty)
