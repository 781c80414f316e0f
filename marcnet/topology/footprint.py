"""The memory and disk that a run needs, so that one which cannot fit is refused at once."""

import math
import os
import shutil
from contextlib import suppress
from pathlib import Path
from types import FunctionType

import numpy as np

from marcnet.core.arrays import Array
from marcnet.errors import InputError
from marcnet.topology.implied import inboxes_are_implied
from marcnet.topology.resolved import Topology
from marcnet.usercode import load
from marcnet.usercode.fingerprint import may_use

_SURELY_FITS = 2**28
_LARGE_LOG = 10**9
_UNTIL_STOPPED = 10**7  # rounds; whoever asks for more usually means to end the run by hand
_PROCESS = 5 * 2**20  # bytes that a forked agent does not share
# Arrays of a state's size that are alive at once during a step.
_FOR_AGENT, _FOR_LINK = 10, 5
_FOR_MEASURE = 2  # copies of the states of all rounds


def bytes_needed(topology: Topology, processes: Array | None = None) -> int:
    """For one simulated trial, or for these agents as processes. A law's own arrays come on top."""
    graph, rate = topology.graph, max(role.rate or 0 for role in topology.roles)
    here = np.ones(len(graph), bool) if processes is None else processes
    lags = np.array([math.ceil((each.delay + each.jitter) * rate) for each in topology.effects])
    in_flight = lags[topology.effect_of[here[graph.receivers]]]
    agents, links = int(here.sum()), len(in_flight)
    arrays = _FOR_AGENT * agents + _FOR_LINK * links + int(in_flight.sum())
    rounds = max(role.rounds or 0 for role in topology.roles) if topology.run.measure else 0
    numbers = (topology.size + 1) * arrays + _FOR_MEASURE * rounds * len(graph) * topology.size
    return 8 * numbers + (0 if processes is None else _PROCESS * agents)


def _available() -> int:
    """What the machine has free, within the limits on this process and its container."""
    import psutil

    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    with suppress(AttributeError):  # not every system has this limit
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(most - process.memory_info().vms)
    with suppress(OSError, ValueError):  # no container, or "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(min(limits))


def how_many_fit(each: int, wanted: int) -> int:
    """Of things that take so many bytes, up to the number wanted."""
    return wanted if each * wanted < _SURELY_FITS else min(wanted, _available() // each)


def check_memory(topology: Topology, processes: Array | None = None) -> None:
    if how_many_fit(needed := bytes_needed(topology, processes), 1) < 1:
        delayed = any(each.delay or each.jitter for each in topology.effects)
        raise InputError(
            f"{topology.source}: this needs about {needed / 1e9:,.1f} GB of memory, and "
            f"{_available() / 1e9:,.1f} GB is free; use fewer agents, links or components"
            + (", or a shorter delay, since each round in flight is kept" if delayed else "")
            + (", or fewer rounds, since a measure sees them all" if topology.run.measure else "")
        )


def _may_end_early(cls: type) -> bool:
    """Whether it sets `done`, which makes `run.rounds` a mere ceiling."""
    members = (member for base in cls.__mro__ for member in vars(base).values())
    return any(isinstance(each, FunctionType) and may_use(each, "done") for each in members)


def log_bytes(topology: Topology, most_rounds: float = math.inf) -> float:
    """Without named fields and metrics, which only the law knows. Zero if its end is unknown."""
    if any(_may_end_early(load(role.behavior.reference)) for role in topology.roles):
        return 0.0
    run, size = topology.run, topology.size
    heard = (1 + size * (not inboxes_are_implied(topology))) * np.diff(topology.graph.first_arc)
    numbers = size * (run.record != "metrics") + heard * (run.record == "all")
    rounds = topology.per_agent([role.rounds or 0 for role in topology.roles]) * ~topology.external
    return 8.0 * float(np.minimum(rounds, most_rounds) / run.logs_every @ numbers)


def check_disk(topology: Topology, out: str | Path | None) -> str | None:
    """Refuse a run whose logs cannot fit. Returns a line that announces large ones."""
    if (needed := log_bytes(topology)) < _SURELY_FITS:
        return None
    folder = Path(out or "runs").absolute()
    free = shutil.disk_usage(next(filter(os.path.exists, (folder, *folder.parents)))).free
    size = f"the logs will take about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free"
    advice = 'run.record = "states" or "metrics", or run.record_every, keeps less'
    if log_bytes(topology, _UNTIL_STOPPED) > free:
        raise InputError(f"{topology.source}: {size}; {advice}")
    return f"{size}; {advice}" if needed > min(free, _LARGE_LOG) else None
