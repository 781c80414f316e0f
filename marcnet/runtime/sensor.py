"""Calls an agent's `sense` in a thread, so that its links are served while a sensor takes time."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue

from marcnet.core.agent import Agent
from marcnet.core.senses import first_with
from marcnet.topology.devices import Attached

Outcome = bytes | BaseException


class Sensor:
    def __init__(
        self, agent: Agent, device: Attached | None, patience: float, elapsed: Callable[[], float]
    ) -> None:
        """A call that takes longer than `patience` ends the agent."""
        self._agent, self._device, self._patience, self._elapsed = agent, device, patience, elapsed
        self._loop = asyncio.get_running_loop()
        self._calls: SimpleQueue[tuple[Callable[[], bytes], asyncio.Future[Outcome]]]
        self._calls = SimpleQueue()
        # Always the same thread, as some drivers demand; a daemon, since a call may hang.
        threading.Thread(target=self._work, name="sense", daemon=True).start()

    async def read(self) -> None:
        """Sense for the next step, which raises whatever went wrong."""
        behaviors, senses = self._agent.prepare_to_sense(self._elapsed()), self._agent.senses
        if not (senses and (sensor := first_with("sense", behaviors))):
            return
        hook, answer = f"{type(sensor).__name__}.sense", self._loop.create_future()
        if self._device:
            self._device.wait_for(hook)
        self._calls.put((partial(senses.sense, behaviors), answer))
        await asyncio.wait([answer], timeout=self._patience)
        if answer.done():
            senses.ahead = answer.result()
            if self._device:
                self._device.wait_for(None)
        else:
            senses.ahead = TimeoutError(
                f"{hook} has not returned for {self._patience:g} s, which is ten times run.deadline"
            )

    def _work(self) -> None:
        while True:
            call, answer = self._calls.get()
            outcome: Outcome
            try:
                outcome = call()
            except BaseException as error:
                outcome = error
            with suppress(RuntimeError):  # the agent has ended meanwhile
                self._loop.call_soon_threadsafe(answer.set_result, outcome)
