"""The two bridges between blocking code and the event loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def complete(job: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, in a thread, since a notebook's own loop is already running.

    Each Ctrl-C cancels it. It may end in its own way, and return a result all the same.
    """
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        task = loop.create_task(job)
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(loop.run_until_complete, asyncio.wait([task]))
            (busy := threading.Lock()).acquire()  # unlike an Event, safe to interrupt anywhere
            running.add_done_callback(lambda _: busy.release())
            while not running.done():
                try:
                    # In spells: after Ctrl-Z, another thread may catch the signal, and not wake us.
                    while not busy.acquire(timeout=0.05):
                        pass
                    running.result()
                except KeyboardInterrupt:
                    loop.call_soon_threadsafe(task.cancel)
            thread.submit(runner.close).result()
    if task.cancelled():
        raise KeyboardInterrupt
    return task.result()


async def finish(task: "asyncio.Future[Any]", on_cancel: Callable[[], object]) -> None:
    """Wait for a task to end even if cancelled meanwhile, and only then pass that on."""
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
            on_cancel()
    if cancelled:
        with suppress(asyncio.CancelledError):
            task.exception()  # the cancellation outranks it
        raise cancelled


async def in_thread(work: Callable[[], T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """Unlike `asyncio.to_thread`, it never leaves the work running behind it."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    await finish(task, on_cancel)
    return task.result()
