"""An event loop for SSH in a thread of its own.

Hosts are then served while the caller blocks, as at the operator's prompt, and the commands work
in a notebook, whose own loop is already running.
"""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


@contextmanager
def background() -> Iterator[asyncio.AbstractEventLoop]:
    """Leaving the block cancels what still runs, and waits for it."""
    loop, leaving = asyncio.new_event_loop(), asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(leaving.wait())

    thread = threading.Thread(target=serve, name="ssh", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(leaving.set)
        thread.join()


def complete(job: Coroutine[Any, Any, T]) -> T:
    with background() as loop:
        return asyncio.run_coroutine_threadsafe(job, loop).result()
