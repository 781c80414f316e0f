"""A run as the JSON that the page draws."""

import threading
from pathlib import Path
from typing import Any

import msgspec

from marcnet.core.arrays import Array
from marcnet.errors import InputError
from marcnet.records.folder import Outcome
from marcnet.records.run import Run
from marcnet.records.wording import in_words
from marcnet.topology.resolved import to_plain
from marcnet.views.devices import device_views
from marcnet.views.history import COMPONENTS, History
from marcnet.views.layout import link_bows, node_positions
from marcnet.views.status import stored_outcome
from marcnet.views.timeline import ALL, Span, Timeline
from marcnet.views.web.packing import packed

MAX_AGENTS = 5000
MAX_LINKS = 200_000

_NUMBERS = 1_000_000  # in one answer, which a browser takes in without a stutter


class Feed:
    def __init__(self, folder: Path, span: Span = ALL) -> None:
        self.folder, self.topology = folder, Run(folder).topology
        graph = self.topology.graph
        if len(graph) > MAX_AGENTS or len(graph.senders) > MAX_LINKS:
            raise InputError(
                f"{folder}: the page shows up to {MAX_AGENTS:,} agents and {MAX_LINKS:,} links; "
                "use `marcnet plot`"
            )
        self._timeline = Timeline(folder, self.topology, _NUMBERS, span)
        self._positions = node_positions(graph)
        self._bows = link_bows(graph, self._positions)
        self.devices = device_views(self.topology)
        self._reading = threading.Lock()

    def next(self, saved: bool = False) -> tuple[bytes, bool]:
        """The run so far, and whether it goes on. A `saved` page has no server to ask for more."""
        with self._reading:
            history = History(Run(self.folder, self.topology), self._timeline)
            live = history.live and not saved
            data = self._setting(history) | self._series(history) | {"live": live}
            # Devices on other hosts may outlive their logs, and the loss of their host.
            unheard = any(fate.status == "unreachable" for fate in history.fates)
            may_move = (unheard or not data["outcome"]) and not saved
            data["devices"] = self.devices and self.devices.page_data(history, may_move)
            return msgspec.json.encode(data, enc_hook=to_plain), live

    def _setting(self, history: History) -> dict[str, Any]:
        topology, outcome = self.topology, stored_outcome(history.run)
        agents = [
            {
                "name": name,
                "role": history.role(agent),
                "faulty": history.faulty[agent],
                "erratic": history.erratic[:, agent].any(),
                "status": history.fates[agent].status,
                "error": (history.fates[agent].error or "").strip().rpartition("\n")[2],
                "lost": history.lost[agent],
                "last": history.last_moment[agent],
                "at": self._positions[agent].round(4),
            }
            for agent, name in enumerate(topology.names)
        ]
        links = {
            "from": topology.graph.senders,
            "to": topology.graph.receivers,
            "bow": self._bows,
            "received": history.counts["received"],
            "rejected": history.counts["rejected"],
            "loss": history.loss,
        }
        return {
            "name": self.folder.resolve().name,
            "seed": str(topology.seed),
            "clock": history.clock,
            "tolerance": topology.run.tolerance,
            "circle": topology.run.circle,
            "size": topology.size,
            "outcome": outcome and msgspec.structs.replace(outcome, fates={}),
            "verdict": outcome and " ".join(self._in_words(outcome)),
            "agents": agents,
            "links": links,
        }

    def _in_words(self, outcome: Outcome) -> list[str]:
        run = self.topology.run
        judged = outcome.seeks_agreement and not run.training
        lines = in_words(msgspec.structs.replace(outcome, seeks_agreement=judged), run.tolerance)
        return [f"It failed: {outcome.error}."] * bool(outcome.error) + lines

    def _series(self, history: History) -> dict[str, Any]:
        def components(states: Array) -> list[dict[str, Any]]:
            return [packed(part, "<f8") for part in states.swapaxes(0, 1)[:COMPONENTS]]

        low, high = history.extremes
        metrics = {name: history.metric(name) for name in history.metrics}
        return {
            "moments": history.moments,
            "spread": history.spread,
            "peak": history.peak_spread,
            "round": packed(history.round, "<f8"),
            "present": packed(history.present),
            "state": components(history.state),
            "extremes": None if low is high else [components(low), components(high)],
            "weights": packed(history.weights),
            "trust": packed(history.trust(history.weights)),
            "age": packed(history.age),
            "metrics": [
                {"name": history.metric_label(name), "each": packed(each), "mean": mean}
                for name, (each, mean) in metrics.items()
            ],
        }
