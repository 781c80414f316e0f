"""Boots a topology, waits for its end, and sums it up. It is never in the agents' data path."""

import asyncio
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np

from marcnet.errors import RunError
from marcnet.records.folder import ProcessInfo, write_manifest
from marcnet.records.formatting import for_terminal
from marcnet.records.measures import store_outcome
from marcnet.records.outcome import conclude
from marcnet.records.run import read_lives
from marcnet.records.summary import measured_rate
from marcnet.runtime.blocking import in_thread
from marcnet.runtime.control import Alive, Bound, Failure, Go, Launch, Moved, Prepare, Reply, Report
from marcnet.runtime.launcher import Launcher
from marcnet.runtime.roster import ABSENT, BOOTING, ENDED, UNREACHABLE, Roster
from marcnet.topology.devices import Operating
from marcnet.topology.resolved import Topology
from marcnet.transport.endpoints import Endpoints
from marcnet.transport.timing import Timing
from marcnet.usercode.isolation import logging_levels

_TICK = 0.1
_QUIET = 2.0  # seconds without word from a machine before the user is told


@dataclass(frozen=True)
class Progress:
    """A run at one moment."""

    topology: Topology
    folder: Path
    round: int  # of a typical agent
    stages: dict[str, str]  # each agent's, by name: "running", "finished", "died" and so on


Watcher = Callable[[Progress], None]


