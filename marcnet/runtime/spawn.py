"""Starts this machine's host process. It is light, so that it can come before all other imports."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextmanager
def spawn_host() -> Iterator["subprocess.Popen[bytes]"]:
    # In a session of its own, so that the terminal's Ctrl-C and Ctrl-Z reach only the coordinator.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "marcnet.runtime.host"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | ONE_THREAD,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()  # if it was never given an order
