"""A run as the JSON that the page draws."""

import shlex
import threading
from pathlib import Path
from typing import Any

import msgspec

from marcnet.core.arrays import Array
from marcnet.errors import InputError
from marcnet.records.folder import Outcome
from marcnet.records.run import Run
from marcnet.topology.resolved import to_plain
from marcnet.views.devices import device_views
from marcnet.views.history import COMPONENTS, History
from marcnet.views.layout import link_bows, node_positions
from marcnet.views.status import stored_outcome
from marcnet.views.timeline import ALL, Span, Timeline
from marcnet.views.web.curves import measured_curves
from marcnet.views.web.packing import packed
from marcnet.views.web.verdict import failures, is_about_agreement, last_line, settling, verdict

MAX_AGENTS = 5000
MAX_LINKS = 200_000

_NUMBERS = 1_000_000  # in one answer, which a browser takes in without a stutter


class Feed:
    def __init__(self, folder: Path, span: Span = ALL) -> None:
        self.folder, self.topology = folder.resolve(), Run(folder).topology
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
        # Made now, so that a stop does not wait for imports.
        self.control = self.devices.control(self.folder) if self.devices else None
        self._reading = threading.Lock()

    def status(self) -> dict[str, Any]:
        """What must be known at once, however long the logs take to read."""
        ended = (self.folder / "outcome.json").exists()
        return {"ended": ended, "notices": self.control.notices(ended) if self.control else []}

    def next(self, saved: bool = False) -> tuple[bytes, bool]:
        """The run so far, and whether that is all. A `saved` page has no server to ask for more."""
        with self._reading:
            # First, since a run that has ended by now has nothing more to log.
            run = Run(self.folder, self.topology)
            outcome = stored_outcome(run)
            history = History(run, self._timeline)
            data = self._setting(history, outcome) | self._series(history)
            data["live"] = not (outcome or saved) and (history.live or self.status()["ended"])
            data["notices"] = [notice for notice in self.status()["notices"] if notice.lasting]
            data["folder"] = None if saved else shlex.quote(str(self.folder))
            # Devices on other hosts may outlive their logs, and the loss of their host.
            unheard = any(fate.status == "unreachable" for fate in history.fates)
            may_move = (unheard or not outcome) and not saved
            data["devices"] = self.devices and self.devices.page_data(history, may_move)
            return msgspec.json.encode(data, enc_hook=to_plain), outcome is not None

    def _setting(self, history: History, outcome: Outcome | None) -> dict[str, Any]:
        topology = self.topology
        agents = [
            {
                "name": name,
                "role": history.role(agent),
                "faulty": history.faulty[agent],
                "erratic": history.erratic[:, agent].any(),
                "status": history.fates[agent].status,
                "error": last_line(history.fates[agent].error),
                "holds": history.holds.get(agent, []),
                "lost": history.lost[agent],
                "last": history.last_moment[agent],
                "at": self._positions[agent].round(4),
            }
            for agent, name in enumerate(topology.names)
        ]
        links = {
            "from": topology.graph.senders,
            "to": topology.graph.receivers,
            "first": topology.graph.first_arc,
            "bow": self._bows,
            "received": history.counts["received"],
            "rejected": history.counts["rejected"],
            "loss": history.loss,
        }
        return {
            "name": self.folder.name,
            "seed": str(topology.seed),
            "clock": history.clock,
            "tolerance": topology.run.tolerance,
            "judged": is_about_agreement(history, outcome),
            "circle": topology.run.circle,
            "size": topology.size,
            "ended": outcome is not None,
            "cut": history.cut,
            "verdict": outcome and verdict(history, outcome),
            "settled": settling(history, outcome),
            "curves": measured_curves(history, outcome),
            "failures": failures(history),
            "agents": agents,
            "links": links,
        }

    def _series(self, history: History) -> dict[str, Any]:
        def components(states: Array) -> list[dict[str, Any]]:
            return [packed(part, "<f8") for part in states.swapaxes(0, 1)[:COMPONENTS]]

        low, high = history.extremes
        metrics = {name: history.metric(name) for name in history.metrics}
        devices = self.topology.open_devices()
        readings = devices.labels if devices else {}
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
                {
                    "name": history.metric_label(name),
                    "each": packed(each),
                    "mean": mean,
                    "own": name not in readings,
                }
                for name, (each, mean) in metrics.items()
            ],
        }
