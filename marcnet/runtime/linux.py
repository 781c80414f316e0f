"""What only Linux offers. Elsewhere these do nothing, or the nearest thing."""

import contextlib
import ctypes
import os
import select
import signal
import sys
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def die_with_parent(parent: int) -> None:
    """Children outlive a killed parent otherwise, and a stuck one never notices."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def is_idle() -> bool:
    """Whether nothing else wants a core. A passing task must not count, so look for 30 ms."""
    for _ in range(30 if sys.platform == "linux" else 0):
        if Path("/proc/loadavg").read_text().split()[3].startswith("1/"):
            return True
        select.select([], [], [], 0.001)
    return False


def settle_on_core(position: float) -> None:
    """Keep an agent and its ZeroMQ thread on one core, without preempting each other.

    `position`, from 0 to 1, picks the core. Call it before the thread exists, and only on an idle
    machine: there it gains a tenth, but agents that are tied to a busy core lose over half.
    """
    if sys.platform == "linux":
        allowed = sorted(os.sched_getaffinity(0))
        with contextlib.suppress(PermissionError):
            os.sched_setaffinity(0, [allowed[int(position * len(allowed))]])
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def give_way_to_zeromq() -> None:
    """On a core that it has settled on, let the threads that exist by now go before this one.

    An agent then more often wakes to a whole round, which gains a tenth from 50 agents on.
    """
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_BATCH:
        os.nice(3)  # which on Linux is for the calling thread alone


def mean_memory(pids: list[int]) -> float | None:
    """In MiB, with each shared page divided among those who share it (PSS)."""
    try:
        texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids]
    except OSError:
        return None
    return sum(int(text.split("Pss:")[1].split()[0]) for text in texts) / 1024 / len(pids)
