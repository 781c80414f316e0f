"""One machine's agent processes: their sockets, their forking, and their restarts and ends."""

import atexit
import gc
import mmap
import os
import resource
import signal
import socket
import sys
import time
import traceback
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from importlib import import_module
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import numpy as np

from marcnet.core.plugins import build, is_built_in
from marcnet.errors import RunError
from marcnet.records.folder import log_path
from marcnet.records.log import Log
from marcnet.runtime import linux
from marcnet.runtime.agent_process import AgentProcess, Assignment
from marcnet.runtime.control import (
    Launch,
    Moved,
    Prepare,
    Reply,
    Report,
    as_line,
    read_reply,
)
from marcnet.runtime.pipes import LineReader, readable
from marcnet.topology.implied import implied_senders, implying_agents
from marcnet.topology.population import Population
from marcnet.transport.endpoints import (
    Endpoints,
    advertised,
    listen,
    listen_twice,
    private_folder,
    remove_stale,
    split,
)
from marcnet.transport.keys import Credentials, Keyring
from marcnet.transport.links import Sender
from marcnet.usercode import isolation

_GRACE = 0.8  # seconds between asking agents to stop and killing them


class Supervisor:
    def __init__(self, order: Prepare, replies: int, cleanup: ExitStack) -> None:
        """Loads the plug-ins and binds the agents' sockets. `cleanup` removes those again."""
        self._order, self._replies, self._topology = order, replies, order.topology
        sys.path += [folder for folder in order.import_path if folder not in sys.path]
        isolation.log_like_caller(order.log_levels)
        atexit._clear()  # an agent runs those that plug-ins register, and no others
        order.topology.use_code()
        for role in {id(role): role for role in map(order.topology.role, order.agents)}.values():
            for plugin in role.plugins:
                build(plugin, order.topology.context(role)).preload()
            if not is_built_in(role):
                isolation.seed_globals(0)  # this imports them once for all
                isolation.flush_files()  # or each agent would write what a buffer holds
        if order.topology.hosts:
            import_module("marcnet.transport.datagram_sockets")  # once, for all agents
        self._population = Population([order.topology])
        degree = int((self._population.degree + self._population.audience).max())
        _allow_open_files(
            max(len(order.agents), 4 * degree + 16) * (2 if order.topology.hosts else 1) + 16
        )
        private = cleanup.enter_context(private_folder())
        self._devices = order.topology.open_devices()
        self._implying = implying_agents(order.topology)
        self._local = set(order.agents)
        self._nowhere = f"ipc://{private}/absent"  # an absent neighbor is one that never speaks
        self._plans: dict[str, Any] = {}
        self._endpoints, self._keys = Endpoints(order.topology), Keyring(order.public, order.secret)
        self._listeners: dict[int, list[socket.socket]] = {}  # ZeroMQ's, and any for datagrams
        self.addresses: dict[str, str] = {}
        for agent in order.agents:
            self._listen(agent, private, cleanup)
        shared = np.frombuffer(mmap.mmap(-1, 16 * (len(order.topology.names) + 1)))
        self._start_time, self._vitals = shared[:1], shared[2:].reshape(-1, 2)
        self._moved_to = np.frombuffer(mmap.mmap(-1, 4 * len(order.topology.names)), np.uint32)
        self._start_signal, starter = os.pipe()
        self._starter: int | None = starter
        reports, self._report_to = os.pipe()
        self.reports = LineReader(reports)
        self._children: dict[int, int] = {}  # by process id
        self._latest: dict[int, Report] = {}
        self._lives = dict.fromkeys(order.agents, 0)

    @property
    def started(self) -> bool:
        return self._starter is None

    @property
    def is_alive(self) -> bool:
        return bool(self._children)

    @property
    def stages(self) -> set[str]:
        return {report.stage for report in self._latest.values()}

    @property
    def round(self) -> int:
        """That of the median agent here."""
        return int(np.sort(self._vitals[self._order.agents, 1])[len(self._local) // 2])

    def _listen(self, agent: int, private: Path, cleanup: ExitStack) -> None:
        name = self._topology.names[agent]
        wanted = self._endpoints.address(agent, str(private))
        if self._endpoints.heard_afar[agent]:
            *self._listeners[agent], address = listen_twice(wanted, f"agent {name}")
        else:
            *self._listeners[agent], address = listen(wanted, f"agent {name}")
        if self._topology.site(agent).address:  # libzmq does not remove a path that it was handed
            cleanup.callback(remove_stale, address, in_use=False)
        self.addresses[name] = advertised(address, self._order.interface)

    def reply(self, reply: Reply) -> None:
        if isinstance(reply, Report):
            self._latest[reply.agent] = reply
        send(self._replies, reply)

    def launch(self, order: Launch) -> None:
        self.addresses, self._plans = order.addresses | self.addresses, order.devices
        self._has_the_machine = linux.is_idle()
        # All beforehand, since each page that is written between two forks is copied.
        assignments = [self._assignment(agent, 0) for agent in self._order.agents]
        gc.freeze()  # or each child's collector would copy every page
        for assignment in assignments:
            self._fork(assignment)
            self.relay()

    def go(self) -> None:
        self._start_time[0] = self._vitals[:, 0] = time.monotonic()
        if self._starter is not None:
            os.close(self._starter)
            self._starter = None

    def redirect(self, order: Moved) -> None:
        for name, address in order.addresses.items():
            if self._is_afar(agent := self._topology.graph.index[name]):
                with suppress(ValueError):  # a name, which each new socket looks up
                    self._moved_to[agent] = int(IPv4Address(split(address)[0]))

    def _is_afar(self, agent: int) -> bool:
        """Whether it is one of this run's own, on another machine."""
        address = self.addresses.get(self._topology.names[agent], "")
        is_ours = not self._topology.site(agent).external
        return is_ours and agent not in self._local and address.startswith("tcp://")

    def _assignment(self, agent: int, first_round: int) -> Assignment:
        population, names = self._population, self._topology.names
        devices, plan = self._devices, self._plans.get(names[agent])
        keys, keyed, name = self._keys, self._endpoints.keyed, names[agent]
        receivers = (names[each] for each in self._topology.graph.receivers_of(agent))
        senders = [
            Sender(
                address := self.addresses.get(names[sender], self._nowhere),
                population.rates[sender],
                int(population.audience[sender]),
                local=sender in self._local and address.startswith("ipc"),
                keys=(keys.pair(name), keys.public[names[sender]]) if keyed[sender] else None,
                moved_to=self._moved_to[sender:][:1] if self._is_afar(sender) else None,
            )
            for sender in self._topology.graph.senders_of(agent).tolist()
        ]
        return Assignment(
            agent,
            population.config(np.array(agent)),
            float(population.phases[agent]),
            first_round,
            log_path(Path(self._order.folder), agent, self._lives[agent]),
            self.addresses[names[agent]],
            [listener.fileno() for listener in self._listeners[agent]],
            Credentials(keys.pair(name), keys.admitting(receivers)) if keyed[agent] else None,
            senders,
            self._order.timing,
            self._start_signal,
            self._start_time,
            self._vitals[agent],
            bool(self._implying[agent]),
            implied_senders(self._topology, self._implying, [agent]),
            partial(devices.attach, plan) if devices and plan else nullcontext,
        )

    def _fork(self, assignment: Assignment) -> None:
        agent, parent = assignment.index, os.getpid()
        self._vitals[agent] = time.monotonic(), assignment.first_round
        try:
            pid = os.fork()
        except OSError as error:
            name = self._topology.names[agent]
            raise RunError(
                f"cannot start agent {name}: {error.strerror}; see `ulimit -u`"
            ) from None
        if pid:
            self._children[pid] = agent
            self.reply(Report(agent, "forked", pid))
            return
        status = 1
        try:
            linux.die_with_parent(parent)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            for descriptor in (self._starter, self._replies, self.reports.fileno()):
                if descriptor is not None:
                    os.close(descriptor)
            for other, listeners in self._listeners.items():
                for listener in listeners if other != agent else ():
                    os.close(listener.fileno())
            # A paced agent must wake on time instead.
            if self._has_the_machine and not assignment.config.role.rate:
                linux.settle_on_core(self._order.agents.index(agent) / len(self._order.agents))
            status = AgentProcess(assignment, lambda reply: send(self._report_to, reply)).run()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def relay(self) -> None:
        while readable([self.reports], 0):
            for reply in map(read_reply, self.reports.read()):
                if isinstance(reply, Report) and reply.stage == "died":
                    self._latest[reply.agent] = reply  # told once we know whether it restarts
                else:
                    self.reply(reply)

    def reap(self, may_restart: bool = True) -> bool:
        """Returns whether any child had ended."""
        before = len(self._children)
        while self._children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            self.relay()
            if (agent := self._children.pop(ended[0], None)) is None:
                continue
            last = self._latest[agent]
            if last.stage in ("finished", "stopped"):
                continue
            if not may_restart and last.stage != "died":
                self._seal_log(agent, "stalled" if last.stage == "stalled" else "stopped", None)
                self.reply(Report(agent, "stopped", last.pid))
                continue
            error = last.error or _cause(os.waitstatus_to_exitcode(ended[1]))
            next_round = self._seal_log(agent, "died", error)
            role = self._topology.role(agent)
            may_go_on = may_restart and next_round <= (role.rounds or next_round)
            if may_go_on and self._lives[agent] < role.restarts:
                self.reply(Report(agent, "restarting", last.pid, error))
                self._lives[agent] += 1
                self._fork(self._assignment(agent, next_round if self.started else 0))
            else:
                self.reply(Report(agent, "died", last.pid, error))
                for listener in self._listeners.pop(agent):
                    listener.close()
        return len(self._children) < before

    def _seal_log(self, agent: int, status: str, error: str | None) -> int:
        """End the log of an agent that could not. Returns the first round that it did not take."""
        log = Log(log_path(Path(self._order.folder), agent, self._lives[agent]))
        round = max(int(self._vitals[agent, 1]), log.last_round()) + 1
        elapsed = time.monotonic() - self._start_time[0] if self.started else 0.0
        with suppress(RunError):  # the disk is full, and the agents have said so
            log.seal(status, error, round, float(elapsed))
        return round

    def watch_for_stalls(self) -> None:
        if self.started:
            stalled = time.monotonic() - self._vitals[:, 0] > self._order.timing.patience
            for pid, agent in self._children.items():
                stage = self._latest[agent].stage
                if stalled[agent] and stage in ("forked", "ready", "linked", "running"):
                    self.reply(Report(agent, "stalled", pid))
                elif stage == "stalled" and not stalled[agent]:
                    self.reply(Report(agent, "running", pid))

    def stop(self) -> None:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            for pid in self._children:
                os.kill(pid, ending)
            progress = time.monotonic()
            while self._children and time.monotonic() - progress < _GRACE:
                readable([self.reports], 0.002)
                self.relay()
                if self.reap(may_restart=False):
                    progress = time.monotonic()


def _cause(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    names = {each.value: each.name for each in signal.Signals}  # real-time signals have none
    return f"killed by {names.get(-code, f'signal {-code}')}"


def _allow_open_files(least: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * least + 256  # room for connections that are being replaced, and for the behavior
    if hard != resource.RLIM_INFINITY:
        if hard < least:
            raise RunError(f"this run needs {least} open files, but `ulimit -n` allows {hard}")
        wanted = min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def send(descriptor: int, reply: Reply) -> None:
    line = as_line(reply)
    try:
        while line:
            line = line[os.write(descriptor, line) :]
    except BrokenPipeError:
        pass  # the coordinator is gone, and the end of its orders will tell us so
