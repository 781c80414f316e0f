"""Who is accused, who is convicted, and what each agent then weighs.

A ballot lists the neighbors that its sender has judged, each as a number made from its name:
positive to accuse, negative to clear, with zeros to fill. Agents need no common numbering, and a
receiver can tell "found innocent" from "never heard".
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from marcnet.core.randomness import text_keys

Ballot = Sequence[int]

# Of the agent's own values. Where tables converge, the ratio of two tiny deviations means nothing.
_NEGLIGIBLE = 0.02


class VotingRule(NamedTuple):
    vote: Literal["corrected", "paper", "none"]
    threshold: float
    penalty: float  # λ

    def convict(self, me: int, own: Ballot, others: dict[int, Ballot]) -> set[int]:
        if self.vote == "none":
            return set()
        count = convict_by_majority if self.vote == "paper" else convict_by_witnesses
        return count(me, own, others)


def badges(names: Iterable[str]) -> list[int]:
    """Whole numbers, small enough that rounding removes a link's noise."""
    numbers: list[int] = (text_keys(names) % 2**48 + 1).tolist()
    return numbers


def accuse_outliers(deviation: dict[int, float], threshold: float, magnitude: float) -> list[int]:
    """The corrected ballot. The lower median is an intact neighbor's while most agents are."""
    if len(deviation) < 2:
        return []
    median = sorted(deviation.values())[(len(deviation) - 1) // 2]
    limit = max(threshold * median, _NEGLIGIBLE * magnitude)
    return [badge if value > limit else -badge for badge, value in deviation.items()]


def accuse_highest(excess: dict[int, float]) -> list[int]:
    """The paper's ballot: the neighbor whose values most exceed one's own, if any do."""
    highest = max(excess, key=excess.__getitem__, default=0)
    return [badge if badge == highest and value > 0 else -badge for badge, value in excess.items()]


def convict_by_witnesses(me: int, own: Ballot, others: dict[int, Ballot]) -> set[int]:
    """The corrected count: a majority of those who have judged the accused.

    An agent clears itself, and does not count the ballots of those whom it accuses.
    """
    ballots = [[*own, -me], *(ballot for voter, ballot in others.items() if voter not in own)]
    return {
        badge
        for badge in (me, *others)
        if sum([(badge in ballot) - (-badge in ballot) for ballot in ballots]) > 0
    }


def convict_by_majority(me: int, own: Ballot, others: dict[int, Ballot]) -> set[int]:
    """The paper's count: a majority of the whole neighborhood."""
    ballots = [own, *others.values()]
    return {
        badge
        for badge in (me, *others)
        if 2 * sum([badge in ballot for ballot in ballots]) > len(ballots)
    }


def shares(convicted: Sequence[bool], penalty: float) -> list[float]:
    """Of n agents, each convicted one weighs (1 − λ)/n, and the others share the rest."""
    count, guilty = len(convicted), sum(convicted)
    if guilty == count:
        return [1 / count] * count
    low = (1 - penalty) / count
    high = (1 - low * guilty) / (count - guilty)
    return [low if verdict else high for verdict in convicted]
