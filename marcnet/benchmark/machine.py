"""What this machine can do."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from time import monotonic
from typing import Any

import numpy as np

from marcnet.benchmark import Row
from marcnet.benchmark.runs import Jobs, moments, percentiles, probing, round_trips, running
from marcnet.core.settings import Plugin, Role, RunSettings
from marcnet.records.run import Run
from marcnet.runtime import linux
from marcnet.runtime.coordinator import Progress
from marcnet.topology.generators import generate
from marcnet.topology.graph import Graph
from marcnet.topology.population import Population
from marcnet.topology.resolved import Topology

TIMER_AGENTS, TIMER_RATE = 10, 200

_AVERAGE = Plugin("average", "marcnet.behaviors.average:Average", {})


def jobs(
    only: Sequence[str],
    transports: Sequence[str],
    payloads: Sequence[int],
    agents: Sequence[int],
    seconds: float,
) -> Jobs:
    sections: dict[str, Any] = {
        "latency": (latency, payloads),
        "throughput": (throughput, payloads),
        "scaling": (scaling, agents),
        "timer": (timer, [TIMER_RATE]),
    }
    return [
        (section, partial(measure, transport, amount, seconds))
        for section, (measure, amounts) in sections.items()
        if section in only
        for transport, amount in product(transports, amounts)
    ]


def latency(transport: str, payload: int, seconds: float) -> Row:
    pair = Graph.from_edges([(0, 1)], directed=False)
    trips = round_trips(probing(pair, payload // 8, seconds, transport=transport))
    return {"transport": transport, "bytes": payload, **percentiles(trips)}


def throughput(transport: str, payload: int, seconds: float) -> Row:
    """One sender, which lockstep holds back so that its receiver uses every message."""
    link = Graph.from_edges([(0, 1)])
    noted = moments(probing(link, payload // 8, seconds, transport=transport), "1")
    rate = float((len(noted) - 1) / (noted[-1] - noted[0]))
    return {
        "transport": transport,
        "bytes": payload,
        "messages_per_second": rate,
        "bytes_per_second": rate * payload,
    }


def _ring(agents: int, **settings: Any) -> Topology:
    """Each agent averages with the three before it, and logs every round."""
    graph, run = generate("ring", {"n": agents, "k": 3}, 0, None), RunSettings(**settings)
    return Topology.of_like_agents("bench", graph, run, Role(_AVERAGE, rate=run.rate))


def scaling(transport: str, agents: int, seconds: float) -> Row:
    weighed: list[float | None] = []
    due: list[float] = []

    def weigh(progress: Progress) -> None:
        # Late in the run, when the agents have copied the pages that they write.
        if not due and "running" in progress.stages.values():
            due.append(monotonic() + seconds / 2)
        if due and not weighed and monotonic() > due[0]:
            agents = Run(progress.folder).manifest.agents
            pids = [process.pid for process in agents.values() if process.pid]
            weighed.append(linux.mean_memory(pids[:: len(pids) // 10 + 1]))

    ring = _ring(agents, mode="lockstep", duration=seconds, transport=transport)
    with running(ring, weigh) as run:
        return {
            "transport": transport,
            "agents": agents,
            "rounds_per_second": run.outcome.rounds_per_second,
            "boot_seconds": run.outcome.boot_seconds,
            "mib_per_agent": weighed[0] if weighed else None,
        }


def timer(transport: str, rate: int, seconds: float) -> Row:
    ring = _ring(TIMER_AGENTS, rate=rate, duration=3 * seconds, transport=transport)
    with running(ring) as run:
        traces = zip(map(run.agent, run.names), Population([ring]).phases, strict=True)
        late = [(trace.time - (trace.round - 1 + phase) / rate)[1:] for trace, phase in traces]
    return {"transport": transport, "rate": rate, **percentiles(np.concatenate(late))}
