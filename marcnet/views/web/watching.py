"""The page of `marcnet up --web`.

Another process serves it, so that reading logs never keeps the coordinator, and the devices
that it serves, waiting for the interpreter.
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from marcnet.errors import require
from marcnet.views.web.address import Address

if TYPE_CHECKING:
    from marcnet.runtime.coordinator import Progress, Watcher


@contextlib.contextmanager
def live_page(port: int = 0, browser: bool = True) -> Iterator[Watcher]:
    """Serves the run that the watcher is shown, until each open page has seen its end."""
    require("the web page", "plot", "plotly")
    address = Address.reserve(port)
    with address.listener:
        descriptor = address.listener.fileno()
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "marcnet.views.web.companion", str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[descriptor],
            start_new_session=True,  # it outlasts Ctrl-C, to show how the run ended
        )
        opened = address.announce(browser)
    pipe, told = server.stdin, False
    assert pipe

    def watch(progress: Progress) -> None:
        nonlocal told
        if not told:
            told = True
            with contextlib.suppress(BrokenPipeError):  # the run goes on without its page
                pipe.write(
                    json.dumps([str(progress.folder), address.secret, opened]).encode() + b"\n"
                )
                pipe.flush()

    try:
        yield watch
    finally:
        with contextlib.suppress(BrokenPipeError):
            pipe.close()
        try:
            server.wait()
        finally:
            server.kill()
