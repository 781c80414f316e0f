"""The launcher for another machine: an SSH connection, made again whenever it breaks."""

import asyncio
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from marcnet.errors import RunError
from marcnet.fleet import ssh
from marcnet.fleet.install import HostState
from marcnet.fleet.mirror import Mirror, output_path
from marcnet.fleet.paths import fleet_name
from marcnet.fleet.runs import trusted_replies
from marcnet.records.formatting import for_terminal
from marcnet.runtime.control import Alive, Go, Order, Prepare, Reply, as_line
from marcnet.topology.resolved import Topology

_RETRY = 0.5


class SshLauncher:
    detachable = True

    def __init__(self, host: str, state: HostState, topology: Topology, folder: Path, run: str):
        assert state.install
        self.name, self.agents = f"host {host}", topology.hosts[host]
        self.interface, self._host, self._folder = state.facts.address, host, folder
        self._command = state.install.python(
            "-m", "marcnet.fleet.remote_host", str(state.install.release)
        )
        self._mirror = Mirror(host, fleet_name(topology.source), run, folder, self.agents)
        self._started, self._error = False, RunError(ssh.Unreachable(host, "it went silent"))

    async def run(self, order: Prepare, deliver: Callable[[Reply], None]) -> None:
        topology, partial_line = order.topology, b""

        def relay(name: str, data: bytes) -> None:
            nonlocal partial_line
            deliver(Alive())  # a long backlog of logs comes before the replies
            if name == "replies":
                *lines, partial_line = (partial_line + data).split(b"\n")
                for reply in trusted_replies(lines, topology, self._host):
                    deliver(reply)

        code = topology.code and replace(topology.code, pickled={})  # no pickle leaves this machine
        self.send(replace(order, topology=replace(topology, code=code), folder=""))
        command: list[str] | None = self._command
        while True:
            try:
                await self._mirror.follow(command, on_piece=relay)
                return
            except RunError as error:
                if not self._started:  # a host process that loses its orders then stops by itself
                    raise
                self._error, command = error, None
            await asyncio.sleep(_RETRY)

    def send(self, order: Order) -> None:
        self._started |= isinstance(order, Go)
        self._mirror.tell(as_line(order))

    def terminate(self) -> None:
        self._mirror.stop()

    def explain(self, given_up: bool) -> str:
        if given_up:
            down = shlex.join(["marcnet", "down", str(self._folder)])
            advice = f"Its agents may still be running; `{down}` stops them and gets their logs"
            return f"{self._error}. {advice}"
        said = ""
        with suppress(OSError):
            said = output_path(self._folder, self._host).read_text("utf-8", "replace").strip()
        printed = f"; it last printed: {for_terminal(said.splitlines()[-1][:300])}" if said else ""
        return f"{self.name} lost its agents, as by a reboot{printed}"
