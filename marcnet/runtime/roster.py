"""What has become of each agent of a run, as its host reports it."""

from collections import Counter
from collections.abc import Iterable

from marcnet.records.folder import Fate
from marcnet.runtime.control import Report

BOOTING = ("forked", "restarting")
ENDED = ("finished", "stopped", "died")
UNREACHABLE, ABSENT = "unreachable", "absent"  # its host was lost; or left out from the start


class Roster:
    def __init__(self, agents: Iterable[int]) -> None:
        self.stages: dict[int, str] = dict.fromkeys(sorted(agents), "forked")
        self.pids: dict[int, int] = {}
        self.errors: dict[int, str] = {}
        self.done: set[int] = set()  # those whose behavior ended their run early
        self.all_stepped_at: float | None = None
        self._yet_to_step = set(self.stages)
        self._restarts: Counter[int] = Counter()

    def note(self, report: Report, now: float = 0.0) -> None:
        if report.done:
            self.done.add(report.agent)
        if report.stage in ("running", "died") and report.agent in self._yet_to_step:
            self._yet_to_step.remove(report.agent)
            self.all_stepped_at = None if self._yet_to_step else now
        self.stages[report.agent], self.pids[report.agent] = report.stage, report.pid
        if report.error:
            self.errors[report.agent] = report.error
        if report.stage == "restarting":
            self._restarts[report.agent] += 1

    def at(self, *stages: str) -> list[int]:
        return [agent for agent, stage in self.stages.items() if stage in stages]

    def mark(self, agents: Iterable[int], stage: str, error: str | None = None) -> None:
        for agent in agents:
            self.stages[agent] = stage
            if error:
                self.errors[agent] = error

    def bury(self, agents: Iterable[int], error: str | None) -> list[int]:
        """Their host process is gone. Returns those that had not ended by then."""
        dead = [agent for agent in agents if self.stages[agent] not in ENDED]
        self.mark(dead, "died", error)
        return dead

    def fates(self, names: tuple[str, ...]) -> dict[str, Fate]:
        final = (*ENDED, "stalled", UNREACHABLE, ABSENT)
        return {
            names[agent]: Fate(
                stage if stage in final else "stopped",
                self.errors.get(agent),
                self._restarts[agent],
            )
            for agent, stage in self.stages.items()
            if stage != "finished" or self._restarts[agent]
        }
