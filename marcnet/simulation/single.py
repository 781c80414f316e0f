"""One simulated run, with the same folder as a real one."""

import os
import shutil
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from time import monotonic

from marcnet.records.folder import ProcessInfo, log_path, write_manifest
from marcnet.records.measures import store_outcome
from marcnet.records.outcome import conclude
from marcnet.records.recorder import Recorder
from marcnet.records.run import read_lives
from marcnet.simulation.attempts import attempts
from marcnet.simulation.batch_check import NotBatchSafe
from marcnet.simulation.cohorts import Cohort
from marcnet.topology.devices import Simulated
from marcnet.topology.implied import implied_senders, implying_agents
from marcnet.topology.resolved import Topology

Progress = Callable[[int, int], None]  # how much is done, and of how much


def simulate(topology: Topology, folder: Path, began: float, progress: Progress | None) -> None:
    def open_log(cohort: Cohort, devices: Simulated | None) -> Recorder:
        assert cohort.agent
        agents = cohort.members.ravel().tolist()
        path = log_path(folder, agents[0], cohort.restarts)
        readings = partial(devices.readings, cohort.members) if devices else None
        senders = implied_senders(topology, implying, agents)
        return Recorder(
            path, agents, cohort.agent, None, readings, False, implying[agents[0]], senders
        )

    implying = implying_agents(topology)
    here = ProcessInfo(os.getpid(), "localhost")
    write_manifest(folder, "sim", topology, dict.fromkeys(topology.names, here))
    booted, round, interrupted, simulator = monotonic(), 0, False, None
    try:
        for simulator, rounds in attempts([topology], open_log):
            for log in folder.glob("logs/*"):  # of the attempt before
                log.unlink()
            with closing(rounds):
                for round in rounds:
                    booted = booted if round else monotonic()
                    if progress:
                        progress(round, simulator.last_round)
    except KeyboardInterrupt:
        interrupted = True
    except NotBatchSafe:
        shutil.rmtree(folder / "logs")  # they hold a wrong result
        (folder / "run.json").unlink()
        raise
    seconds = monotonic() - booted

    fates = {
        topology.names[agent]: fate
        for cohort in (simulator.cohorts if simulator else ())
        if (fate := cohort.fate)
        for agent in cohort.members.flat
    }
    devices = simulator and simulator.devices
    outcome = conclude(
        topology,
        read_lives(folder),
        fates,
        verdict=simulator.judge.verdict() if simulator and not interrupted else None,
        measured={name: x[0] for name, x in devices.metrics().items()} if devices else {},
    )
    outcome.boot_seconds, outcome.rounds_per_second = booted - began, round / seconds
    outcome.interrupted |= interrupted
    store_outcome(topology, folder, outcome)
