"""When an agent steps. Only the monotonic clock is read, so the wall clock may jump."""

import asyncio
import math
import select
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any

from marcnet.transport.links import Links

_PASSES = 4  # of the event loop between turns, in which a timer or a signal reaches its task
_CATCH_UP = 0.25  # an agent that is later than this skips ticks

Step = Callable[[float], bool]  # takes the time; returns whether there is more to do
Sense = Callable[[], Coroutine[Any, Any, None]]  # comes before each step of an agent with a sensor


async def run_freely(
    links: Links,
    step: Step,
    start: float,
    rate: float,
    phase: float,
    sense: Sense | None = None,
    has_device: bool = False,
) -> None:
    """Tick on a fixed grid, so that lateness does not add up to drift."""
    period = 1 / rate
    due, earliest = start + phase * period, 0.0
    # Where nothing is urgent between steps, a plain sleep costs far less than the event loop's.
    turn = links.timing.turn if links.read_only_at_steps() and not has_device else 0.0
    turn_ends = 0.0
    while True:
        moment = due if due > earliest else earliest
        if moment > turn_ends:
            # The loop's timers count whole milliseconds, so the last fraction is slept out below.
            whole = math.floor((moment - monotonic()) * 1000 - 0.2) / 1000
            await asyncio.sleep(max(0, whole))
            for _ in range(_PASSES if turn and whole <= 0 else 0):
                await asyncio.sleep(0)
            turn_ends = monotonic() + turn
        if (left := moment - monotonic()) > 0:
            select.select([], [], [], left)
        now = monotonic()
        if now - due > _CATCH_UP + period:
            due += math.floor((now - due) * rate) * period
            await asyncio.sleep(0.02)  # after a stall, what the sockets hold is a stale backlog
            now = monotonic()
        if sense:
            await sense()
            now = monotonic()
        links.deliver_all(now)
        if not step(now):
            return
        # A late agent catches up at twice its rate: a burst would find no news between steps.
        due, earliest = due + period, now + period / 2


class Lockstep:
    """Steps as soon as a round is complete, straight from the callback that completed it."""

    def __init__(
        self,
        links: Links,
        step: Step,
        start: float,
        rate: float | None,
        round: int,
        sense: Sense | None = None,
    ):
        self._links, self._step, self._sense = links, step, sense
        self._sensing: asyncio.Task[None] | None = None
        self._period = 1 / rate if rate else 0.0
        self._due = start + self._period * (round + 1)
        self._loop = asyncio.get_running_loop()
        self._resting = False
        self.done: asyncio.Future[None] = self._loop.create_future()

    def advance(self) -> None:
        links, turn_ends = self._links, 0.0
        if self._resting or self.done.done():
            return
        while True:
            # A paced agent has time to spare, and may have a car to look after.
            if not links.round_is_complete(0.0 if self._period else turn_ends):
                return
            now = monotonic()
            turn_ends = turn_ends or now + links.timing.turn
            if now < self._due - 0.0005 or now > turn_ends:
                self._resting = True
                passes = _PASSES if now > turn_ends else 0
                self._loop.call_later(max(0.0, self._due - now), self._resume, passes)
                return
            if self._sense and not self._has_sensed(self._sense):
                return
            self._due += self._period
            links.deliver_round()
            try:
                if not self._step(now):
                    return self.done.set_result(None)
            except Exception as error:  # at once, or the next callback would step it again
                return self.done.set_exception(error)

    def _has_sensed(self, sense: Sense) -> bool:
        """If not, it begins to, and comes back here afterwards."""
        if self._sensing:
            self._sensing = None
            return True
        self._resting, self._sensing = True, self._loop.create_task(sense())
        self._sensing.add_done_callback(self._on_sensed)
        return False

    def _on_sensed(self, task: "asyncio.Task[None]") -> None:
        if not task.cancelled():
            task.result()  # the loop's handler ends the agent, if this raises
            self._resume()

    def _resume(self, passes: int = 0) -> None:
        if passes:
            self._loop.call_soon(self._resume, passes - 1)
        else:
            self._resting = False
            self.advance()
