"""The behavior: its parameters, its message, and the votes between its steps."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from random import Random
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from marcnet.behaviors.q_table import voting
from marcnet.behaviors.q_table.learner import Hyperparameters, Learner
from marcnet.behaviors.q_table.member import Member
from marcnet.behaviors.q_table.scores import pad, recent_scores, summarize_scores
from marcnet.behaviors.q_table.worlds import World
from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior
from marcnet.core.inbox import Inbox
from marcnet.core.message import Message
from marcnet.core.plugins import Code
from marcnet.core.settings import Count, Finite, NonNegative, Probability
from marcnet.errors import suggest

PAPER_LAKE = "FrozenLake8x8-v1"
LAKE_STARTS = (0, 16, 3)
PAPER_PENALTY = 0.7
MAX_ENTRIES = 1_000_000


class QTable(Behavior):
    """Q-learning agents share their tables, and vote on who is broken.

    The state is the table, row after row, and a round is one step of the environment. Assumes
    that all agents face the same environment, and that most of each neighborhood is intact.
    """

    batch_safe = True
    steps_alone = True
    seeks_agreement = False
    default_initial = 0.0
    bookkeeping = ("vote", "episodes_left")
    requirements = ("gymnasium>=1.0",)

    env: str | None = None
    make: Code | None = None
    options: dict[str, Any] = {}
    start: int | dict[str, int] | None = None
    goal_reward: Finite | None = None
    episodes: Count = 10_000
    max_steps: Count = 1000

    learning_rate: Probability = 0.8
    discount: Probability = 0.97
    max_exploration: Probability = 1.0
    min_exploration: Probability = 0.001
    exploration_decay: NonNegative = 0.001

    share: bool = True
    vote: Literal["corrected", "paper", "none"] = "corrected"
    vote_every: Count = 10
    penalty: Probability | None = None
    threshold: Annotated[float, Meta(ge=1, le=1e6)] = 1.5
    evidence_rate: Probability = 0.002
    ballot_size: Annotated[int, Meta(ge=1, le=100_000)] = 64

    @cached_property
    def world(self) -> World:
        return World(self.make or self.env or PAPER_LAKE, bool(self.make), self.options)

    def validate(self) -> None:
        if self.env and self.make:
            raise ValueError("give `env` or `make`, not both")
        if self.min_exploration > self.max_exploration:
            raise ValueError("min_exploration must not be above max_exploration")
        if self.world.size > MAX_ENTRIES:
            raise ValueError(f"{self.world.size:,} Q-values are over the limit of {MAX_ENTRIES:,}")
        for start in self.start.values() if isinstance(self.start, dict) else [self.start]:
            if start is not None:
                self.world.check_start(start)

    def state_size(self) -> int:
        return self.world.size

    def admit(self, name: str, senders: tuple[str, ...]) -> None:
        if isinstance(self.start, dict) and name not in self.start:
            raise ValueError(f"`start` has no cell for {name!r}; {suggest(name, self.start)}")
        if self.vote != "none" and len(senders) > self.ballot_size:
            raise ValueError(
                f"hears {len(senders)} agents, more than its ballot holds; "
                f"set defaults.behavior.ballot_size = {len(senders)}"
            )

    def preload(self) -> None:
        self.state_size()

    def _start_of(self, name: str) -> int | None:
        if isinstance(self.start, dict):
            return self.start[name]
        own_map = self.make or {"desc", "map_name"} & self.options.keys()
        if self.start is not None or own_map or self.env not in (None, PAPER_LAKE):
            return self.start
        number = int(name) if name.isdecimal() else voting.badges([name])[0]
        return LAKE_STARTS[number % len(LAKE_STARTS)]

    def setup(self, state: Array) -> None:
        world = self.world
        goal = world.goal_reward() if self.goal_reward is None else self.goal_reward
        rules = Hyperparameters(
            world.actions.count,
            self.learning_rate,
            self.discount,
            self.max_exploration,
            self.min_exploration,
            self.exploration_decay,
            self.max_steps,
            goal,
            self.evidence_rate,
        )
        penalty = PAPER_PENALTY if self.vote == "paper" else 1.0
        rule = voting.VotingRule(
            self.vote, self.threshold, penalty if self.penalty is None else self.penalty
        )
        # Arrays here always have a last axis, with a column for each agent of the batch.
        names = np.asarray(self.name, object).reshape(-1)
        self._links = (len(self.senders), len(names))
        senders = np.asarray(self.senders, object).reshape(self._links)
        faulty = self.context.truly_faulty.reshape(self._links)
        self._members = []
        for column, seed in enumerate(np.ravel(self.rng.integers(2**53)).tolist()):
            name, random = names[column], Random(seed)
            game = world.game(self._start_of(name), random)
            learner = Learner(rules, game, random, len(senders))
            self._members.append(
                Member(learner, rule, name, senders[:, column], faulty[:, column], self.episodes)
            )
        self._playing = list(enumerate(self._members))
        self._usable: bytes = b""
        self._marks: bytes | None = None
        self._vote = np.zeros((self.ballot_size, *self.batch))
        self._harms: dict[str, Any] = {}
        self._count_down()

    def step(self, state: Array, inbox: Inbox) -> Array:
        state = state.copy()
        table, values, delusion = state, inbox.values, self._harms.get("memory")
        if not self.batch:
            table, values = state[:, None], values[..., None]
        acted_on = table if delusion is None else delusion.reshape(table.shape)
        if (usable := inbox.usable.tobytes()) != self._usable:
            self._usable = usable
            self._hear(inbox)
        for column, member in self._playing:
            member.learner.step(table, acted_on, values.item, column)
        if self.round % self.vote_every == 0:
            self._hold_vote(inbox)
        return state

    def _hear(self, inbox: Inbox) -> None:
        usable = (inbox.usable.reshape(self._links) & self.share).T.tolist()
        for column, member in self._playing:
            member.hear([row for row, heard in enumerate(usable[column]) if heard])
        self._report_weights()

    def _hold_vote(self, inbox: Inbox) -> None:
        fields = inbox.fields
        if (marks := fields["vote"].tobytes()) != self._marks:  # ballots seldom change
            self._marks, self._ballots = marks, self._read_ballots(fields["vote"])
        left = fields["episodes_left"].reshape(self._links).T.tolist()
        patience = 2 * (self.max_steps + self.vote_every)  # a live neighbor ends an episode in this
        changed = [member.vote(self._ballots[column]) for column, member in self._playing]
        self._playing = [
            (column, member)
            for column, member in self._playing
            if member.is_needed(left[column], self.round, patience)
        ]
        self.done = not self._playing
        self._count_down()
        if any(changed):
            self._vote = self._as_field([member.ballot for member in self._members])
            self._report_weights()

    def _read_ballots(self, field: Array) -> list[list[voting.Ballot]]:
        """By column and by neighbor, without the places that nobody has filled."""
        neighbors, columns = self._links
        marks = np.rint(field).reshape(neighbors, self.ballot_size, columns)
        filled = marks[:, marks.any(axis=(0, 2))]
        ballots: list[list[voting.Ballot]] = filled.transpose(2, 0, 1).tolist()
        return ballots

    def _report_weights(self) -> None:
        weights = np.zeros(self._links)
        for column, member in enumerate(self._members):
            for row, weight in member.learner.heard:
                weights[row, column] = weight
        self.weights = weights.reshape(self.pinned.shape)

    def _count_down(self) -> None:
        left = [member.episodes_left for member in self._members]
        self._episodes_left = np.array(left, float).reshape(self.batch)

    def _as_field(self, ballots: Sequence[voting.Ballot]) -> Array:
        field = np.zeros((self.ballot_size, len(ballots)))
        for column, ballot in enumerate(ballots):
            field[: len(ballot), column] = ballot
        return field.reshape(self.ballot_size, *self.batch)

    def tamper(self, part: str, harm: Any) -> bool:
        """ "memory": the values that it acts on. "vote": True has it accuse the intact agents."""
        self._harms[part] = harm
        return part in ("memory", "vote")

    @cached_property
    def _false_vote(self) -> Array:
        return self._as_field(
            [member.false_ballot()[: self.ballot_size] for member in self._members]
        )

    def message(self, state: Array) -> Message:
        vote = self._false_vote if self._harms.get("vote") else self._vote
        return Message(state, vote=vote, episodes_left=self._episodes_left)

    def metrics(self) -> Mapping[str, Any]:
        scores = [recent_scores(member) for member in self._members]
        return {name: np.reshape([s[name] for s in scores], self.batch) for name in scores[0]}

    def results(self) -> Mapping[str, Array]:
        records = [member.record() for member in self._members]
        return {
            name: pad([record[name] for record in records]).reshape(-1, *self.batch)
            for name in records[0]
        }

    @classmethod
    def summarize(
        cls, means: Mapping[str, Array], results: Sequence[Mapping[str, Array]], faulty: Array
    ) -> Mapping[str, Any]:
        return summarize_scores(results, faulty)