class Coordinator:
    def __init__(
        self,
        topology: Topology,
        folder: Path,
        launchers: Sequence[Launcher],
        public: Mapping[str, str],
        watch: Watcher,
    ) -> None:
        """`public` has the agents' keys. `watch` is called ten times a second, once all boot."""
        self._topology, self._folder, self._public, self._watch = topology, folder, public, watch
        self._crowd = max(len(launcher.agents) for launcher in launchers)
        self._timing = Timing.for_run(topology.run.deadline, self._crowd)
        self._roster = Roster(agent for launcher in launchers for agent in launcher.agents)
        self._honest = set(np.flatnonzero(~topology.faulty).tolist()) & self._roster.stages.keys()
        self._addresses = {
            n: s.address for n, s in topology.sites.items() if s.address and s.external
        }
        self._bound: dict[Launcher, Bound] = {}
        self._failures: dict[Launcher | None, str] = {}  # the first of each; None is our own
        self._operator: Operating | None = None
        self._news = asyncio.Event()
        # Our clock stands still while this process is paused, so that nobody seems silent for it.
        self._clock, self._ticked_at, self._round = 0.0, monotonic(), 0
        self._heard_at = dict.fromkeys(launchers, 0.0)
        self._booted = self._started = self._stopping = self._interrupted = False
        self._is_manifest_stale = True

    async def run(self, began: float) -> None:
        """Leaves a readable run, also when cancelled; raises if no agent could start.

        `began` is when the command started, on the monotonic clock.
        """
        with ExitStack() as cleanup:
            async with asyncio.TaskGroup() as group:
                self._tasks = {
                    each: group.create_task(self._attend(each)) for each in self._heard_at
                }
                try:
                    await self._boot(cleanup)
                    await self._until(self._is_over)
                except asyncio.CancelledError:
                    self._interrupted = True
                except RunError as error:
                    self._failures.setdefault(None, str(error))
                finally:
                    stalled = self._roster.at("stalled")
                    await self._stop()
            with suppress(asyncio.CancelledError):  # it is ending as fast as it can
                await in_thread(cleanup.close)
        silence = f"did not respond for {self._timing.patience:g} s, and was ended"
        self._roster.mark(stalled, "stalled", silence)
        with suppress(asyncio.CancelledError):
            await in_thread(lambda: self._conclude(began))

    async def _attend(self, launcher: Launcher) -> None:
        order = Prepare(self._topology, launcher.agents, str(self._folder.absolute()), self._timing)
        order.interface, order.public = launcher.interface, dict(self._public)
        order.log_levels = logging_levels()
        try:
            await launcher.run(order, partial(self._take, launcher))
        except RunError as error:
            self._failures.setdefault(launcher, str(error))
        if not self._stopping and self._roster.bury(launcher.agents, None):
            self._failures.setdefault(launcher, launcher.explain(given_up=False))
        self._news.set()

    def _take(self, launcher: Launcher, reply: Reply) -> None:
        self._heard_at[launcher] = self._clock
        match reply:
            case Alive():
                self._round = max(self._round, reply.round)
            case Bound() if self._started:  # its machine has a new address
                self._addresses |= reply.addresses
                for each in self._tasks:
                    each.send(Moved(self._addresses))
            case Bound():
                self._bound[launcher] = reply
                self._addresses |= reply.addresses
            case Failure():
                self._failures.setdefault(launcher, reply.error)
            case Report():
                self._roster.note(reply, monotonic())
                self._is_manifest_stale |= reply.stage == "forked"
        self._news.set()

    async def _boot(self, cleanup: ExitStack) -> None:
        topology, roster = self._topology, self._roster
        seconds = topology.run.boot_timeout or 30 * max(1, self._crowd / 200)
        if not await self._until(lambda: len(self._bound) == len(self._tasks), seconds):
            raise RunError(f"the plug-ins did not load within run.boot_timeout ({seconds:g} s)")
        if topology.devices:
            await in_thread(lambda: self._open_devices(cleanup))
        for launcher in self._tasks:
            launcher.send(Launch(self._addresses, self._operator.plans if self._operator else {}))
        booted = await self._until(lambda: not roster.at(*BOOTING), seconds)
        await in_thread(self._write_manifest)
        if not booted:
            roster.mark(late := roster.at(*BOOTING), "stalled")
            raise RunError(
                f"agent {self._names(late)} did not boot within run.boot_timeout ({seconds:g} s)"
            )
        # Everyone has everyone's first message before anyone steps, unless someone never speaks.
        await self._until(lambda: not roster.at("ready"), self._clock + 3 * self._timing.deadline)
        if (deaf := roster.at("ready")) and topology.hosts and not self._absent():
            news = f"agent {self._names(deaf)} cannot hear every neighbor"
            warnings.warn(f"{news}; `marcnet status` tests the links", stacklevel=1)
        self._booted = True
        self._report()  # a page's stop button is there before anything can move
        if operator := self._operator:
            for agent in roster.at("died"):
                if topology.names[agent] in topology.device_agents:
                    raise RunError(f"nothing has moved: {roster.errors[agent]}")
            abort = asyncio.Event()
            await in_thread(lambda: operator.arm(aborted=abort.is_set), abort.set)
        for launcher in self._tasks:
            launcher.send(Go())
        self._started = True

    def _open_devices(self, cleanup: ExitStack) -> None:
        self._topology.use_code()
        contacts = {name: c for bound in self._bound.values() for name, c in bound.devices.items()}
        if devices := self._topology.open_devices():
            self._operator = cleanup.enter_context(
                devices.operate(self._folder, contacts, self._public)
            )

    async def _until(self, condition: Callable[[], bool], expires: float = math.inf) -> bool:
        """Keeps the run going meanwhile. Returns False once our clock has passed `expires`."""
        while True:
            for launcher, failure in self._failures.items():
                # One machine that fails cannot stop a fleet that is under way.
                if not (self._started and launcher and launcher.detachable):
                    raise RunError(failure)
            if condition() or self._clock > expires:
                return condition()
            if (ticked := await self._tick()) and self._operator:
                self._operator.check()  # also while agents wait in `setup` for their devices
            if ticked and self._booted:
                self._report()
                if self._is_manifest_stale:  # an agent has a new process
                    await in_thread(self._write_manifest)

    async def _tick(self) -> bool:
        """Wait for news. Returns whether the clock has moved on."""
        self._news.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK):
                await self._news.wait()
        if (elapsed := monotonic() - self._ticked_at) >= _TICK:
            self._clock, self._ticked_at = self._clock + min(elapsed, 3 * _TICK), monotonic()
        return elapsed >= _TICK

    def _silent_for(self, seconds: float) -> list[Launcher]:
        running = (launcher for launcher, task in self._tasks.items() if not task.done())
        return [each for each in running if self._clock - self._heard_at[each] > seconds]

    def _is_over(self) -> bool:
        if not all(each.detachable for each in self._silent_for(self._timing.patience)):
            raise RunError(f"the host process did not respond for {self._timing.patience:g} s")
        # A fault that never runs its behavior would go on alone after the others are done.
        awaited = self._honest if self._roster.done & self._honest else self._roster.stages.keys()
        lost = {agent for each in self._silent_for(self._timing.absence) for agent in each.agents}
        return {self._roster.stages[agent] for agent in awaited - lost} <= {*ENDED, "stalled"}

    def _report(self) -> None:
        quiet = {a: UNREACHABLE for each in self._silent_for(_QUIET) for a in each.agents}
        stages = {self._topology.names[a]: s for a, s in (self._roster.stages | quiet).items()}
        self._watch(Progress(self._topology, self._folder, self._round, stages))

    async def _stop(self) -> None:
        """Stop every machine's agents, and wait for their last replies and logs."""
        self._stopping, began, patience = True, self._clock, self._timing.absence
        if self._operator:
            with suppress(asyncio.CancelledError):
                await in_thread(self._operator.disarm)
        for launcher in self._tasks:
            launcher.terminate()
        for launcher in (each for each in self._silent_for(_QUIET) if each.detachable):
            warnings.warn(f"{launcher.name} does not answer; Ctrl-C stops waiting", stacklevel=1)
        while not all(task.done() for task in self._tasks.values()):
            try:
                await self._tick()
            except asyncio.CancelledError:
                patience = _QUIET
            grace = 12 * self._timing.pulse
            for launcher in self._silent_for(grace) if self._clock - began > grace else ():
                if not launcher.detachable:
                    self._tasks[launcher].cancel()
                elif launcher in self._silent_for(patience) and self._tasks[launcher].cancel():
                    self._failures[launcher] = launcher.explain(given_up=True)
                    self._roster.mark(launcher.agents, UNREACHABLE)

    def _absent(self) -> set[int]:
        return set(np.flatnonzero(~self._topology.external).tolist()) - self._roster.stages.keys()

    def _names(self, agents: list[int]) -> str:
        return for_terminal(", ".join(self._topology.names[agent] for agent in agents[:20]))

    def _write_manifest(self) -> None:
        self._is_manifest_stale, keyed = False, Endpoints(self._topology).keyed
        agents = {
            name: ProcessInfo(
                self._roster.pids.get(agent),
                self._topology.site(agent).host or "localhost",
                self._addresses.get(name),
                self._public[name] if keyed[agent] else None,
            )
            for agent, name in enumerate(self._topology.names)
        }
        write_manifest(self._folder, "up", self._topology, agents)

    def _conclude(self, began: float) -> None:
        topology, roster = self._topology, self._roster
        failure = "\n".join(dict.fromkeys(self._failures.values())) or None
        if failure and not (self._folder / "run.json").exists():
            raise RunError(failure)
        roster.mark(self._absent(), ABSENT)
        lives = read_lives(self._folder)
        outcome = conclude(
            topology, lives, roster.fates(topology.names), folder=self._folder, error=failure
        )
        outcome.boot_seconds = roster.all_stepped_at and roster.all_stepped_at - began
        outcome.rounds_per_second = measured_rate(lives)
        outcome.interrupted |= self._interrupted
        try:
            if self._is_manifest_stale:
                self._write_manifest()
            store_outcome(topology, self._folder, outcome)
        except RunError as error:
            raise RunError(failure or str(error)) from None
