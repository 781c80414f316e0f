"""`marcnet bench`: latency and throughput, measured by ordinary runs of `up`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from marcnet.errors import InputError, require, suggest
from marcnet.topology.document import Settings, Source

SECTIONS = ("latency", "throughput", "scaling", "timer")
TRANSPORTS = ("ipc", "tcp", "curve")
PAYLOADS = (8, 1_000, 32_000, 1_000_000)
AGENTS = (4, 10, 50)

Row = dict[str, Any]
Report = dict[str, list[Row]]


def bench(
    file: Source | None = None,
    set: Settings = (),
    *,
    only: Sequence[str] = SECTIONS,
    transports: Sequence[str] = TRANSPORTS,
    payloads: Sequence[int] = PAYLOADS,
    agents: Sequence[int] = AGENTS,
    seconds: float = 1.0,
    plot: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Measure this machine or, given a topology, its links. Returns rows of figures by section.

    `seconds` is the length of each measurement, and `plot` a picture file to write.
    """
    from marcnet.benchmark import fleet, machine
    from marcnet.topology.experiment import Experiment
    from marcnet.topology.schema import MAX_STATE_SIZE

    for option, words, known in (("only", only, SECTIONS), ("transports", transports, TRANSPORTS)):
        for word in words:
            if word not in known:
                raise InputError(f"--{option}: there is no {word!r}; {suggest(word, known)}")
    if not all(8 <= size <= 8 * MAX_STATE_SIZE and size % 8 == 0 for size in payloads):
        raise InputError(f"--payloads: each must be a multiple of 8, up to {8 * MAX_STATE_SIZE:,}")
    if not all(4 <= count <= 5000 for count in agents):
        raise InputError("--agents: each must be from 4 to 5,000")
    if not 0.05 <= seconds <= 600:
        raise InputError("--seconds: must be from 0.05 to 600")
    if plot:
        require("--plot", "plot", "matplotlib")
        from marcnet.views.figures import FORMATS

        if Path(plot).suffix[1:] not in FORMATS:
            raise InputError(f"--plot {plot}: name a file that ends in {', '.join(FORMATS)}")
    if file is None and set:
        raise InputError("--set: changes a topology file; name one")

    if file is None:
        jobs = machine.jobs(only, transports, payloads, agents, seconds)
    else:
        jobs = fleet.jobs(Experiment(file, set).topology(), seconds)
    report: Report = {}
    for done, (section, job) in enumerate(jobs):
        if progress:
            progress(done, len(jobs))
        report.setdefault(section, []).append(job())
    if file is not None:
        report["settings"] = fleet.link_settings(report)
    if plot:
        from marcnet.benchmark.figure import save_figure

        save_figure(report, Path(plot))
    return report
