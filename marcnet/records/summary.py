"""The summary that `--json` prints."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.mailbox import COUNTS
from marcnet.records.folder import Fate, Outcome
from marcnet.records.log import Event
from marcnet.records.outcome import Lives, last_block
from marcnet.topology.resolved import Topology

_MAX_AGE = COUNTS.index("max_age")
# States are listed if each is short, or if all together are few.
_SHORT_STATE, _FEW_NUMBERS = 10, 100_000


def _nullable(values: Array) -> list[Any]:
    known = np.isfinite(values)
    listed: list[Any] = (values if known.all() else np.where(known, values, None)).tolist()  # type: ignore[call-overload]
    return listed


def measured_rate(lives: list[Lives]) -> float | None:
    """The median agent's rounds a second, from its first step."""
    rates = []
    for logs in lives:
        first, last = next(logs[-1].blocks(), None), last_block(logs[-1:])
        if first and last and last.time[-1] > last.began > 0:
            rates.append((last.round[-1] - first.round[0] - 1) / (last.time[-1] - last.began))
    return float(np.median(rates)) if rates else None


def link_troubles(lives: list[Lives]) -> tuple[int, int | None]:
    """How often a deadline fired, and a step found a value expired. Format 1 lacks the second."""
    logs = [log for each in lives for log in each]
    deadlines = sum(event.kind == "deadline" for log in logs for event in log.records(Event))
    if any(log.header.format == 1 for log in logs):
        return deadlines, None
    tallies = (tally for log in logs if (tally := log.counts()) is not None)
    return deadlines, sum(int(tally[COUNTS.index("expired")].sum()) for tally in tallies)


@dataclass(frozen=True)
class Totals:
    """How each agent and each link ended."""

    statuses: Array
    rounds: Array
    states: Array  # (agents, d)
    weights: Array  # (arcs,)
    counts: Array  # (COUNTS, arcs)
    deadlines: int
    expired: int | None


def logged_totals(topology: Topology, lives: list[Lives]) -> Totals:
    graph = topology.graph
    rounds = np.zeros(len(graph), int)
    states = np.full((len(graph), topology.size), np.nan)
    weights = np.full(len(graph.senders), np.nan)
    counts = np.zeros((len(COUNTS), len(graph.senders)), int)
    statuses = np.where(topology.external, "external", "died").astype(object)
    for logs in lives:
        agents, end = logs[0].header.agents, logs[-1].end()
        arcs = np.add.outer(np.arange(logs[0].header.degree), graph.first_arc[agents])
        statuses[agents] = end.status if end else "unfinished"
        for log in logs:
            if last := last_block([log]):
                rounds[agents], states[agents] = last.round[-1], last.state[-1].T
                weights[arcs] = last.weights[-1]
                if topology.run.record == "metrics" and (state := log.last_state()) is not None:
                    states[agents] = state.T
            if (tally := log.counts()) is not None:
                oldest = np.maximum(counts[_MAX_AGE, arcs], tally[_MAX_AGE])
                counts[:, arcs] += tally
                counts[_MAX_AGE, arcs] = oldest
    return Totals(statuses, rounds, states, weights, counts, *link_troubles(lives))


def summarize(topology: Topology, totals: Totals, outcome: Outcome) -> dict[str, Any]:
    graph, names, rounds, states = topology.graph, topology.names, totals.rounds, totals.states
    senders = [names[sender] for sender in graph.senders.tolist()]
    given, first_arc, reports = _nullable(totals.weights), graph.first_arc.tolist(), {}
    is_listed = topology.size <= _SHORT_STATE or states.size <= _FEW_NUMBERS
    listed = _nullable(states) if is_listed else [None] * len(names)
    columns = zip(names, topology.faulty.tolist(), rounds.tolist(), listed, strict=True)
    for agent, (name, faulty, taken, state) in enumerate(columns):
        fate = outcome.fates.get(name) or Fate(totals.statuses[agent])
        span = slice(first_arc[agent], first_arc[agent + 1])
        reports[name] = {
            "faulty": faulty,
            "status": fate.status,
            "rounds": taken,
            **({"state": state} if is_listed else {}),  # null would pass for "not finite"
            "weights": dict(zip(senders[span], given[span], strict=True)),
            "restarts": fate.restarts,
            "error": fate.error,
        }

    received, lost, superseded, rejected, used, total_age, max_age, _ = totals.counts
    with np.errstate(invalid="ignore"):
        ages = _nullable(total_age / used), _nullable(np.where(used, max_age, np.nan))
    receivers = [names[receiver] for receiver in graph.receivers.tolist()]
    numbers = np.stack([received, lost, superseded, rejected]).tolist()
    keys = ("from", "to", "received", "lost", "superseded", "rejected", "mean_age", "max_age")
    links = zip(senders, receivers, *numbers, *ages, strict=True)
    return {
        "seed": topology.seed,
        "setup": list(topology.setup),
        "measures": outcome.measures,
        "agreed": outcome.agreed,
        "valid": outcome.valid,
        "spread": outcome.spread,
        "settled_round": outcome.settled_round,
        "tolerance": topology.run.tolerance,
        "met_at_start": outcome.met_at_start,
        "honest": outcome.honest,
        "survivors": outcome.survivors,
        "metrics": outcome.metrics,
        "nan_share": outcome.nan_share,
        "boot_seconds": outcome.boot_seconds,
        "rounds_per_second": outcome.rounds_per_second,
        "deadlines_fired": totals.deadlines,
        "values_expired": totals.expired,
        "interrupted": outcome.interrupted,
        "error": outcome.error,
        "alarms": outcome.alarms,
        "seconds_held": outcome.seconds_held,
        "agents": reports,
        "links": [dict(zip(keys, link, strict=True)) for link in links],
    }
