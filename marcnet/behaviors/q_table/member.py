"""One agent's part in its group: its ballot, its verdicts, and how long it stays."""

import math
from array import array
from collections.abc import Iterable

from marcnet.behaviors.q_table import voting
from marcnet.behaviors.q_table.learner import Learner
from marcnet.core.arrays import Array

# Counted from the start: votes held; those that convicted an intact neighbor; broken neighbors
# that stood trial; and those of them that were convicted.
TALLIES = ("votes", "false_convictions", "broken_tried", "broken_convicted")


class Member:
    def __init__(
        self,
        learner: Learner,
        rule: voting.VotingRule,
        name: str,
        senders: Iterable[str],
        truly_faulty: Array,
        episodes: int,
    ) -> None:
        self.learner, self._rule, self._episodes = learner, rule, episodes
        self._me, *self._badges = voting.badges([name, *senders])
        # For scoring and for false_ballot. No verdict depends on it.
        self._broken = {b for b, faulty in zip(self._badges, truly_faulty, strict=True) if faulty}
        self._heard: dict[int, int] = {}  # each usable neighbor's badge and row
        self.ballot: voting.Ballot = []
        self._counted: tuple[voting.Ballot, dict[int, voting.Ballot]] = [], {}
        self.convicted: set[int] = set()
        self.episodes_left = episodes
        self._tally = [0] * len(TALLIES)
        self._tallies = array("d")  # a copy of `_tally` for each episode
        self._least_awaited, self._last_progress = math.inf, 0

    def hear(self, rows: list[int]) -> None:
        self._heard = {self._badges[row]: row for row in rows}
        self._weigh()

    def _weigh(self) -> None:
        verdicts = [badge in self.convicted for badge in (self._me, *self._heard)]
        self.learner.own_weight, *weights = voting.shares(verdicts, self._rule.penalty)
        self.learner.heard = list(zip(self._heard.values(), weights, strict=True))

    def vote(self, ballots: list[voting.Ballot]) -> bool:
        """Cast a ballot and count it with the neighbors'. Says whether any of them was new."""
        learner, rule, heard = self.learner, self._rule, self._heard.items()
        if rule.vote == "corrected":
            deviation = {badge: learner.deviation[row] for badge, row in heard}
            self.ballot = voting.accuse_outliers(deviation, rule.threshold, learner.magnitude)
        elif rule.vote == "paper":
            self.ballot = voting.accuse_highest({b: learner.excess[row] for b, row in heard})
            learner.excess = [0.0] * len(self._badges)
        cast = self.ballot, {badge: ballots[row] for badge, row in heard}
        if is_new := cast != self._counted:
            self._counted = cast
            self.convicted = rule.convict(self._me, *cast)
            self._weigh()
        self._score()
        return is_new

    def _score(self) -> None:
        tally, caught = self._tally, len(self.convicted & self._broken)
        tally[0] += 1
        tally[1] += len(self.convicted) > caught
        tally[2] += len(self._heard.keys() & self._broken)
        tally[3] += caught
        self._catch_up()

    def _catch_up(self) -> None:
        played = min(len(self.learner.successes), self._episodes)
        if missing := played - len(self._tallies) // len(TALLIES):
            self._tallies.extend(self._tally * missing)

    def false_ballot(self) -> voting.Ballot:
        return [-badge if badge in self._broken else badge for badge in self._badges]

    def is_needed(self, their_episodes_left: list[float], round: int, patience: int) -> bool:
        """Whether to play on. An agent that left before its neighbors would freeze their input
        and take away a vote, so it stays, unscored, for as long as they make progress.
        """
        announced = self.episodes_left
        self.episodes_left = max(0, self._episodes - len(self.learner.successes))
        if announced:
            return True
        awaited = sum(max(0, int(their_episodes_left[row] + 0.5)) for row in self._heard.values())
        if awaited < self._least_awaited:
            self._least_awaited, self._last_progress = awaited, round
        return awaited > 0 and round - self._last_progress < patience

    def record(self) -> dict[str, "array[float] | array[int]"]:
        """One number for each scored episode."""
        self._catch_up()
        return {
            "success": self.learner.successes[: self._episodes],
            "return": self.learner.returns[: self._episodes],
            **{name: self._tallies[i :: len(TALLIES)] for i, name in enumerate(TALLIES)},
        }
