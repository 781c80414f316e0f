"""The few lines that end a run, and its exit status."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from marcnet.cli import FAILED, INTERRUPTED, options
from marcnet.records.formatting import for_terminal

if TYPE_CHECKING:
    from marcnet.records.folder import Outcome
    from marcnet.records.run import Run

_LISTED = 20  # agents, beyond which only the verdict is printed
_DISTRUSTED = 0.2  # of the largest weight


def distrusted(weights: Mapping[str, float | None]) -> str:
    given = {name: weight for name, weight in weights.items() if weight is not None}
    limit = _DISTRUSTED * max(given.values(), default=0) or 1e-12
    names = [for_terminal(name) for name, weight in given.items() if weight < limit]
    return " ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def state_text(state: Sequence[float | None]) -> str:
    shown = " ".join("nan" if x is None else f"{x:.4g}" for x in state[:3])
    return shown + (" …" if len(state) > 3 else "")


def failures(outcome: Outcome) -> list[str]:
    lines = []
    for name, fate in list(outcome.fates.items())[:_LISTED]:
        if fate.error or fate.status == "died":
            cause = (fate.error or "").strip().rpartition("\n")[2]
            restarts = f" after {fate.restarts} restart(s)" if fate.restarts else ""
            lines.append(for_terminal(f"Agent {name} {fate.status}{restarts}: {cause}"))
    return lines


def link_troubles(deadlines: int, expired: int | None) -> list[str]:
    """Both change the trajectory."""
    lines = [f"Lockstep gave up waiting for a neighbor {deadlines:,} time(s)."] if deadlines else []
    return lines + ([f"A neighbor's value had expired {expired:,} time(s)."] if expired else [])


def describe(run: Run) -> str:
    from marcnet.records.wording import in_words

    outcome, lines = run.outcome, []
    if len(run.names) <= _LISTED:
        rows = [["agent", "role", "status", "rounds", "state", "distrusts"]]
        for number, (name, agent) in enumerate(run.summary["agents"].items()):
            role = run.topology.role(number)
            faults = ", ".join(phase.fault.kind for phase in role.phases)
            rows.append(
                [
                    for_terminal(name),
                    f"faulty: {faults}" if faults else role.behavior.kind,
                    agent["status"],
                    str(agent["rounds"]),
                    state_text(agent["state"]),
                    "" if faults else distrusted(agent["weights"]),
                ]
            )
        lines += [options.columns(rows), ""]
    lines += map(for_terminal, in_words(outcome, run.topology.run.tolerance))
    lines += link_troubles(*run.link_troubles)
    lines += failures(outcome)
    if outcome.rounds_per_second and outcome.boot_seconds:
        rate, boot = outcome.rounds_per_second, outcome.boot_seconds
        lines.append(
            f"{len(run.names):,} agents booted in {boot:.2f} s and ran {rate:,.0f} rounds/s."
        )
    return "\n".join([*lines, f"Seed {run.topology.seed}. In {run.folder}"])


def report(arguments: Namespace, run: Run, text: str | None = None) -> int:
    outcome = run.outcome
    tracebacks = {
        fate.error: name for name, fate in outcome.fates.items() if "\n" in (fate.error or "")
    }
    for error, name in list(tracebacks.items())[:3]:
        print(f"marcnet: agent {for_terminal(name)} raised:\n{error}", file=sys.stderr)
    if outcome.error:
        print(f"marcnet: {outcome.error}", file=sys.stderr)
    if arguments.json:
        options.show_json(arguments, run.summary)
    else:
        options.show(arguments, text or describe(run))
    if outcome.interrupted and not outcome.alarms:
        return INTERRUPTED
    return FAILED if run.failed else 0
