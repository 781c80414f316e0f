"""A run folder, read as arrays."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from marcnet.core import senses
from marcnet.core.arrays import Array
from marcnet.records.devices import read_report
from marcnet.records.folder import Fate, Manifest, Outcome, read_json
from marcnet.records.formatting import as_html
from marcnet.records.log import Block, Event, Log
from marcnet.records.outcome import Lives, conclude, last_block
from marcnet.records.summary import Totals, link_troubles, logged_totals, summarize
from marcnet.records.traces import Trace, join, read_pieces
from marcnet.records.wording import LISTED, agent_table, failures, in_words, link_troubles_in_words
from marcnet.topology.events import node_index
from marcnet.topology.resolved import Topology


class Run:
    """A stored run, finished or not: `summary`, `states`, `agent(name)` and `events`."""

    def __init__(self, folder: str | Path, topology: Topology | None = None) -> None:
        self.folder = Path(folder)
        self.topology = topology or self.manifest.topology
        self.names = self.topology.names

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        """A table of the agents under the verdict, for a notebook."""
        rows = agent_table(self) if len(self.names) <= LISTED else []
        error = (self.outcome.error or "").strip().rpartition("\n")[2]
        words = in_words(self.outcome, self.topology.run.tolerance)
        lines = [
            *self.topology.setup,
            *words,
            *link_troubles_in_words(*self.link_troubles),
            *failures(self.outcome),
        ]
        return as_html(rows, [*lines, *filter(None, [error]), f"In {self.folder}"])

    @cached_property
    def manifest(self) -> Manifest:
        return read_json(self.folder / "run.json", Manifest)

    @property
    def failed(self) -> bool:
        """Whether an agent, a host, a device or the measure failed for good."""
        fates = self.outcome.fates.values()
        failed = bool(self.outcome.error or self.outcome.alarms)
        return failed or any(fate.status in ("died", "stalled") for fate in fates)

    @cached_property
    def lives(self) -> list[Lives]:
        return read_lives(self.folder)

    @cached_property
    def outcome(self) -> Outcome:
        """As stored; for a run that was cut short or is still going, as its logs tell it."""
        path = self.folder / "outcome.json"
        if path.exists():
            return read_json(path, Outcome)
        fates = self.logged_fates
        return conclude(self.topology, self.lives, fates, folder=self.folder, own_code=False)

    @property
    def logged_fates(self) -> dict[str, Fate]:
        """Those of the agents whose logs say that they did not simply finish."""
        return {
            self.names[agent]: Fate(end.status, end.error, len(logs) - 1)
            for logs in self.lives
            if (end := logs[-1].end()) and (end.status != "finished" or len(logs) > 1)
            for agent in logs[0].header.agents
        }

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.summarize()

    def summarize(self) -> dict[str, Any]:
        """The same, but not kept: that of a large graph takes much memory."""
        return {"run": str(self.folder), **summarize(self.topology, self._totals, self.outcome)}

    @cached_property
    def _totals(self) -> Totals:
        return logged_totals(self.topology, self.lives)

    @property
    def final_states(self) -> Array:
        """(agents, d): the last that each agent recorded, or NaN."""
        return self._totals.states.copy()

    @property
    def link_troubles(self) -> tuple[int, int | None]:
        """The summary's `deadlines_fired` and `values_expired`, without the cost of the rest."""
        return link_troubles(self.lives)

    def blocks(self) -> Iterator[Block]:
        """Everything recorded, a little at a time and in order for each agent."""
        return (block for logs in self.lives for log in logs for block in log.blocks())

    @cached_property
    def _columns(self) -> dict[int, tuple[int, int]]:
        """For each agent: which of `lives` holds it, and where on the last axis."""
        return {
            agent: (number, column)
            for number, logs in enumerate(self.lives)
            for column, agent in enumerate(logs[0].header.agents)
        }

    def pieces(self, agents: list[int] | None = None) -> Iterator[Trace]:
        """Agent after agent, each in consecutive pieces, in bounded memory."""
        wanted = (agent for agent in agents or range(len(self.names)) if agent in self._columns)
        return read_pieces(self.topology, self.lives, {a: self._columns[a] for a in wanted})

    def agent(self, name: str | int) -> Trace:
        """All that one agent recorded."""
        pieces = list(self.pieces([node_index(self.topology.graph, name, str(self.folder))]))
        if not pieces:
            raise LookupError(f"agent {name} recorded nothing")
        return join(pieces)

    @cached_property
    def rounds(self) -> Array:
        """Every round that some agent recorded: the first axis of `states`."""
        return np.unique(np.concatenate([[0], *(block.round.copy() for block in self.blocks())]))

    @cached_property
    def states(self) -> Array:
        """(rounds, agents, d), with NaN where an agent has no record of a round."""
        states = np.full((len(self.rounds), len(self.names), self.topology.size), np.nan)
        for block in self.blocks():
            rows = np.searchsorted(self.rounds, block.round)
            states[rows[:, None], block.agents] = block.state.swapaxes(1, 2)
        return states

    @cached_property
    def last_rounds(self) -> Array:
        """For each agent, the last that it recorded."""
        rounds = np.zeros(len(self.names), int)
        for last in filter(None, map(last_block, self.lives)):
            rounds[last.agents] = last.round[-1]
        return rounds

    @cached_property
    def honest(self) -> Array:
        """True for each agent without a fault, as in `run.states[:, run.honest]`."""
        return ~self.topology.faulty

    @property
    def curves(self) -> dict[str, Array]:
        """The arrays that `run.measure` returned."""
        return {name: np.array(curve, float) for name, curve in self.outcome.curves.items()}

    def results(self, name: str | int) -> dict[str, Array]:
        """What the agent's behavior stored when it ended."""
        number, column = self._columns[node_index(self.topology.graph, name, str(self.folder))]
        return {key: array[..., column] for key, array in self.lives[number][-1].results().items()}

    def sensed(self, name: str | int) -> dict[int, Any]:
        """What the agent's `sense` returned, by round. A thinned log has none of it."""
        number, _ = self._columns[node_index(self.topology.graph, name, str(self.folder))]
        blocks = (block for log in self.lives[number] for block in log.blocks())
        return {int(b.round[row]): senses.decode(v) for b in blocks for row, v in b.sensed.items()}

    @cached_property
    def events(self) -> list[dict[str, Any]]:
        """What was scheduled and what went wrong, in order of time."""
        graph = self.topology.graph
        events = [event for logs in self.lives for log in logs for event in log.records(Event)]
        for alarm in read_report(self.folder).alarms:  # its agent may have been dead by then
            agent = graph.index[alarm.agent]
            due = int(alarm.time * (self.topology.role(agent).rate or 0))
            events.append(Event("alarm", due, alarm.time, agent, None, alarm.text))
        return [
            {
                "kind": event.kind,
                "time": event.time,
                "round": event.round,
                "agent": self.names[event.agent],
                "neighbor": None
                if event.neighbor is None
                else self.names[graph.senders_of(event.agent)[event.neighbor]],
                "detail": event.detail,
            }
            for event in sorted(events, key=lambda event: (event.time, event.agent))
        ]


def read_lives(folder: Path) -> list[Lives]:
    lives = defaultdict(list)
    for path in sorted((folder / "logs").glob("[0-9]*.log")):
        if agents := (log := Log(path)).header.agents:
            lives[agents[0]].append(log)
    return list(lives.values())
