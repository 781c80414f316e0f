"""The commands as plain Python calls. `set` takes a mapping, or `KEY=VALUE` strings.

`file` is a topology file, or a dict in its shape.
Each call imports what it needs when it runs, which keeps the others quick to start.
"""

from __future__ import annotations

import warnings
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from marcnet.errors import InputError, require_posix, suggest
from marcnet.runtime.spawn import spawn_host
from marcnet.topology.document import Settings, Source, as_mapping
from marcnet.topology.objects import plain

if TYPE_CHECKING:
    from marcnet.live import Live
    from marcnet.records.run import Run
    from marcnet.records.sweeps import Sweep
    from marcnet.runtime.coordinator import Watcher
    from marcnet.simulation.replay import Replay
    from marcnet.simulation.single import Progress
    from marcnet.topology.resolved import Topology

Location = str | Path


def _topology(file: Source | Topology, settings: Settings, trial: int) -> Topology:
    from marcnet.topology.experiment import Experiment
    from marcnet.topology.resolved import Topology

    if isinstance(file, Topology):
        return file
    if not 0 <= trial < 2**63:
        raise InputError("--trial: trials are numbered from 0")
    return Experiment(file, settings).topology(trial)


def _announced(topology: Topology, out: Location | None) -> Topology:
    """Say what the user should know as a run starts, and keep it with the run."""
    from msgspec.structs import replace

    from marcnet.topology.catalog import setup_lines
    from marcnet.topology.footprint import check_disk
    from marcnet.topology.roots import is_rooted

    if size := check_disk(topology, out):
        warnings.warn(size, stacklevel=3)
    honest = ~topology.faulty
    if topology.seeks_agreement and honest.any() and not is_rooted(topology.graph, honest):
        warnings.warn(
            "the honest agents are not rooted, so they may never agree; see `marcnet check`",
            stacklevel=3,
        )
    return replace(topology, setup=setup_lines([topology]))


def _runnable(
    file: Source | Topology, settings: Settings, trial: int, out: Location | None
) -> Topology:
    from marcnet import live  # noqa: F401 (here, `start` imports it apart from the caller's loop)
    from marcnet.runtime.checks import check_runnable

    topology = _topology(file, settings, trial)
    check_runnable(topology)
    if topology.hosts:
        from marcnet.fleet import preflight  # noqa: F401
    return _announced(topology, out)


@asynccontextmanager
async def start(
    file: Source | Topology,
    set: Settings = (),
    out: Location | None = None,
    *,
    trial: int = 0,
    partial: bool = False,
    watch: Watcher | None = None,
) -> AsyncIterator[Live]:
    """`up` in your own event loop. Leaving the block stops the agents; the run stays readable."""
    import asyncio

    require_posix("marcnet.start")
    began = monotonic()
    with spawn_host() as host:  # it does its imports while we validate
        topology = await asyncio.to_thread(_runnable, file, set, trial, out)
        from marcnet.live import Live, run_processes

        async with Live(
            lambda w: run_processes(topology, host, out, partial, began, w), watch
        ) as live:
            yield live


def up(
    file: Source | Topology,
    set: Settings = (),
    out: Location | None = None,
    *,
    trial: int = 0,
    partial: bool = False,
    watch: Watcher | None = None,
    began: float | None = None,
) -> Run:
    """Run as processes, here and on hosts. An interrupt stops them and returns the run so far.

    With `partial`, the run goes ahead without the hosts that do not answer.
    """
    require_posix("`up`")
    began = began or monotonic()
    with spawn_host() as host:
        topology = _runnable(file, set, trial, out)
        from marcnet.live import run_processes
        from marcnet.runtime.blocking import complete

        return complete(
            run_processes(topology, host, out, partial, began, watch or (lambda _: None))
        )


def sim(
    file: Source | Topology,
    set: Settings = (),
    out: Location | None = None,
    *,
    trial: int = 0,
    progress: Progress | None = None,
    began: float | None = None,
) -> Run:
    """The same run in virtual time. `trial` picks one trial of a sweep."""
    from marcnet.records.folder import create_folder
    from marcnet.records.run import Run
    from marcnet.simulation.simulator import check_simulable
    from marcnet.simulation.single import simulate

    began = began or monotonic()
    topology = _topology(file, set, trial)
    check_simulable(topology)
    topology = _announced(topology, out)
    folder = create_folder(out, topology.source)
    simulate(topology, folder, began, progress)
    return Run(folder, topology)


def sweep(
    file: Source,
    trials: int,
    vary: Mapping[str, Iterable[Any] | None] | None = None,
    set: Settings = (),
    out: Location | None = None,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Many trials for each combination of `vary`.

    Each axis is a list of values, or a dict of them by label; `{"case": None}` takes all cases.
    """
    from marcnet.simulation.sweep import run_sweep

    return run_sweep(file, trials, vary or {}, as_mapping(set), out, workers, cluster, progress)


def replay(run: Run | Location, behavior: Any = None, out: Location | None = None) -> Replay:
    """Recompute a run; with a `behavior`, see what that law makes of the same messages."""
    from marcnet.records.run import Run
    from marcnet.simulation.replay import replay_run

    return replay_run(run if isinstance(run, Run) else Run(run), plain(behavior), out)


def check(file: Source, set: Settings = (), *, trial: int = 0) -> dict[str, Any]:
    """Validate a topology, and report what its graph can tolerate."""
    from marcnet.analysis import check_graph
    from marcnet.analysis.proposal import check_setup
    from marcnet.topology.catalog import check_admission

    topology = _topology(file, set, trial)
    try:
        check_admission(topology)
    except InputError as refusal:  # such as a policy that is yet to be trained
        warnings.warn(f"this cannot run as it is: {refusal}", stacklevel=2)
    report: dict[str, Any] = check_graph(topology.graph, topology.faulty)
    return report | check_setup(topology)


def examples() -> dict[str, Path]:
    package = Path(__file__).parent
    folders = (package / "bundled" / "topologies", package.parent / "topologies")
    folder = next(folder for folder in folders if folder.is_dir())  # in a wheel, or a checkout
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def example(name: str) -> str:
    """The text of a bundled topology, or of "prepare-pi", the script that sets up a new host."""
    bundled = examples() | {"prepare-pi": Path(__file__).parent / "fleet" / "prepare-pi.sh"}
    name = name.removesuffix(".toml").removesuffix(".sh")
    if name not in bundled:
        raise InputError(f"there is no example {name!r}; {suggest(name, bundled)}")
    return bundled[name].read_text(encoding="utf-8")
