"""How the page tells a run's outcome, and where on its clock the agents agreed."""

from typing import Any

import msgspec
import numpy as np

from marcnet.records.folder import Outcome
from marcnet.records.outcome import LOST
from marcnet.records.wording import in_words
from marcnet.views.history import History

_LISTED = 5  # failures; the table has the rest


def last_line(error: str | None) -> str:
    return (error or "").strip().rpartition("\n")[2]


def is_about_agreement(history: History, outcome: Outcome | None) -> bool:
    seeks = history.topology.is_judged
    if outcome:
        seeks = outcome.seeks_agreement and "success" not in outcome.measures
    return seeks and not history.topology.run.training


def failures(history: History) -> list[str]:
    """Those of the whole run so far, whichever part of it is on show."""
    lines = [
        f"Agent {name} {'is ' * (fate.status in ('silent', 'unreachable'))}{fate.status}"
        + (f": {last_line(fate.error).rstrip('.')}." if fate.error else ".")
        for name, fate in zip(history.topology.names, history.latest_fates, strict=True)
        if fate.status in (*LOST, "silent")
    ]
    more = len(lines) - _LISTED
    return lines[:_LISTED] + [f"And {more:,} more."] * (more > 0)


def settling(history: History, outcome: Outcome | None) -> dict[str, Any] | None:
    """The round that the verdict names and its place on the clock, if that is on show."""
    if not (outcome and is_about_agreement(history, outcome)) or outcome.settled_round is None:
        return None
    (at,) = history.clock_of(np.array([outcome.settled_round]))
    return {"round": outcome.settled_round, "at": float(at)} if np.isfinite(at) else None


def verdict(history: History, outcome: Outcome) -> str:
    run = history.topology.run
    judged = msgspec.structs.replace(outcome, seeks_agreement=is_about_agreement(history, outcome))
    lines = ["Of the whole run, which goes beyond what is shown:"] * history.cut
    lines += [f"It failed: {outcome.error}"] * bool(outcome.error)
    lines += failures(history) + in_words(judged, run.tolerance)
    if not run.lockstep and (mark := settling(history, outcome)):
        since = f"from round {mark['round']}"
        lines = [line.replace(since, f"{since} (at {mark['at']:.2f} s)") for line in lines]
    return " ".join(line if line.endswith((".", ":")) else f"{line}." for line in lines)
