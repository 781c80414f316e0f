"""The coordinator's handle on another machine: an SSH connection, made again whenever it breaks."""

import asyncio
import os
import shlex
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

from marcnet.errors import RunError
from marcnet.fleet import ssh
from marcnet.fleet.install import HostState
from marcnet.fleet.mirror import Mirror, output_path
from marcnet.fleet.paths import fleet_name
from marcnet.fleet.runs import trusted_replies
from marcnet.records.formatting import for_terminal
from marcnet.runtime.control import Go, Order, as_line
from marcnet.runtime.pipes import LineReader
from marcnet.topology.resolved import Topology

_RETRY = 0.5
_NOTICEABLE = 2.0  # seconds of silence


class SshLauncher:
    """Its methods are for the coordinator's thread; the connection lives in `loop`."""

    def __init__(
        self,
        host: str,
        state: HostState,
        topology: Topology,
        loop: asyncio.AbstractEventLoop,
        name_run: Callable[[Path], str],
    ) -> None:
        assert state.install
        self.host: str | None = host
        self.agents, self.interface = topology.hosts[host], state.facts.address
        self._host, self._topology, self._loop, self._name_run = host, topology, loop, name_run
        self._command = state.install.python("-m", "marcnet.fleet.remote_host")
        self._command.append(str(state.install.release))
        reading, writing = os.pipe()
        self.replies, self._relayed = LineReader(reading), os.fdopen(writing, "wb")
        self._mirror: Mirror | None = None
        self._partial = b""
        self._started = False
        self._error: RunError | None = None

    @property
    def silence(self) -> float:
        if self._mirror is None or self._relayed.closed:
            return 0.0
        return monotonic() - self._mirror.heard_at

    def attend(self, folder: Path) -> None:
        self._folder, fleet = folder, fleet_name(self._topology.source)
        run = self._name_run(folder)
        self._mirror = Mirror(self._host, fleet, run, folder, self.agents, self._relay)
        self._task = asyncio.run_coroutine_threadsafe(self._follow(self._mirror), self._loop)

    def order(self, order: Order) -> None:
        assert self._mirror
        self._started |= isinstance(order, Go)
        self._loop.call_soon_threadsafe(self._mirror.tell, as_line(order))

    def stop(self) -> None:
        if self._mirror is None:
            self._relayed.close()
            return
        self._loop.call_soon_threadsafe(self._mirror.stop)
        if self.silence > _NOTICEABLE:
            warnings.warn(f"host {self._host} does not answer; Ctrl-C stops waiting", stacklevel=1)

    def abandon(self) -> str:
        """Its agents outlive that, and their logs wait on the host."""
        self._task.cancel()
        return self._advice(self._error or ssh.Unreachable(self._host, "it went silent"))

    def last_words(self) -> str:
        if self._error:
            return str(self._error)
        said = ""
        with suppress(OSError):
            said = output_path(self._folder, self._host).read_text("utf-8", "replace").strip()
        printed = f"; it last printed: {for_terminal(said.splitlines()[-1][:300])}" if said else ""
        return f"host {self._host} lost its agents, as by a reboot{printed}"

    def close(self) -> None:
        os.close(self.replies.fileno())

    def _advice(self, error: RunError) -> str:
        command = shlex.join(["marcnet", "down", str(self._folder)])
        return (
            f"{error}. Its agents may still be running; `{command}` stops them and gets their logs"
        )

    async def _follow(self, mirror: Mirror) -> None:
        start: list[str] | None = self._command
        with self._relayed:
            while True:
                try:
                    await mirror.follow(start)
                    self._error = None
                    return
                except RunError as error:
                    self._error, start = error, None
                    # Before the start, a resident that loses its orders stops by itself.
                    if not self._started:
                        return
                await asyncio.sleep(_RETRY)

    def _relay(self, data: bytes) -> None:
        *lines, self._partial = (self._partial + data).split(b"\n")
        self._relayed.writelines(map(as_line, trusted_replies(lines, self._topology, self._host)))
        self._relayed.flush()
