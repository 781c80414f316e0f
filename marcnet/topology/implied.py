"""Where a log can leave out what its agent heard, since that is in its senders' logs."""

from collections.abc import Sequence

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.plugins import has_hook
from marcnet.topology.resolved import Topology

# Components. Each round is then written before it is sent, which small states could not afford.
LARGE_STATE = 8192


def implying_agents(topology: Topology) -> Array:
    """Those whose every message reaches its receivers as the state that their logs have."""
    run = topology.run
    is_whole = run.record == "all" and run.record_every == 1 and not run.circle
    is_exact = not any(
        e.noise or e.loss or e.delay or e.jitter or e.reorder for e in topology.effects
    )
    if (
        not (topology.size >= LARGE_STATE and run.lockstep and is_whole and is_exact)
        or topology.hosts
    ):
        return np.zeros(len(topology.names), bool)
    plain = [not (r.phases or r.restarts or has_hook(r, "message")) for r in topology.roles]
    agents: Array = topology.per_agent(plain) & ~topology.external
    return agents


def implied_senders(topology: Topology, implying: Array, agents: Sequence[int]) -> list[int]:
    """The senders of these like agents, as (neighbors, agents). Empty unless all are `implying`."""
    if not implying[agents].all():
        return []
    senders = np.array([topology.graph.senders_of(agent) for agent in agents]).T.ravel()
    return senders.tolist() if implying[senders].all() else []
