"""Drives cohorts of agents through virtual time."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from functools import partial

import numpy as np

from marcnet import usercode
from marcnet.core.agent import Agent, AgentDied, Ending
from marcnet.core.arrays import Array
from marcnet.core.judge import Judge, Track
from marcnet.core.plugins import is_built_in, omniscient_faults
from marcnet.core.settings import Role
from marcnet.errors import InputError
from marcnet.records.recorder import Recorder
from marcnet.simulation.batch_check import CheckedBatch
from marcnet.simulation.cohorts import Cohort, form_cohorts
from marcnet.simulation.overhearing import Overhearing
from marcnet.simulation.positions import Positions
from marcnet.simulation.virtual_network import VirtualNetwork
from marcnet.topology.catalog import check_admission
from marcnet.topology.devices import Simulated
from marcnet.topology.footprint import check_memory
from marcnet.topology.population import Population
from marcnet.topology.resolved import Topology
from marcnet.usercode.fingerprint import may_use

OpenLog = Callable[[Cohort, Simulated | None], Recorder]

_FEW = 1000  # agents; a job with no more has time to check each of its batches


class BatchRaised(Exception):
    """It is not known for which member, so the role's agents must run one by one."""

    def __init__(self, role: Role, round: int, error: str) -> None:
        self.role, self.round, self.error = role, round, error


def check_simulable(topology: Topology) -> None:
    if any(role.rounds is None for role in topology.roles):
        raise InputError(
            f"{topology.source}: run.rounds: a simulation needs an end; set run.rounds, "
            "or run.duration with run.rate"
        )
    if topology.external.any():
        name = topology.names[topology.external.argmax()]
        raise InputError(
            f"{topology.source}: agents.{name}.external: only `marcnet up` can reach that agent"
        )
    check_memory(topology)
    check_admission(topology)


def _is_deaf(role: Role) -> bool:
    faults = (usercode.load(phase.fault.reference) for phase in role.phases)
    return role.always_faulty and is_built_in(role) and all(fault.deaf for fault in faults)


