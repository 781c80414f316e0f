"""The operator's slow work, kept off the bridge's thread: files, warnings and SSH."""

import asyncio
import shlex
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

from marcnet.errors import RunError
from marcnet.records.devices import DeviceReport, write_report
from marcnet.records.formatting import for_terminal
from marcnet.topology.resolved import Topology
from marcnet.vehicles.protocol import DISARMED
from marcnet.vehicles.station.halt import by_host, visit
from marcnet.vehicles.station.operator import Operator
from marcnet.vehicles.station.running import Note

_EVERY = 0.1  # seconds between reports
_REVISIT = 1.0
_LAST_WATCH = 2.5  # seconds in which, at the end, even a creeping car raises its alarm
_LAST_VISIT = 5.0  # and the further wait for a host whose board may need a zero


class Attendant:
    """Keeps the run's report and the note for `marcnet stop` current, and tells the user of alarms.

    It also goes after each guard that falls silent. Its host may have a new address, or may have
    rebooted and left the board driving.
    """

    def __init__(
        self, topology: Topology, folder: Path | None, operator: Operator, note: Note
    ) -> None:
        self._topology, self._folder, self._operator, self._note = topology, folder, operator, note
        self._running = note.read()
        self._told = DeviceReport()
        self._zeroed: set[str] = set()  # their guards are gone for good
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._run()), name="attendant", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        """Disarm the cars, and see real ones come to stand."""
        self._operator.disarm()
        self._closing.set()
        self._thread.join()

    async def _run(self) -> None:
        hosts = by_host(self._topology, list(self._running.guards))
        async with asyncio.TaskGroup() as group:
            searches = [group.create_task(self._search(*each)) for each in hosts.items()]
            while not self._closing.is_set():
                await self._pass_a_moment()
            if self._running.real:
                await self._see_them_stand()
            self._publish()
            for search in searches:
                search.cancel()

    async def _see_them_stand(self) -> None:
        began, needed = time.monotonic(), self._running.cars.stands_after + _LAST_WATCH
        while report := self._operator.report():
            doubtful = {name for name, state in report.agents.items() if not state.standing}
            lost = any(map(self._is_lost, doubtful))
            if not doubtful or time.monotonic() - began > needed + _LAST_VISIT * lost:
                for name in sorted(doubtful):
                    _warn(f"car {name} was not seen to stand at the end; look at it")
                return
            await self._pass_a_moment()

    async def _pass_a_moment(self) -> None:
        self._publish()
        await asyncio.sleep(_EVERY)

    def _publish(self) -> None:
        if not (report := self._operator.report()):
            return
        for alarm in report.alarms[len(self._told.alarms) :]:
            _warn(f"ALARM at {alarm.time:.1f} s: {alarm.text}")
        for name, state in report.agents.items():
            before = self._told.agents.get(name)
            if state.needs_arming and not (before and before.needs_arming):
                arm = shlex.join(["marcnet", "arm", self._running.names[-1]])
                news = f"at {time.strftime('%X')}, car {name} was held too long; run `{arm}`"
                _warn(f"{news}. It {state.hold}")
        self._told = report
        with suppress(RunError):  # a full disk ends the run through its logs, and the cars matter
            if (running := self._operator.running(self._running.names)) != self._running:
                self._note.write(running)
                self._running = running
            if self._folder:
                write_report(self._folder, report)

    def _is_lost(self, name: str) -> bool:
        state = self._told.agents.get(name)
        is_parked = state and state.hold == DISARMED and state.standing  # the run is ending
        return name in self._operator.silent and name not in self._zeroed and not is_parked

    async def _search(self, host: str | None, names: list[str]) -> None:
        while True:
            await asyncio.sleep(_EVERY)
            if silent := [name for name in names if self._is_lost(name)]:
                answer = await visit(self._topology, host, silent, "report")
                for name, found in answer.cars.items():
                    if found.status and answer.address:
                        self._operator.move(name, answer.address)
                    elif not (found.status or found.error):
                        self._zeroed.add(name)
                await asyncio.sleep(_REVISIT)


def _warn(text: str) -> None:
    with suppress(Warning):  # where warnings are errors, this thread must still go on
        warnings.warn(for_terminal(text), stacklevel=1)
