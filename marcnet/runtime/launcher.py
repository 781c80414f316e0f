"""The coordinator's handle on one machine's host process, and the launcher for this machine."""

import asyncio
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from marcnet.records.log import Log
from marcnet.runtime.blocking import in_thread
from marcnet.runtime.control import Order, Prepare, Reply, as_line, read_reply


class Launcher(Protocol):
    name: str  # for messages
    agents: list[int]
    interface: str  # the address at which other machines reach it
    detachable: bool  # whether its agents, and the run, go on when it is out of touch

    async def run(self, order: Prepare, deliver: Callable[[Reply], None]) -> None:
        """Start the host process, and return once it has ended and its logs are in the folder.

        Cancelling gives it up.
        """

    def send(self, order: Order) -> None: ...

    def terminate(self) -> None:
        """Ask it to stop its agents and end."""

    def explain(self, given_up: bool) -> str:
        """Why it ended early, or what follows from giving it up."""


class LocalLauncher:
    name, detachable = "the host process", False

    def __init__(
        self,
        host: "subprocess.Popen[bytes]",
        agents: list[int],
        interface: str,
        secret: dict[str, str],
    ) -> None:
        self._host, self._secret = host, secret
        self.agents, self.interface = agents, interface

    async def run(self, order: Prepare, deliver: Callable[[Reply], None]) -> None:
        loop, replies = asyncio.get_running_loop(), asyncio.StreamReader(limit=2**26)
        protocol = asyncio.StreamReaderProtocol(replies)
        source, _ = await loop.connect_read_pipe(lambda: protocol, self._host.stdout)
        self._orders, _ = await loop.connect_write_pipe(asyncio.Protocol, self._host.stdin)
        try:
            self.send(replace(order, import_path=list(map(str, sys.path)), secret=self._secret))
            while (line := await replies.readline()).endswith(b"\n"):
                deliver(read_reply(line))
        except BaseException:
            self._host.kill()  # its agents die with it
            raise
        finally:
            source.close()
            self._orders.close()
            await in_thread(lambda: self._reap(Path(order.folder)))

    def _reap(self, folder: Path) -> None:
        if self._host.wait():
            for path in folder.glob("logs/*.log"):
                if {*(log := Log(path)).header.agents} <= {*self.agents}:
                    log.seal("died", self.explain(False))

    def send(self, order: Order) -> None:
        if not self._orders.is_closing():  # otherwise its replies say why
            self._orders.write(as_line(order))

    def terminate(self) -> None:
        self._host.terminate()
        self._host.send_signal(signal.SIGCONT)

    def explain(self, given_up: bool) -> str:
        return "the host process ended, and its agents with it"
