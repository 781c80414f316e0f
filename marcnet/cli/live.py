"""The table that a terminal shows while agents run. It reads their logs, never their sockets."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from marcnet.records.formatting import for_terminal
from marcnet.records.wording import distrusted, state_text

if TYPE_CHECKING:
    from marcnet.records.log import Block, Log
    from marcnet.runtime.coordinator import Progress, Watcher
    from marcnet.topology.resolved import Topology


@contextmanager
def live_table(arguments: Namespace) -> Iterator[Watcher | None]:
    with ExitStack() as stack:
        shown = arguments.stdout.isatty() and not arguments.json
        yield _LiveTable(arguments.stdout, stack).update if shown else None


class _LiveTable:
    def __init__(self, terminal: Any, stack: ExitStack) -> None:
        self._terminal, self._stack = terminal, stack
        self._live: Any = None
        self._logs: dict[Path, Log] = {}
        self._latest: dict[int, Block] = {}
        self._due = 0.0

    def update(self, progress: Progress) -> None:
        topology, folder = progress.topology, progress.folder
        stages = {topology.graph.index[name]: stage for name, stage in progress.stages.items()}
        # Not before the start: the operator may be asked to confirm on this terminal.
        if (began := monotonic()) < self._due or not (self._live or "running" in stages.values()):
            return
        from rich.console import Console
        from rich.live import Live

        from marcnet.records.log import Block, Log

        for path in sorted((folder / "logs").glob("*.log")):
            for record in self._logs.setdefault(path, Log(path)).news():
                if isinstance(record, Block):
                    self._latest[record.agents[0]] = record
        if self._live is None:
            console = Console(file=self._terminal, markup=False, emoji=False, highlight=False)
            live = Live(console=console, transient=True, auto_refresh=False)
            self._live = self._stack.enter_context(live)
        self._live.update(self._table(topology, stages), refresh=True)
        self._due = began + max(0.2, 10 * (monotonic() - began))  # leave the cores to the agents

    def _table(self, topology: Topology, stages: dict[int, str]) -> Any:
        import numpy as np
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        from marcnet.core.agreement import spread

        faulty, latest = topology.faulty, self._latest
        counted = [a for a in latest if not faulty[a] and stages.get(a) in ("running", "finished")]
        states = [latest[agent].state[-1] for agent in counted if latest[agent].present[-1]]
        width = spread(np.stack(states, axis=1), topology.run.circle)[0] if states else np.nan
        room = max(3, self._live.console.height - 6)
        hidden = f"; {len(stages) - room} more agents" if len(stages) > room else ""
        caption = f"spread {width:.3g} (tolerance {topology.run.tolerance:g}){hidden}"
        table = Table(box=None, caption=caption, caption_justify="left", caption_style="bold")
        for heading in ("agent", "status", "round", "", "state", "distrusts"):
            table.add_column(heading, no_wrap=True)
        troubled_first = sorted(stages, key=lambda agent: stages[agent] not in ("died", "stalled"))
        for agent in sorted(a for a in troubled_first[:room] if a in latest):
            block, role, run = latest[agent], topology.role(agent), topology.run
            senders = [topology.names[sender] for sender in topology.graph.senders_of(agent)]
            weights = dict(zip(senders, block.weights[-1, :, 0].tolist(), strict=True))
            done = block.round[-1] if role.rounds else block.time[-1]
            table.add_row(
                for_terminal(topology.names[agent]) + (" (faulty)" if role.faulty else ""),
                stages[agent],
                str(block.round[-1]),
                ProgressBar(role.rounds or run.duration, float(done), width=16),
                state_text(block.state[-1, :, 0].tolist()),
                "" if role.faulty else distrusted(weights),
                style="red" if stages[agent] in ("died", "stalled") else "",
            )
        return table