class Simulator:
    def __init__(self, population: Population, open_log: OpenLog | None = None) -> None:
        """Without logs, work that only a log would show is left out."""
        self.population, self._open_log = population, open_log
        self.cohorts = form_cohorts(population)
        first, run = population.topologies[0], population.run
        devices = first.open_devices()
        self.devices = devices.simulate(population) if devices else None
        self._positions = first.ranged and Positions(first.ranged, population, self.devices)
        self._overhearing = Overhearing(population, self.cohorts)
        self._lockstep, self._follows = run.lockstep, first.is_judged
        self._honest_are_done = False
        # The links' totals cost time, and only a log or a measure's `run.summary` shows them.
        self.counting = bool(
            open_log or (run.measure and may_use(usercode.load(run.measure), "summary"))
        )
        self.states: Array | None = None  # (rounds, members, d), for a measure that has no logs
        if run.measure and not open_log:
            rounds = max(role.rounds or 0 for role in population.roles)
            self.states = np.full((rounds + 1, len(population), first.size), np.nan)
        self._checked = self._batches_to_check()
        for cohort in self.cohorts:
            cohort.listens = self.counting or not _is_deaf(cohort.role)
            if not cohort.role.faulty:
                trials = population.trial_of[cohort.members.ravel()]
                cohort.track = Track(trials, cohort.role, run, first.size)
        self.rate = self._rate(first.main_role)  # a typical honest agent's rounds are the moments
        tracks = [cohort.track for cohort in self.cohorts if cohort.track]
        clock_rate = 1.0 if run.lockstep else self.rate
        self.judge = Judge(tracks, len(population.topologies), run, clock_rate, self._follows)
        ends = [(role.rounds or 0) / self._rate(role) for role in population.roles]
        self.last_round = math.ceil(max(ends) * self.rate - 1e-6)

    def _batches_to_check(self) -> set[Cohort]:
        """Each of a user's class; in a large job of a sweep, one for each role, taken in turn."""
        by_role = defaultdict(list)
        for cohort in self.cohorts:
            if cohort.members.ndim and not is_built_in(cohort.role):
                by_role[id(cohort.role)].append(cohort)
        if self._open_log or len(self.population) <= _FEW:
            return {cohort for batches in by_role.values() for cohort in batches}
        job = self.population.topologies[0].trial // len(self.population.topologies)
        largest_first = (sorted(each, key=lambda c: -c.members.size) for each in by_role.values())
        return {batches[job % len(batches)] for batches in largest_first}

    def _rate(self, role: Role) -> float:
        run = self.population.run
        return (run.rate if run.lockstep else role.rate) or 1.0

    def run(self) -> Generator[int, None, None]:
        """Yields each round of a typical honest agent. Closing it early ends the agents."""
        try:
            with np.errstate(all="ignore"):  # a law that diverges shows it in its results
                for cohort in self.cohorts:
                    self._start(cohort, 0, 0.0)
                yield from self._turns(VirtualNetwork(self.population, self.cohorts))
            self._stop()
        except (KeyboardInterrupt, GeneratorExit):
            self._stop()
            raise
        finally:
            for cohort in self.cohorts:
                if cohort.agent:
                    cohort.agent.close()

    def _turns(self, network: VirtualNetwork) -> Iterator[int]:
        groups = defaultdict(list)
        for number, cohort in enumerate(self.cohorts):
            network.post(number, 0, cohort.agent.message if cohort.agent else None)
            groups[self._rate(cohort.role), cohort.turn].append((number, cohort))
        queue = [(turn / rate, rate, turn, 1) for rate, turn in groups]
        heapq.heapify(queue)
        if self._positions:
            self._positions.follow(self.cohorts)
        for number, cohort in enumerate(self.cohorts):
            if cohort.agent and not self._lockstep:
                if self._positions:
                    self._positions.tell(cohort)
                waited = self.population.phases[cohort.members] / self._rate(cohort.role)
                network.deliver_round(number, 0, cohort.agent.mailbox, waited)
            if cohort.agent and cohort.agent.finished:  # its `setup` has said that it is done
                self._finish(network, number, cohort, 0.0)

        passed, judge = 0, self.judge
        while queue and not self._honest_are_done:
            time, rate, turn, round = queue[0]
            while passed / self.rate < time:
                if passed - judge.judged > judge.window:  # a death may yet be dated a little back
                    judge.advance(judge.judged + judge.window)
                yield passed
                passed += 1
            if self.devices:
                self.devices.advance(time)
                if self._positions:  # devices move between their agents' steps
                    self._positions.follow(self.cohorts)
            # Those who share a turn all step before any of them is heard.
            group = [each for each in groups[rate, turn] if not each[1].ending]
            for number, cohort in group:
                self._step(network, number, cohort, round, time)
            if self._positions:
                self._positions.follow([cohort for _, cohort in group])
            for number, cohort in group:
                agent = cohort.agent
                network.post(number, round, agent.message if agent else None)
                if self.devices:
                    self.devices.follow(cohort.members, agent)
                if agent and agent.finished:
                    self._finish(network, number, cohort, time)
            if group:
                heapq.heapreplace(queue, ((round + turn) / rate, rate, turn, round + 1))
            else:
                heapq.heappop(queue)
        yield min(passed, self.last_round)

    def _start(self, cohort: Cohort, round: int, time: float) -> None:
        population, counting = self.population, self.counting
        is_omniscient = omniscient_faults(cohort.role)
        overhear = partial(self._overhearing.by, cohort.members) if is_omniscient else None
        has_device = population.has_device[cohort.members.flat[0]]
        read = partial(self.devices.report, cohort.members) if self.devices and has_device else None
        while not (cohort.agent or cohort.ending):
            try:
                if cohort in self._checked:
                    cohort.agent = CheckedBatch(
                        population, cohort.members, round, counting, overhear, read
                    )
                else:
                    cohort.agent = Agent(
                        population.config(cohort.members), round, counting, overhear, read
                    )
            except AgentDied as death:
                self._bury(cohort, str(death), round, time)
        if agent := cohort.agent:
            cohort.round = round
            if self._open_log:
                cohort.log = self._open_log(cohort, self.devices)
                cohort.log.note_start(time)
            if cohort.track:
                cohort.track.note(round, time, agent.present, agent.state)
            if self.states is not None:
                self.states[round][cohort.members] = agent.state.T

    def _step(
        self, network: VirtualNetwork, number: int, cohort: Cohort, round: int, time: float
    ) -> None:
        agent = cohort.agent
        assert agent
        if self._positions:
            self._positions.tell(cohort)
        if not cohort.listens:
            pass
        elif self._lockstep:
            network.deliver_round(number, round - 1, agent.mailbox)
        else:
            network.deliver_new(number, time, agent.mailbox)
        try:
            agent.step(time, None if cohort.listens else agent.inbox)
        except AgentDied as death:
            self._bury(cohort, str(death), round, time)
            self._start(cohort, round, time)
            return
        cohort.round = round
        if cohort.log:
            cohort.log.note_step(time)
        if cohort.track and self._follows:
            cohort.track.note(round, time, agent.present, agent.state)
        if self.states is not None:
            self.states[round][cohort.members] = agent.state.T

    def _finish(self, network: VirtualNetwork, number: int, cohort: Cohort, time: float) -> None:
        assert cohort.agent
        network.finish(number)
        is_early = cohort.agent.done
        self._end(cohort, "finished", time)
        if is_early:  # a fault that never runs its behavior would go on alone
            self._honest_are_done = all(c.role.faulty or c.ending for c in self.cohorts)

    def _stop(self) -> None:
        for cohort in self.cohorts:
            if cohort.agent and not cohort.ending:
                self._end(cohort, "stopped", cohort.agent.actor.time)

    def _end(self, cohort: Cohort, status: str, time: float) -> None:
        agent = cohort.agent
        assert agent
        if cohort.log:
            cohort.log.note_last()
        if cohort.track and not self._follows:
            cohort.track.note(agent.round, time, agent.present, agent.state)
        try:
            cohort.ending = agent.end(status)
        except AgentDied as death:
            self._bury(cohort, str(death), agent.round, time, may_restart=False)
            return
        if cohort.log:
            cohort.log.close(cohort.ending, time)

    def _bury(
        self, cohort: Cohort, error: str, round: int, time: float, may_restart: bool = True
    ) -> None:
        if cohort.members.ndim:
            raise BatchRaised(cohort.role, round, error)
        ending = Ending("died", error)
        if cohort.log:
            cohort.log.close(ending, time)
        if cohort.track:
            cohort.track.die()
        if cohort.agent:
            cohort.counts = cohort.counts + cohort.agent.mailbox.counts()
        cohort.agent, cohort.log, cohort.error = None, None, error
        if may_restart and cohort.restarts < cohort.role.restarts:
            cohort.restarts += 1
        else:
            cohort.ending = ending
