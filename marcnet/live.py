"""A run as processes, from the choice of its machines to its folder: what `start` and `up` do."""

import asyncio
import subprocess
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from marcnet.records.folder import create_folder
from marcnet.records.run import Run
from marcnet.runtime.blocking import finish
from marcnet.runtime.coordinator import Coordinator, Progress, Watcher
from marcnet.runtime.launcher import Launcher, LocalLauncher
from marcnet.topology.resolved import Topology
from marcnet.transport.endpoints import LOOPBACK, Endpoints, own_address
from marcnet.transport.keys import Keyring, passing_keys


async def run_processes(
    topology: Topology,
    host: "subprocess.Popen[bytes]",
    out: str | Path | None,
    partial: bool,
    began: float,
    watch: Watcher,
) -> Run:
    """`host` is this machine's host process. With `partial`, silent hosts are left out."""
    endpoints, here = Endpoints(topology), np.flatnonzero(topology.local).tolist()
    keys = passing_keys(topology.names) if endpoints.keyed.any() else Keyring({}, {})
    launchers: list[Launcher] = []
    with ExitStack() as stack:
        if topology.hosts:
            from marcnet.fleet import preflight

            keys, hosts = await preflight.check_hosts(topology, partial)
        folder = create_folder(out, topology.source)
        if topology.hosts:
            launchers += stack.enter_context(preflight.launchers(topology, hosts, folder))
        if here:
            others = [launcher.interface for launcher in launchers] + endpoints.outsiders
            interface = (
                own_address(others[0]) if others and endpoints.keyed[here].any() else LOOPBACK
            )
            launchers.append(LocalLauncher(host, here, interface, keys.secret))
        public = keys.public | {name: site.key for name, site in topology.sites.items() if site.key}
        await Coordinator(topology, folder, launchers, public, watch).run(began)
    return Run(folder, topology)


class Live:
    """A run under way. `async for` gives its `Progress` about ten times a second, until it ends."""

    def __init__(
        self, run: Callable[[Watcher], Coroutine[Any, Any, Run]], watch: Watcher | None
    ) -> None:
        self._run, self._watch, self._news = run, watch, asyncio.Event()

    async def __aenter__(self) -> Self:
        """Returns once the agents have booted, and raises if they cannot."""
        self._task = asyncio.create_task(self._run(self._note))
        self._task.add_done_callback(lambda _: self._news.set())
        try:
            await self._news.wait()
        except asyncio.CancelledError:
            await self.__aexit__()
            raise
        if not hasattr(self, "progress"):  # the boot failed, but there may be a run that says why
            self._note_end(self._task.result())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        await finish(self._task, self.stop)
        if not self._task.cancelled():
            self._task.result()

    def _note(self, progress: Progress) -> None:
        self.progress, self.folder = progress, progress.folder
        news, self._news = self._news, asyncio.Event()
        news.set()
        if self._watch:
            self._watch(progress)

    def _note_end(self, run: Run) -> None:
        agents = run.summary["agents"]
        round = int(np.median([agent["rounds"] for agent in agents.values()]))
        stages = {name: agent["status"] for name, agent in agents.items()}
        self.progress, self.folder = Progress(run.topology, run.folder, round, stages), run.folder

    async def __aiter__(self) -> AsyncIterator[Progress]:
        while not self._task.done():
            news = self._news
            yield self.progress
            await news.wait()
        await asyncio.to_thread(self._note_end, self._task.result())
        yield self.progress

    def stop(self) -> None:
        """Have the agents stopped. A second call stops waiting for hosts that do not answer."""
        self._task.cancel()

    async def wait(self) -> Run:
        """The run, once it has ended. Cancelling this leaves the run going."""
        return await asyncio.shield(self._task)
