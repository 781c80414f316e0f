"""A run's outcome in words, for the terminal and the page alike."""

from marcnet.records.folder import Outcome
from marcnet.records.formatting import metric_text


def in_words(outcome: Outcome, tolerance: float) -> list[str]:
    lines = ["The run was cut short."] if outcome.interrupted else []
    if outcome.seeks_agreement:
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
