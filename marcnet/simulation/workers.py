"""Where a sweep's jobs run: on this machine's cores, or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from marcnet.errors import RunError
from marcnet.runtime import linux
from marcnet.runtime.spawn import ONE_THREAD
from marcnet.simulation.trials import run_job
from marcnet.usercode import isolation

Key = TypeVar("Key")

CLUSTER_PATIENCE = 20.0  # seconds for which a cluster may have no worker


@dataclass(frozen=True)
class _Pool:
    submit: Callable[[bytes], "Future[bytes]"]
    slots: int
    check: Callable[[], object] = lambda: None  # raises if no job can ever finish


def run_jobs(
    jobs: Iterable[tuple[Key, bytes]], workers: int, cluster: str | None, files: list[str]
) -> Iterator[tuple[Key, bytes]]:
    """Results in the order in which they finish. Jobs are drawn only as workers need them."""
    with ExitStack() as stack:
        pool = stack.enter_context(_on_cluster(cluster, files)) if cluster else None
        try:
            pool = pool or (stack.enter_context(_on_cores(workers)) if workers > 1 else None)
        except OSError as error:  # a pool's locks live in /dev/shm, which may be read-only
            warnings.warn(f"no workers ({error.strerror}), so this uses one core", stacklevel=1)
        if pool is None:
            yield from ((key, run_job(job)) for key, job in jobs)
            return
        running: dict[Future[bytes], Key] = {}
        waiting = iter(jobs)
        while True:
            for key, job in waiting:
                running[pool.submit(job)] = key
                if len(running) >= 2 * pool.slots:
                    break
            if not running:
                return
            while not (done := wait(running, 1.0, FIRST_COMPLETED).done):
                pool.check()
            for future in done:
                yield running.pop(future), future.result()


def _become_worker(parent: int, log_levels: dict[str, int]) -> None:
    linux.die_with_parent(parent)
    gc.freeze()  # or its collector would copy every page
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout = sys.stderr
    isolation.log_like_caller(log_levels)
    isolation.refuse_debugging("marcnet sweep")


def _can_fork() -> bool:
    """A fork starts at once, but it hangs on locks that other threads hold, as torch's do."""
    is_alone = threading.active_count() == 1 and "torch" not in sys.modules
    return is_alone and hasattr(os, "fork") and sys.platform != "darwin"


@contextmanager
def _on_cores(workers: int) -> Iterator[_Pool]:
    start: Any = {
        "initializer": _become_worker,
        "initargs": (os.getpid(), isolation.logging_levels()),
    }
    others = set(multiprocessing.active_children())
    if _can_fork():
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), **start)
    else:
        import loky  # unlike multiprocessing, it does not run the caller's script again

        pool = loky.ProcessPoolExecutor(workers, env=ONE_THREAD, **start)
    try:
        yield _Pool(lambda job: pool.submit(run_job, job), workers)
    except BrokenExecutor:
        raise RunError("a worker was killed, perhaps for memory; try fewer --workers") from None
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()  # or an interrupted sweep would wait for the jobs in hand
        raise
    finally:
        pool.shutdown()


@contextmanager
def _on_cluster(address: str, files: list[str]) -> Iterator[_Pool]:
    from distributed import Client

    paths = [each for file in map(Path, files) for each in (file, *file.rglob("*"))]
    contents = {str(path): path.read_bytes() for path in paths if path.is_file()}
    try:
        client: Any = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise RunError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def check() -> None:
        try:
            client.wait_for_workers(1, CLUSTER_PATIENCE)
        except (TimeoutError, OSError):
            raise RunError(
                f"the Dask cluster at {address} has had no worker for {CLUSTER_PATIENCE:g} s; "
                "start some, and run the sweep again with its --out"
            ) from None

    with client:
        check()
        executor, slots = client.get_executor(pure=False), sum(client.nthreads().values())
        yield _Pool(
            lambda job: executor.submit(_run_with_files, job, files, contents), slots, check
        )


def _run_with_files(job: bytes, files: list[str], contents: dict[str, bytes]) -> bytes:
    """A cluster's worker may share no disk with us, so the data files travel with the job."""
    with tempfile.TemporaryDirectory(prefix="marcnet-") as folder:

        def here(path: str) -> Path:
            return Path(folder, *Path(path).parts[1:])

        for name, content in contents.items():
            here(name).parent.mkdir(parents=True, exist_ok=True)
            here(name).write_bytes(content)
        return run_job(job, lambda path: str(here(path)) if path in files else path)
