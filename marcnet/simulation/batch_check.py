"""Checks a user's promise of `batch_safe`: one member steps alone too, beside its batch."""

from typing import Any

import numpy as np

from marcnet.core.agent import Agent, AgentDied, Ending
from marcnet.core.arrays import Array
from marcnet.core.inbox import Inbox
from marcnet.core.message import Message
from marcnet.core.overheard import Overhear, Overheard
from marcnet.core.senses import ReadDevice
from marcnet.core.settings import Role
from marcnet.errors import InputError
from marcnet.topology.population import Population

_CLOSE = 1e-6  # relative; sums in another order, also in float32, differ by less


class NotBatchSafe(InputError):
    @classmethod
    def of(cls, role: Role, round: int, symptom: str, cause: str) -> "NotBatchSafe":
        names = " or ".join(each.kind for each in role.plugins if ":" in each.kind)
        return cls(
            f"{names or role.behavior.kind} sets batch_safe, but in round {round} {symptom}. "
            f"The likely cause is {cause}. Mend that, or remove batch_safe"
        )

    @classmethod
    def raised(cls, role: Role, round: int, error: str, where: str) -> "NotBatchSafe":
        last = error.strip().rpartition("\n")[2]
        cause = "an `if` on an array's values, or a shape that ignores the batch's axis at the end"
        return cls.of(role, round, f"it raises only {where} ({last})", cause)


class CheckedBatch(Agent):
    """A batch, and a witness that is given one member's state and inbox at every step."""

    def __init__(
        self,
        population: Population,
        members: Array,
        first_round: int = 0,
        counting: bool = True,
        overhear: Overhear | None = None,
        read_device: ReadDevice | None = None,
    ) -> None:
        super().__init__(population.config(members), first_round, counting, overhear, read_device)
        # Not the first or the last: a law that takes one member's value for all would pass there.
        self._column = max(1, len(members) // 2)
        try:
            config = population.config(members[self._column, ...])
            alone = overhear and self._overheard_alone, read_device and self._device_alone
            self._witness = Agent(config, first_round, False, *alone)
        except AgentDied as death:
            raise self._refusal(death) from None
        self._compare(self._state)

    def _overheard_alone(self) -> Overheard:
        assert self.overheard
        return self.overheard.of_member(self._column)

    def _device_alone(self) -> dict[str, Array]:
        assert self.senses
        return {name: part[..., self._column] for name, part in self.senses.from_device().items()}

    def step(self, time: float, inbox: Inbox | None = None) -> None:
        before, witness = self._state, self._witness
        super().step(time, inbox)
        assert self.inbox is not None
        witness._state = before[:, self._column]  # so that rounding cannot add up
        try:
            witness.step(time, self.inbox.of_member(self._column, witness.config.senders))
        except AgentDied as death:
            raise self._refusal(death) from None
        self._compare(before)

    def end(self, status: str) -> Ending:
        ending = super().end(status)
        try:
            alone = self._witness.end(status).results
        except AgentDied as death:
            raise self._refusal(death) from None
        if status == "finished":
            own = {name: array[..., 0] for name, array in alone.items()}
            self._compare_named("result", own, ending.results, self._state)
        return ending

    def close(self) -> None:
        super().close()
        if hasattr(self, "_witness"):
            self._witness.close()

    def _refusal(self, death: AgentDied) -> NotBatchSafe:
        self.close()
        return NotBatchSafe.raised(self.config.role, self.round, str(death), "alone")

    def _compare(self, before: Array) -> None:
        witness = self._witness
        self._require("state", witness._state, self._state, before)
        if witness.done != self.done:
            raise self._difference("`done`")
        if witness.weights is not None or self.weights is not None:
            self._require("weights", witness.weights, self.weights, 1.0)
        if self.velocity is not None:
            self._require("`drive`", witness.velocity, self.velocity, 1.0)
        if self.has_metrics:
            self._compare_named("metric", witness.metrics, self.metrics, before)
        alone, batched = witness.message, self.message
        if not (alone is witness._state and batched is self._state):
            self._compare_messages(alone, batched, before)

    def _compare_messages(self, alone: Any, batched: Any, scale: Any) -> None:
        alone, batched = (
            m if isinstance(m, Message) else Message(m, np.array(m is not None))
            for m in (alone, batched)
        )
        receivers = len(self._witness.config.receivers)
        to = True if alone.to is None else alone.to
        batched_to: Any = True if batched.to is None else batched.to
        if np.ndim(batched_to):
            batched_to = batched_to[:, self._column] if len(batched_to) == receivers else None
        if receivers and (batched_to is None or np.any(to != batched_to)):
            raise self._difference("message's `to`")
        if receivers and np.any(to):
            self._require("message", alone.value, batched.value, scale)
            self._compare_named("field", alone.fields, batched.fields, scale)

    def _compare_named(self, kind: str, alone: Any, batched: Any, scale: Any) -> None:
        for name in alone.keys() | batched.keys():
            self._require(f"{kind} {name!r}", alone.get(name), batched.get(name), scale)

    def _require(self, what: str, alone: Any, batched: Any, scale: Any) -> None:
        """Values near zero are compared at the `scale` of what they were computed from."""
        if alone is None or batched is None:
            raise self._difference(what)
        alone, member = np.asarray(alone), np.asarray(batched)[..., self._column]
        if alone.shape != member.shape:
            raise self._difference(what)
        if alone.tobytes() != member.tobytes():
            floor = 1e-12 * float(np.abs(scale).max())
            if not np.allclose(alone, member, _CLOSE, floor, equal_nan=True):
                raise self._difference(what)

    def _difference(self, what: str) -> NotBatchSafe:
        self.close()
        return NotBatchSafe.of(
            self.config.role,
            self.round,
            f"agent {self._witness.config.name}'s {what} is not the same in a batch as alone",
            "a mean, sum, max or norm without its `axis`, an index from the end, a draw that is "
            "not from self.rng, or `receivers` without `addresses_receivers = True`",
        )
