"""The few lines that end a run, and its exit status."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from marcnet.cli import FAILED, INTERRUPTED, options
from marcnet.records import wording
from marcnet.records.formatting import for_terminal

if TYPE_CHECKING:
    from marcnet.records.run import Run


def describe(run: Run) -> str:
    outcome, lines = run.outcome, []
    if len(run.names) <= wording.LISTED:
        lines += [options.columns(wording.agent_table(run)), ""]
    lines += map(for_terminal, wording.in_words(outcome, run.topology.run.tolerance))
    lines += wording.link_troubles_in_words(*run.link_troubles)
    lines += wording.failures(outcome)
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
