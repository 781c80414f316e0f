"""Boots a topology, waits for its end, and sums it up. It is never in the agents' data path."""

import contextlib
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from marcnet.errors import RunError
from marcnet.records.folder import Process, write_json, write_manifest
from marcnet.records.formatting import for_terminal
from marcnet.records.outcome import conclude
from marcnet.records.run import read_lives
from marcnet.records.summary import measured_rate
from marcnet.runtime.control import (
    Bound,
    CarsBound,
    Failure,
    Go,
    Launch,
    Prepare,
    Report,
    Timing,
    read_reply,
)
from marcnet.runtime.launcher import Crew, Launcher
from marcnet.runtime.pipes import readable
from marcnet.runtime.roster import ABSENT, BOOTING, ENDED, UNREACHABLE, Roster
from marcnet.topology.resolved import Topology
from marcnet.transport.endpoints import Endpoints
from marcnet.usercode import isolation

if TYPE_CHECKING:
    from marcnet.vehicles.station.operator import Operator

Watcher = Callable[[Topology, Path, dict[int, str]], None]  # gets each agent's stage

_QUIET = 2.0  # seconds without word from a machine before a watcher is told


class Coordinator:
    def __init__(self, topology: Topology, folder: Path, crew: Crew, began: float) -> None:
        """`began` is when the command started, on the monotonic clock."""
        self._topology, self._folder, self._crew, self._began = topology, folder, crew, began
        self._launchers = crew.launchers
        self._crowd = max(len(launcher.agents) for launcher in crew.launchers)
        self._timing = Timing.for_run(topology.run.deadline, self._crowd)
        self._roster = Roster(agent for launcher in crew.launchers for agent in launcher.agents)
        self._agents = list(self._roster.stages)
        self._absent = set(np.flatnonzero(~topology.external).tolist()).difference(self._agents)
        self._honest = set(np.flatnonzero(~topology.faulty).tolist()).intersection(self._agents)
        self._addresses = {
            name: site.address
            for name, site in topology.sites.items()
            if site.address and site.external
        }
        self._far_cars: list[CarsBound] = []
        self._unbound = len(crew.launchers)
        self._started = self._some_are_done = False
        self._yet_to_step = set(self._agents)
        self._boot_seconds: float | None = None
        self._failures: list[str] = []
        self._watch: Watcher | None = None
        self._operator: Operator | None = None
        self._cleanup = contextlib.ExitStack()

    def run(self, watch: Watcher | None = None) -> None:
        """Leaves a complete run folder, even when interrupted; raises if no agent could start."""
        interrupted = False
        try:
            self._boot(watch)
            self._wait(self._is_over)
        except KeyboardInterrupt:
            interrupted = True
        except RunError as error:
            self._failures.append(str(error))
        finally:
            stalled = self._roster.at("stalled")
            with self._cleanup:
                if self._operator:
                    self._operator.disarm()
                self._stop()
        failure = "\n".join(dict.fromkeys(self._failures)) or None
        if not (self._folder / "run.json").exists():
            raise RunError(failure) if failure else KeyboardInterrupt
        error_text = f"did not respond for {self._timing.patience:g} s, and was ended"
        self._roster.mark(stalled, "stalled", error_text)
        self._conclude(interrupted, failure)

    def _boot(self, watch: Watcher | None) -> None:
        topology, roster = self._topology, self._roster
        seconds = topology.run.boot_timeout or 30 * max(1, self._crowd / 200)
        expires = monotonic() + seconds
        for launcher in self._launchers:
            launcher.attend(self._folder)
            order = Prepare(topology, launcher.agents, "", self._timing)
            order.interface, order.public = launcher.interface, self._crew.public
            if not launcher.host:  # another machine fills these in for itself
                order.folder, order.import_path = str(self._folder.absolute()), sys.path
                order.secret = self._crew.secret
            elif topology.code:
                order.topology = replace(topology, code=replace(topology.code, pickled={}))
            order.log_levels = isolation.logging_levels()
            launcher.order(order)
        if not self._wait(lambda: not self._unbound, expires):
            raise RunError(f"the plug-ins did not load within run.boot_timeout ({seconds:g} s)")
        cars = self._prepare_cars()
        for launcher in self._launchers:
            launcher.order(Launch(self._addresses, {} if launcher.host else cars))
        booted = self._wait(lambda: not roster.at(*BOOTING), expires)
        self._write_manifest()
        if not booted:
            late = roster.at(*BOOTING)
            roster.mark(late, "stalled")
            names = ", ".join(topology.names[agent] for agent in late[:20])
            raise RunError(f"agent {names} did not boot within run.boot_timeout ({seconds:g} s)")
        # Everyone has everyone's first message before anyone steps, unless someone never speaks.
        self._wait(lambda: not roster.at("ready"), monotonic() + 3 * self._timing.deadline)
        if (deaf := roster.at("ready")) and topology.hosts and not self._absent:
            names = for_terminal(", ".join(topology.names[agent] for agent in deaf[:20]))
            news = f"agent {names} cannot hear every neighbor; `marcnet status` tests the links"
            warnings.warn(news, stacklevel=1)
        self._watch = watch
        if self._operator:
            if watch:
                watch(topology, self._folder, roster.stages)  # a page's stop button comes first
            for agent in roster.at("died"):
                if topology.site(agent).car:
                    raise RunError(f"no car has moved: {roster.errors[agent]}")
            self._operator.arm()
        for launcher in self._launchers:
            launcher.order(Go())
        self._started = True

    def _prepare_cars(self) -> dict[str, Any]:
        if not self._topology.cars:
            return {}
        from marcnet.vehicles.station.control import FarCars, operating

        far = FarCars(self._far_cars, self._crew.fleet, self._crew.public)
        operator = self._cleanup.enter_context(operating(self._topology, self._folder, far))
        self._operator = operator
        return {name: msgspec.to_builtins(plan) for name, plan in operator.plans.items()}

    def _write_manifest(self) -> None:
        keyed = Endpoints(self._topology).keyed
        agents = {
            name: Process(
                self._roster.pids.get(agent),
                self._topology.site(agent).host or "localhost",
                self._addresses.get(name),
                self._crew.public[name] if keyed[agent] else None,
            )
            for agent, name in enumerate(self._topology.names)
        }
        write_manifest(self._folder, "up", self._topology, agents)

    def _out_of_touch(self, seconds: float) -> set[int]:
        return {a for each in self._launchers if each.silence > seconds for a in each.agents}

    def _is_over(self) -> bool:
        # A fault that never runs its behavior would go on alone after the others are done.
        awaited = self._honest if self._some_are_done else self._agents
        lost = self._out_of_touch(self._timing.absence)
        stages = {self._roster.stages[agent] for agent in awaited if agent not in lost}
        return stages <= {*ENDED, "stalled"} and ("stalled" not in stages or "finished" in stages)

    def _wait(self, condition: Callable[[], bool], expires: float = float("inf")) -> bool:
        while not condition():
            if not self._listen(0.1) and monotonic() > expires:
                return False
            if self._operator:
                self._operator.check()
            if self._watch:
                quiet = dict.fromkeys(self._out_of_touch(_QUIET), UNREACHABLE)
                self._watch(self._topology, self._folder, self._roster.stages | quiet)
        return True

    def _listen(self, seconds: float) -> list[Launcher]:
        """Take in replies, and return whose they were."""
        ready = readable([e.replies for e in self._launchers if not e.replies.ended], seconds)
        heard = [launcher for launcher in self._launchers if launcher.replies in ready]
        for launcher in heard:
            failures = self._read(launcher)
            if launcher.replies.ended and self._roster.bury(launcher.agents, None):
                failures.append(launcher.last_words())
            if failures and not (launcher.host and self._started):
                raise RunError(failures[0])
            self._failures += failures[:1]  # one car cannot stop a fleet that is under way
        return heard

    def _read(self, launcher: Launcher) -> list[str]:
        failures = []
        for reply in map(read_reply, launcher.replies.read()):
            if isinstance(reply, Failure):
                failures.append(reply.error)
            elif isinstance(reply, Bound):
                self._addresses, self._unbound = (
                    self._addresses | reply.addresses,
                    self._unbound - 1,
                )
            elif isinstance(reply, CarsBound):
                self._far_cars.append(reply)
            else:
                self._note(reply)
        return failures

    def _note(self, report: Report) -> None:
        self._roster.note(report)
        self._some_are_done |= report.done and report.agent in self._honest
        if report.stage == "forked" and self._started:
            self._write_manifest()
        elif report.stage in ("running", "died") and self._yet_to_step:
            self._yet_to_step.discard(report.agent)
            if not self._yet_to_step:
                self._boot_seconds = monotonic() - self._began

    def _stop(self) -> None:
        """Stop every machine's agents, and wait for their last replies and logs."""
        for launcher in self._launchers:
            launcher.stop()
        waiting, hurried = {launcher: monotonic() for launcher in self._launchers}, False
        while waiting := {each: at for each, at in waiting.items() if not each.replies.ended}:
            try:
                ready = readable([launcher.replies for launcher in waiting], 0.1)
                for launcher, heard_at in list(waiting.items()):
                    if launcher.replies in ready:
                        waiting[launcher] = monotonic()
                        self._failures += self._read(launcher)[:1]
                    elif self._is_hopeless(launcher, monotonic() - heard_at, hurried):
                        self._abandon(launcher)
                        del waiting[launcher]
            except KeyboardInterrupt:
                hurried = True
            except RunError as error:
                self._failures.append(str(error))

    def _is_hopeless(self, launcher: Launcher, idle: float, hurried: bool) -> bool:
        if not launcher.host:
            return idle > 12 * self._timing.pulse
        return launcher.silence > (_QUIET if hurried else self._timing.absence)

    def _abandon(self, launcher: Launcher) -> None:
        if news := launcher.abandon():
            self._failures.append(news)
            self._roster.mark(launcher.agents, UNREACHABLE)

    def _conclude(self, interrupted: bool, failure: str | None) -> None:
        topology, lives = self._topology, read_lives(self._folder)
        self._roster.mark(self._absent, ABSENT)
        measured = self._operator.metrics() if self._operator else {}
        fates = self._roster.fates(topology.names)
        outcome = conclude(topology, lives, fates, measured=measured, error=failure)
        outcome.boot_seconds, outcome.rounds_per_second = self._boot_seconds, measured_rate(lives)
        outcome.interrupted |= interrupted
        try:
            write_json(self._folder / "outcome.json", outcome)
        except RunError as error:
            raise RunError(failure or str(error)) from None
