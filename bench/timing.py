"""Times whole processes, for the benchmarks beside this file."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

TOPOLOGIES = Path(__file__).resolve().parent.parent / "topologies"


class Cost(NamedTuple):
    seconds: float
    peak_mib: float  # of the largest single process
    output: str
    cpu_seconds: float  # with those of the children that it waited for


def marcnet(*words: object, **settings: object) -> list[str]:
    """A command line. In a setting's name, `__` stands for a dot."""
    changes = [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
    return [sys.executable, "-m", "marcnet", *map(str, words), *changes]


def cost(command: Sequence[str], folder: str | Path) -> Cost:
    with TemporaryFile("w+") as output:
        began = time.perf_counter()
        pid = (process := subprocess.Popen(command, cwd=folder, stdout=output)).pid
        _, status, usage = os.wait4(pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        output.seek(0)
        return Cost(seconds, usage.ru_maxrss / 1024, output.read(), usage.ru_utime + usage.ru_stime)


def side_by_side(commands: Mapping[str, Sequence[str]], repeats: int = 3) -> dict[str, Cost]:
    """Interleaved, each in an empty folder; the medians."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            with TemporaryDirectory() as folder:
                costs[name].append(cost(command, folder))
    return {
        name: runs[0]._replace(seconds=median(run.seconds for run in runs))
        for name, runs in costs.items()
    }
