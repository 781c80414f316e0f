"""The life of one agent process: set up, link, wait for the start, step, and linger."""

import _thread
import asyncio
import atexit
import os
import signal
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import numpy as np
import uvloop

from marcnet.core.agent import Agent, AgentDied, Ending
from marcnet.core.arrays import Array
from marcnet.core.plugins import is_built_in
from marcnet.core.settings import AgentConfig
from marcnet.errors import RunError
from marcnet.records.recorder import Recorder
from marcnet.runtime import linux
from marcnet.runtime.control import Failure, Reply, Report, Silence, Stage
from marcnet.runtime.pace import Lockstep, run_freely
from marcnet.runtime.sensor import Sensor
from marcnet.topology.devices import Attached, DeviceError
from marcnet.transport.keys import Credentials
from marcnet.transport.links import Links, Sender
from marcnet.transport.timing import Timing
from marcnet.usercode import isolation

_OVERTIME = 0.2  # seconds in which a late async agent may still reach its last round


@dataclass(frozen=True)
class Assignment:
    index: int
    config: AgentConfig
    phase: float
    first_round: int
    log: Path
    address: str
    # ZeroMQ's socket, and any for datagrams. The host binds them, so that the address is known
    # early and outlives a restart.
    listeners: list[int]
    credentials: Credentials | None  # None if it publishes in the clear, within its machine
    senders: list[Sender]
    timing: Timing
    start_signal: int  # a descriptor that becomes readable at the start
    start_time: Array  # shared with the host, as is the next
    vitals: Array  # when the event loop last ran, and the last round that was sent
    implied_senders: list[int] | None  # for its log
    attach: Callable[[], AbstractContextManager[Attached | None]]  # opens its device, if it has one


