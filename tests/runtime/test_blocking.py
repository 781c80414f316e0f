import asyncio
import signal
import sys
import threading

from marcnet.runtime.blocking import complete
from tests.commands import wait_until


def test_ctrl_c_cancels_whichever_thread_the_kernel_hands_it_to():
    async def job():
        main = threading.main_thread().ident
        wait_until(lambda: sys._current_frames()[main].f_code is complete.__code__)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        try:
            await asyncio.sleep(20)
        except asyncio.CancelledError:
            return "cancelled"

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        assert complete(job()) == "cancelled"
    finally:
        signal.signal(signal.SIGINT, before)
