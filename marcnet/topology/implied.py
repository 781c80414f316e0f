"""Where a log can leave out what its agent heard, since that is in its senders' logs."""

from collections.abc import Sequence

from marcnet.core.plugins import has_hook
from marcnet.topology.resolved import Topology

# Components. Each round is then written before it is sent, which small states could not afford.
LARGE_STATE = 8192


def inboxes_are_implied(topology: Topology) -> bool:
    """Whether states are large, and each reaches its receivers just as its own log has it."""
    run = topology.run
    return (
        topology.size >= LARGE_STATE
        and (run.mode, run.space, run.record, run.record_every) == ("lockstep", "line", "all", 1)
        and not (topology.hosts or topology.external.any() or topology.ranged)
        and not any(e.noise or e.loss or e.delay or e.jitter or e.reorder for e in topology.effects)
        and not any(r.phases or r.restarts or has_hook(r, "message") for r in topology.roles)
    )


def implied_senders(topology: Topology, agents: Sequence[int]) -> list[int] | None:
    """The senders of these like agents, as (neighbors, agents), if inboxes are implied."""
    if not inboxes_are_implied(topology):
        return None
    rows = zip(*(topology.graph.senders_of(agent).tolist() for agent in agents), strict=True)
    return [sender for row in rows for sender in row]
