"""A run's outcome in words, for the terminal, a notebook and the page alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from marcnet.records.formatting import for_terminal, metric_text

if TYPE_CHECKING:
    from marcnet.records.folder import Outcome
    from marcnet.records.run import Run

LISTED = 20  # agents, beyond which only the verdict is printed
_DISTRUSTED = 0.2  # of the largest weight


def in_words(outcome: Outcome, tolerance: float) -> list[str]:
    lines = ["The run was cut short."] if outcome.interrupted else []
    measures = dict(outcome.measures)
    if "success" in measures:  # the user's word on it, where agreement may be beside the point
        words = {True: "Success.", False: "No success.", None: "The measure left success open."}
        success = measures.pop("success")
        lines.append(words[None if success is None else bool(success)])
    if measures:
        lines.append(", ".join(f"{name} {_measure_text(x)}" for name, x in measures.items()))
    if outcome.seeks_agreement and "success" not in outcome.measures:
        lines.append(_agreement(outcome, tolerance))
        if outcome.survivors and outcome.survivors != outcome.honest:
            lines.append(
                f"That is a verdict on the {outcome.survivors:,} of {outcome.honest:,} honest "
                "agents that were left at the end."
            )
        if outcome.met_at_start:
            lines.append(
                "The initial states were within the tolerance already, so agreement shows "
                "nothing; lower run.tolerance."
            )
    if outcome.metrics:
        shares = outcome.nan_share
        texts = (
            f"{name} {metric_text(x, shares.get(name))}" for name, x in outcome.metrics.items()
        )
        lines.append(", ".join(texts))
    if held := [f"{name} for {x:.1f} s" for name, x in outcome.seconds_held.items() if x >= 0.05]:
        lines.append(f"Held still: {', '.join(held)}. The run's events say why.")
    return lines + [f"ALARM: {alarm}" for alarm in outcome.alarms]


def _measure_text(value: bool | float | None) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else metric_text(value)


def _agreement(outcome: Outcome, tolerance: float) -> str:
    if outcome.survivors == 0:
        return "No agreement: no honest agent was left at the end."
    spread = "not finite" if outcome.spread is None else f"{outcome.spread:.3g}"
    settled, limit = outcome.settled_round, f"(tolerance {tolerance:g})"
    if outcome.agreed is None:
        return f"The thinned log cannot tell whether they agreed: final spread {spread} {limit}."
    if not outcome.agreed:
        late = "" if settled is None else f", but only from round {settled}"
        return f"No agreement: the honest agents' spread is {spread} {limit}{late}."
    since = (
        "(the thinned log cannot tell from when)" if settled is None else f"from round {settled}"
    )
    where = {True: ", on a valid value", False: ", but NOT on a valid value", None: ""}
    return f"Agreed {since}{where[outcome.valid]}: spread {spread} {limit}."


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
    for name, fate in list(outcome.fates.items())[:LISTED]:
        if fate.error or fate.status == "died":
            cause = (fate.error or "").strip().rpartition("\n")[2]
            restarts = f" after {fate.restarts} restart(s)" if fate.restarts else ""
            lines.append(for_terminal(f"Agent {name} {fate.status}{restarts}: {cause}"))
    return lines


def link_troubles_in_words(deadlines: int, expired: int | None) -> list[str]:
    """Both change the trajectory."""
    lines = [f"Lockstep gave up waiting for a neighbor {deadlines:,} time(s)."] if deadlines else []
    return lines + ([f"A neighbor's value had expired {expired:,} time(s)."] if expired else [])


def agent_table(run: Run) -> list[list[str]]:
    rows = [["agent", "role", "status", "rounds", "state", "distrusts"]]
    states = run.final_states
    for number, (name, agent) in enumerate(run.summary["agents"].items()):
        role = run.topology.role(number)
        faults = ", ".join(phase.fault.kind for phase in role.phases)
        rows.append(
            [
                for_terminal(name),
                f"faulty: {faults}" if faults else role.behavior.kind,
                agent["status"],
                str(agent["rounds"]),
                state_text(states[number, :4].tolist()),
                "" if faults else distrusted(agent["weights"]),
            ]
        )
    return rows
