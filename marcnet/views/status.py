"""What has become of each agent, as far as the run folder and this machine can tell."""

import time

import psutil

from marcnet.records.folder import Fate, Outcome, ProcessInfo
from marcnet.records.run import Run
from marcnet.views.timeline import Timeline

_QUIET_SECONDS = 120  # without a word in any log, agents on other hosts are taken to be gone


def stored_outcome(run: Run) -> Outcome | None:
    """None for a run that is still going, or that was killed."""
    return run.outcome if (run.folder / "outcome.json").exists() else None


def _is_growing(run: Run) -> bool:
    files = (run.folder / "run.json", *(run.folder / "logs").glob("*.log"))
    return time.time() - max(path.stat().st_mtime for path in files) < _QUIET_SECONDS


def _may_be_running(process: ProcessInfo, growing: bool) -> bool:
    if process.host != "localhost":
        return growing
    return bool(process.pid and psutil.pid_exists(process.pid))


def read_fates(run: Run, timeline: Timeline) -> tuple[list[Fate], bool]:
    """Brings the timeline up to date. Returns each agent's fate, and whether the run goes on."""
    # Ask before reading the logs: whatever has ended by now has written all that it will.
    growing = _is_growing(run)
    alive = [_may_be_running(run.manifest.agents[name], growing) for name in run.names]
    outcome = stored_outcome(run)
    timeline.update()

    graph, live = run.topology.graph, outcome is None and any(alive)
    silent = set(graph.senders[timeline.silent]) - set(graph.senders[~timeline.silent])
    fates = []
    for agent, name in enumerate(run.names):
        if outcome and name in outcome.fates:
            fates.append(outcome.fates[name])
        elif run.topology.site(agent).external:
            fates.append(Fate("external"))
        elif end := timeline.ends.get(agent):
            fates.append(Fate(end.status, end.error))
        elif not live:
            fates.append(Fate("unfinished"))
        elif not alive[agent]:
            fates.append(Fate("died"))
        else:
            fates.append(Fate("silent" if agent in silent else "running"))
    return fates, live