class AgentProcess:
    def __init__(self, assignment: Assignment, send: Callable[[Reply], None]) -> None:
        self._job, self._send = assignment, send
        self._parent = os.getppid()
        self._stage: Stage = "forked"
        self._lockstep: Lockstep | None = None
        self._recorder: Recorder | None = None  # while the log is open
        self._device: Attached | None = None
        self._start = self._flushed_at = 0.0
        self._started = False
        # The main thread holds this, except while the behavior runs.
        self._sockets = threading.Lock()
        self._lend_sockets, self._reclaim_sockets = self._sockets.release, self._sockets.acquire
        self._reclaim_sockets()
        self._runs_users_code = not is_built_in(assignment.config.role)

    def run(self) -> int:
        """Returns the exit status."""
        job = self._job
        np.seterr(all="ignore")  # as in a simulation: a law that diverges shows it in its results
        if self._runs_users_code:
            isolation.seed_apart((int(job.config.key) + job.first_round) % 2**64)
            isolation.refuse_debugging("marcnet up")
        try:
            with job.attach() as self._device:  # first, since `setup` may read it
                read = self._read_device if self._device else None
                self._agent = Agent(job.config, job.first_round, read_device=read)
                uvloop.run(self._live())
        except RunError as error:
            self._send(Failure(str(error)))
        except (AgentDied, DeviceError) as error:
            # A device that fails while a law reads it is no fault of the law's, so no traceback.
            self._die(str(error.__cause__ if isinstance(error.__cause__, DeviceError) else error))
        except BaseException:
            self._die(traceback.format_exc())
        else:
            return 0
        finally:
            if hasattr(self, "_agent"):
                self._agent.close()
            self._write_out()
        return 1

    def _read_device(self) -> Mapping[str, Array]:
        assert self._device
        while (report := self._device.report()) is None:
            self._job.vitals[0] = monotonic()  # waiting for an operator is no stall
            sleep(0.01)
        return report

    def _die(self, error: str) -> None:
        if not hasattr(self, "_agent"):
            self._job.vitals[1] = self._job.first_round - 1
        if recorder := self._recorder:
            self._job.vitals[1] = recorder.last_round
            self._log_holds()
            try:
                recorder.close(Ending("died", error), self._elapsed())
            except RunError as failure:
                self._send(Failure(str(failure)))
        self._write_out()
        # Only a short write is atomic on the pipe that all agents share.
        self._send(Report(self._job.index, "died", os.getpid(), error[-2000:]))

    def _write_out(self) -> None:
        """What Python does at its exit, which a forked process skips."""
        if self._runs_users_code:
            self._runs_users_code = False
            if hasattr(self, "_agent"):
                self._agent.release()
            atexit._run_exitfuncs()
            isolation.flush_files()

    def _report(self, stage: Stage) -> None:
        self._stage = stage
        self._send(Report(self._job.index, stage, os.getpid(), None, self._agent.done))

    def _elapsed(self) -> float:
        return monotonic() - self._start if self._started else 0.0

    async def _live(self) -> None:
        job, loop = self._job, asyncio.get_running_loop()
        self._ended: asyncio.Future[None] = loop.create_future()
        loop.add_signal_handler(signal.SIGTERM, self._end)
        loop.set_exception_handler(self._on_exception)
        readings = self._device.readings if self._device else None
        self._links = links = Links(
            self._agent,
            job.address,
            job.listeners[0],
            job.listeners[1] if job.listeners[1:] else None,
            job.credentials,
            job.senders,
            job.timing,
            self._on_progress,
            self._on_event,
            readings,
        )
        linux.give_way_to_zeromq()
        recorder = self._recorder = Recorder(
            job.log,
            [job.index],
            self._agent,
            links.counts,
            readings,
            True,
            job.implied_senders,
        )
        if job.first_round:
            self._start, self._started = float(job.start_time[0]), True
            recorder.note_event("restart", self._elapsed(), None, "a new process")
        recorder.note_start(self._elapsed())
        self._report("ready")
        self._on_progress()
        _thread.start_new_thread(self._keep_alive, ())  # a `Thread` would wait for it to start
        try:
            async with asyncio.TaskGroup() as group:
                tasks = group.create_task(self._pulse()), group.create_task(self._take_steps())
                await self._ended
                for task in tasks:
                    task.cancel()
            self._close_log("stopped")
        except BaseExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            links.close()

    def _end(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def _on_exception(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if not self._ended.done():
            self._ended.set_exception(context.get("exception") or RuntimeError(context["message"]))

    def _on_event(self, kind: str, neighbor: int | None) -> None:
        if self._recorder:
            self._recorder.note_event(kind, self._elapsed(), neighbor)
        if kind in ("silent", "back") and neighbor is not None:
            self._send(Silence(self._job.index, neighbor, kind == "silent"))

    def _log_holds(self) -> None:
        if self._device and self._recorder:
            for kind, clock, reason in self._device.events():
                self._recorder.note_event(kind, clock - self._start, None, reason)

    def _on_progress(self) -> None:
        if self._lockstep:
            self._lockstep.advance()
        elif self._stage == "ready" and all(n.newest >= 0 for n in self._links.neighbors):
            self._report("linked")

    async def _pulse(self) -> None:
        while True:
            now = monotonic()
            self._job.vitals[:] = now, self._agent.round
            self._links.pulse(now, under_way=self._started and bool(self._recorder))
            self._on_progress()
            self._log_holds()
            if self._recorder and now - self._flushed_at > 1.9 * self._job.timing.pulse:
                self._flushed_at = now
                self._recorder.flush()
            await asyncio.sleep(self._job.timing.pulse)

    def _keep_alive(self) -> None:
        """A slow behavior blocks the loop, but must not pass for dead or hold back the log.

        This is a thread, since a timer's signal would cut the behavior's native calls short.
        """
        round = -1
        while os.getppid() == self._parent:
            sleep(1.5 * self._job.timing.pulse)
            if round == self._agent.round and self._sockets.acquire(blocking=False):
                try:
                    self._links.keep_alive()
                    self._log_holds()
                    if self._recorder:
                        self._recorder.flush()
                except RunError as error:
                    self._send(Failure(str(error)))
                finally:
                    self._sockets.release()
            round = self._agent.round
        os._exit(1)

    async def _take_steps(self) -> None:
        job, loop = self._job, asyncio.get_running_loop()
        run, role = job.config.run, job.config.role
        go = asyncio.Event()
        loop.add_reader(job.start_signal, go.set)
        await go.wait()
        loop.remove_reader(job.start_signal)
        self._start, self._started = float(job.start_time[0]), True
        # Lockstep with a rate counts its duration in rounds alone, as the simulator does.
        timed = run.duration and not (run.lockstep and role.rounds)
        self._stop_time = self._start + (run.duration or 0) if timed else float("inf")
        sense = None
        if self._agent.has_sensor:
            sense = Sensor(self._agent, self._device, job.timing.patience, self._elapsed).read
        if self._agent.finished:
            pass
        elif run.lockstep:
            self._lockstep = Lockstep(
                self._links, self._step, self._start, role.rate, self._agent.round, sense
            )
            self._lockstep.advance()
            await self._lockstep.done
            self._lockstep = None
        else:
            assert role.rate
            self._stop_time += _OVERTIME
            await run_freely(
                self._links,
                self._step,
                self._start,
                role.rate,
                job.phase,
                sense,
                bool(self._device),
            )
        # The process stays, to serve its last rounds to anyone who is late.
        self._links.finish()
        self._close_log("finished")

    def _step(self, now: float) -> bool:
        agent, recorder, elapsed = self._agent, self._recorder, now - self._start
        assert recorder
        self._lend_sockets()
        try:
            agent.step(elapsed)
        finally:
            self._reclaim_sockets()
        is_implying = recorder.is_implying
        if not is_implying:
            self._links.publish()
        if self._device:
            self._device.follow(agent)
        recorder.note_step(elapsed)
        if is_implying:  # only now, or a kill could take away a round that other logs rely on
            self._links.publish()
        if self._stage != "running":
            self._report("running")
        return agent.round < agent.last_round and not agent.done and now < self._stop_time

    def _close_log(self, stage: Stage) -> None:
        if recorder := self._recorder:
            self._log_holds()
            if self._device:
                self._device.hold()
            recorder.note_last()
            recorder.flush()  # whatever the behavior does next, its rounds are kept
            recorder.close(self._agent.end(stage), self._elapsed())
            self._recorder = None
            self._write_out()
            self._report(stage)
