"""Where a sweep's jobs run: on this machine's cores, or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from marcnet.errors import RunError
from marcnet.runtime import linux
from marcnet.simulation.trials import run_job
from marcnet.usercode import isolation

Submit = Callable[[bytes], Future[bytes]]
Key = TypeVar("Key")


def run_jobs(
    jobs: Iterable[tuple[Key, bytes]], workers: int, cluster: str | None, files: list[str]
) -> Iterator[tuple[Key, bytes]]:
    """Results in the order in which they finish. Jobs are drawn only as workers need them."""
    if workers == 1 and not cluster:
        yield from ((key, run_job(job)) for key, job in jobs)
        return
    with _on_cluster(cluster, files) if cluster else _on_cores(workers) as (submit, slots):
        running: dict[Future[bytes], Key] = {}
        waiting = iter(jobs)
        while True:
            for key, job in waiting:
                running[submit(job)] = key
                if len(running) >= 2 * slots:
                    break
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def _become_worker(parent: int) -> None:
    linux.die_with_parent(parent)
    gc.freeze()  # or its collector would copy every page
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout = sys.stderr
    isolation.refuse_debugging("marcnet sweep")


@contextmanager
def _on_cores(workers: int) -> Iterator[tuple[Submit, int]]:
    # A fork starts at once, and knows the classes that were defined in a notebook.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, context, _become_worker, (os.getpid(),))
    try:
        yield (lambda job: pool.submit(run_job, job)), workers
    except BrokenExecutor:
        raise RunError("a worker was killed, perhaps for memory; try fewer --workers") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()  # or an interrupted sweep would wait for the jobs in hand
        pool.shutdown(cancel_futures=True)


@contextmanager
def _on_cluster(address: str, files: list[str]) -> Iterator[tuple[Submit, int]]:
    from distributed import Client

    paths = [each for file in map(Path, files) for each in (file, *file.rglob("*"))]
    contents = {str(path): path.read_bytes() for path in paths if path.is_file()}
    try:
        client = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise RunError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        client.wait_for_workers(1)
        executor = client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        slots = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
        yield (lambda job: executor.submit(_run_with_files, job, files, contents)), slots


def _run_with_files(job: bytes, files: list[str], contents: dict[str, bytes]) -> bytes:
    """A cluster's worker may share no disk with us, so the data files travel with the job."""
    with tempfile.TemporaryDirectory(prefix="marcnet-") as folder:
        for name, content in contents.items():
            copy = Path(folder + name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        return run_job(job, lambda path: folder + path if path in files else path)
