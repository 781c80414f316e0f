"""What every peer's agents compute. Standard library only, so it adds little to boot or memory.

An agent is handed each message that arrives and returns those to publish; a peer only carries
them. Start-up signals and results go through files in the job's folder, outside the timed loop.
"""

import json
import math
import signal
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

DEGREE = 3
EARLY_ROUND = 5  # Checked beside the last: once agents agree, a wrong round no longer shows.
GREETING = -1  # The round number of a message that only proves that a link is up.
POLL_SECONDS = 0.02
WIRE = struct.Struct("<iid")

Message = tuple[int, int, float]  # sender, round, value


def initial_state(index: int) -> float:
    return math.sin(index + 1) ** 2


class Ring(NamedTuple):
    agents: int
    size: int = 1

    def __str__(self) -> str:
        return f"{self.agents} agents" + f", {self.size} components" * (self.size > 1)


class Job(NamedTuple):
    """Averaging on a ring or, with `round_trip`, two agents that pass one value to and fro."""

    agents: int
    rounds: int
    folder: str
    limit_seconds: int
    round_trip: bool = False
    size: int = 1  # The state's components, which are all alike.

    def agent(self, index: int) -> "Agent":
        if self.round_trip:
            return Echo(self, index) if index else Pinger(self, index)
        return Averager(self, index)

    def address(self, index: int) -> str:
        # A fixed port is safe: the namespace is ours, and it is below the ephemeral range.
        return f"127.0.0.1:{20000 + index}"

    def limit_this_process(self) -> None:
        """End by the time limit even if the benchmark itself is killed."""
        signal.alarm(self.limit_seconds + 5)

    def reach(self, stage: str) -> None:
        with Path(self.folder, stage).open("ab") as tally:
            tally.write(b".")

    def all_reached(self, stage: str) -> bool:
        tally = Path(self.folder, stage)
        return tally.exists() and tally.stat().st_size >= self.agents

    def meet(self, stage: str) -> None:
        self.reach(stage)
        while not self.all_reached(stage):
            time.sleep(POLL_SECONDS)

    def result_file(self, index: int) -> Path:
        return Path(self.folder, f"{index}.json")


class Agent:
    def __init__(self, job: Job, index: int) -> None:
        self.job = job
        self.index = index
        steps = range(1, min(DEGREE, job.agents - 1) + 1)
        self.sources = [(index - step) % job.agents for step in steps]
        self.targets = [(index + step) % job.agents for step in steps]
        self.round = 0
        self.state = initial_state(index)
        self.greeting: Message = (index, GREETING, 0.0)
        self._unheard = set(self.sources)

    def greetings(self) -> Iterator[Message]:
        """Messages to publish, a pause apart, until no subscription can miss round 0."""
        self.job.meet("subscribed")
        while not self.job.all_reached("linked"):
            yield self.greeting

    def start(self) -> list[Message]:
        return []

    def hear(self, sender: int, round_: int, value: float) -> list[Message]:
        if round_ != GREETING:
            return self.answer(round_, value)
        if sender in self._unheard:
            self._unheard.remove(sender)
            if not self._unheard:
                self.job.reach("linked")
        return []

    def answer(self, round_: int, value: float) -> list[Message]:
        raise NotImplementedError

    def report(self, **result: object) -> None:
        self.job.result_file(self.index).write_text(json.dumps(result))
        self.job.reach("finished")


class Averager(Agent):
    """Waits for each source's round, then takes the mean of their values and its own."""

    def __init__(self, job: Job, index: int) -> None:
        super().__init__(job, index)
        self._heard: defaultdict[int, list[float]] = defaultdict(list)

    def start(self) -> list[Message]:
        return [(self.index, 0, self.state), *self.answer(0, self.state)]

    def answer(self, round_: int, value: float) -> list[Message]:
        # The agent's own value is filed with the rest, so it cannot step before it has started.
        self._heard[round_].append(value)
        messages = []
        while len(values := self._heard[self.round]) > len(self.sources):
            del self._heard[self.round]
            self.step(sum(values) / len(values))
            if self.round < self.job.rounds:
                self._heard[self.round].append(self.state)
                messages.append((self.index, self.round, self.state))
        return messages

    def step(self, state: float) -> None:
        self.state = state
        self.round += 1
        if self.round == 1:
            self._first_step = time.monotonic()
        elif self.round == EARLY_ROUND:
            self._early_state = state
        elif self.round == self.job.rounds:
            self.report(
                first_step=self._first_step,
                last_step=time.monotonic(),
                early_state=self._early_state,
                final_state=state,
            )


class Pinger(Agent):
    """Sends a value, and times its return before it sends the next."""

    def start(self) -> list[Message]:
        self._seconds: list[float] = []
        return self._ping()

    def answer(self, round_: int, value: float) -> list[Message]:
        self._seconds.append(time.perf_counter() - self._sent)
        self.state = value
        self.round += 1
        if self.round < self.job.rounds:
            return self._ping()
        self.report(seconds=self._seconds, final_state=self.state)
        return []

    def _ping(self) -> list[Message]:
        self._sent = time.perf_counter()
        return [(self.index, self.round, self.state)]


class Echo(Agent):
    """Returns each value plus one, so that the pinger's last value counts the trips."""

    def answer(self, round_: int, value: float) -> list[Message]:
        self.round += 1
        if self.round == self.job.rounds:
            self.report()
        return [(self.index, round_, value + 1)]
