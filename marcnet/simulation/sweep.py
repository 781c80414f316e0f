"""Many trials over a grid of settings, kept in a folder from which they can be resumed."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

import marcnet
from marcnet.core.plugins import is_batch_safe, is_built_in
from marcnet.core.settings import Role
from marcnet.errors import InputError, RunError, require
from marcnet.records.folder import FORMAT, create_folder, read_json, write_json
from marcnet.records.parts import SweepPlan, part_path
from marcnet.records.sweeps import Sweep
from marcnet.runtime import linux
from marcnet.simulation.attempts import TRIED_ROUNDS, would_batch
from marcnet.simulation.grid import Cells, grid
from marcnet.simulation.simulator import check_simulable
from marcnet.simulation.single import Progress
from marcnet.simulation.trials import Job
from marcnet.simulation.workers import run_jobs
from marcnet.topology.catalog import setup_lines
from marcnet.topology.document import Source, path_of
from marcnet.topology.experiment import Experiment
from marcnet.topology.footprint import bytes_needed, how_many_fit
from marcnet.topology.resolved import Topology, to_plain
from marcnet.usercode import Snapshot
from marcnet.usercode.fingerprint import fingerprint

MAX_TRIALS = 10_000_000

# Agents in one job: enough to hide NumPy's overhead, few enough to stay in the cache.
# A user's class gets more, to hide the cost of the member that also steps alone.
_BATCHED, _CHECKED, _ONE_BY_ONE = 5000, 20_000, 50
_JOB_BYTES = 2**29
_SLOW = 100_000  # steps of single agents, which take some seconds


def run_sweep(
    file: Source,
    trials: int,
    vary: Mapping[str, Iterable[Any] | None],
    settings: dict[str, Any],
    out: str | Path | None,
    workers: int | None,
    cluster: str | None,
    progress: Progress | None,
) -> Sweep:
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"--trials must be from 1 to {MAX_TRIALS:,}")
    if workers is not None and workers < 1:
        raise InputError("--workers must be at least 1")
    if cluster:
        require("--cluster", "cluster", "distributed")
    plan_path = Path(out or "") / "sweep.json"
    earlier = read_json(plan_path, SweepPlan) if out and plan_path.exists() else None
    path = path_of(file)
    code = Snapshot.beside(path)  # one reading of the user's code serves every cell
    settings = code.adopt(settings)
    if vary.get("case", ()) is None:
        vary = {**vary, "case": list(Experiment(file, settings, code).file.cases)}
    cells, labels = grid(vary, code)
    # One seed for all cells, so that they meet the same draws.
    first = Experiment(file, settings | cells[0], code)
    seed = earlier.seed if earlier and first.file.seed is None else first.seed
    drawn = {"seed": seed} if first.file.seed is None else {}
    experiments = [Experiment(file, drawn | settings | cell, code) for cell in cells]
    samples = [experiment.topology() for experiment in experiments]
    for sample in samples:
        check_simulable(sample)
    setup_lines(samples)

    files = sorted({name for sample in samples for name in sample.files} - code.sources.keys())
    versions = _versions(files)
    plan = SweepPlan(
        FORMAT,
        marcnet.__version__,
        str(path.absolute()),
        seed,
        trials,
        settings,
        labels,
        [_job_size(*each, trials, len(cells)) for each in zip(experiments, samples, strict=True)],
        _fingerprint(experiments, samples, files, code),
        any(sample.seeks_agreement for sample in samples),
        _behind_labels(cells, labels),
    )
    if earlier and earlier.format < FORMAT:
        raise InputError(
            f"{out} holds a sweep whose trials an earlier release judged; name another --out"
        )
    if earlier and (earlier.trials, earlier.fingerprint) != (trials, plan.fingerprint):
        raise InputError(
            f"{out} holds a sweep with other trials, settings or files; name another --out"
        )
    if earlier:
        folder, plan = plan_path.parent, replace(earlier, cells=labels, labelled=plan.labelled)
    else:
        folder = create_folder(out, f"{path.stem}-sweep.toml", inner="parts")
    if plan != earlier:
        write_json(folder / "sweep.json", plan)

    missing = [
        (cell, span) for cell, span in plan.jobs() if not part_path(folder, cell, span).exists()
    ]
    total = trials * len(cells)
    done = total - sum(len(span) for _, span in missing)
    workers = min(workers or linux.cores(), max(1, len(missing)))
    largest = max(bytes_needed(each) * n for each, n in zip(samples, plan.job_sizes, strict=True))
    workers = max(1, how_many_fit(largest, workers))
    _suggest_batching(samples, total - done)
    if workers > 1 or cluster:
        code.pack()
    try:
        for (cell, span), part in run_jobs(_encode(experiments, missing), workers, cluster, files):
            if changed := _versions(files).items() - versions.items():
                raise RunError(
                    f"{min(changed)[0]} changed during the sweep, whose trials would then differ; "
                    f"restore it, and resume with --out {folder}"
                )
            write_json(part_path(folder, cell, span), msgspec.Raw(part))
            done += len(span)
            if progress:
                progress(done, total)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"To resume, run the same command with --out {folder}")
        raise
    sweep = Sweep(folder)
    sweep.write_tables()
    for caveat in sweep.caveats:
        warnings.warn(caveat, stacklevel=3)
    return sweep


def _behind_labels(cells: Cells, labels: Cells) -> dict[str, dict[str, Any]]:
    values = defaultdict[str, dict[str, Any]](dict)
    for cell, shown in zip(cells, labels, strict=True):
        for key in (key for key in cell if shown[key] is not cell[key]):
            values[key][str(shown[key])] = cell[key]
    return dict(values)


def _job_size(experiment: Experiment, topology: Topology, trials: int, cells: int) -> int:
    """Never a function of the workers, so that they cannot change a result."""
    if topology.devices and experiment.redrawn:
        return 1  # a batch of devices shares one list of who is honest
    agents = _BATCHED if all(map(is_built_in, topology.roles)) else _CHECKED
    agents = agents if all(map(is_batch_safe, topology.roles)) else _ONE_BY_ONE
    most = agents / len(topology.names) / math.sqrt(topology.size)
    most = min(most, _JOB_BYTES / bytes_needed(topology))
    jobs = max(math.ceil(trials / max(1, most)), 2 if cells == 1 else 1)
    return math.ceil(trials / jobs)


def _suggest_batching(samples: list[Topology], trials: int) -> None:
    slow = {}  # one sample for each set of classes
    for sample in samples:
        kinds = {p.kind for r in sample.roles for p in r.plugins if not is_batch_safe(Role(p))}
        steps = sum(sample.per_agent([role.rounds for role in sample.roles]).tolist())
        if kinds and steps * trials >= _SLOW:
            slow[" and ".join(sorted(kinds))] = sample
    for names, sample in slow.items():
        if would_batch(sample):
            warnings.warn(
                f"{names} could be batched: for up to {TRIED_ROUNDS} rounds, a batch gave what "
                "single agents give. `batch_safe = True` in the class makes a sweep far quicker",
                stacklevel=4,
            )


def _versions(files: list[str]) -> dict[str, tuple[int, int] | None]:
    """Of the data files, which each worker reads for itself."""
    paths = (each for file in map(Path, files) for each in (file, *file.rglob("*")))
    statuses = {str(path): path.exists() and path.stat() for path in paths if not path.is_dir()}
    return {name: (s.st_mtime_ns, s.st_size) if s else None for name, s in statuses.items()}


def _fingerprint(
    experiments: list[Experiment], samples: list[Topology], files: list[str], code: Snapshot
) -> str:
    redrawn = [experiment.document.tables for experiment in experiments if experiment.redrawn]
    settings = [replace(sample, code=None) for sample in samples]
    inputs = [settings, redrawn, sorted(code.sources.items())]
    digest = sha256(msgspec.json.encode(inputs, enc_hook=to_plain))
    for _, cls in sorted(code.objects.items()):
        digest.update(b"".join(fingerprint(cls)))
    for path in map(Path, sorted(_versions(files))):
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()


def _encode(
    experiments: list[Experiment], jobs: list[tuple[int, range]]
) -> Iterator[tuple[tuple[int, range], bytes]]:
    for cell, span in jobs:
        experiment = experiments[cell]
        job = Job(
            [experiment.topology(trial) for trial in (span if experiment.redrawn else [0])],
            list(span),
        )
        for topology in job.topologies if experiment.redrawn else ():
            check_simulable(topology)  # a policy that fits the first graph need not fit this one
        yield (cell, span), msgspec.json.encode(job, enc_hook=to_plain)
