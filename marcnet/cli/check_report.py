"""The verdict of `marcnet check` in words. It fits a screen or two, whatever the graph's size."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice
from typing import Any

MOST_ROWS = 20
MOST_NAMES = 12
LONGEST_NAME = 40

Report = dict[str, Any]


def describe(report: Report) -> str:
    """Plain text for a report from `check_graph`: print it as it is, not as markup."""
    sections = (_graph, _hearing, _roots, _robustness, _faults, _setup, _paths, _exposure)
    return "\n\n".join(text for section in sections if (text := "\n".join(section(report))))


def _graph(report: Report) -> Iterator[str]:
    if report["reading"]:
        yield report["reading"]
    yield f"{_count(report['nodes'], 'agent')}, {_count(report['edges'], 'arc')}."
    if report["self_loops"] or report["repeated_edges"]:
        loops = _count(report["self_loops"], "self-loop")
        yield f"Dropped {loops} and {_count(report['repeated_edges'], 'repeated edge')}."
    if report["isolated"]:
        yield f"Isolated: {_names(report['isolated'])}."


def _hearing(report: Report) -> Iterator[str]:
    shown = MOST_ROWS if report["nodes"] <= MOST_ROWS else 5
    faulty = set(report["faulty"])
    for name, senders in islice(report["hears"].items(), shown):
        mark = " (faulty)" if name in faulty else ""
        yield f"  {_name(name)}{mark} hears {_names(senders) or 'nobody'}"
    if report["nodes"] > shown:
        degrees = [len(senders) for senders in report["hears"].values()]
        yield f"  … each hears {_span(min(degrees), max(degrees))}; --json lists them all"


def _roots(report: Report) -> Iterator[str]:
    if report["rooted"]:
        yield f"The honest agents are rooted. Roots: {_names(report['roots'])}."
    elif report["separate_groups"]:
        yield "The honest agents are NOT rooted. These two groups hear no other honest agent:"
        yield from (f"  {{{_names(group)}}}" for group in report["separate_groups"])
    else:
        yield "No agent is honest."
    if report["strongly_connected"]:
        low, high = report["connectivity_bounds"]
        label = "" if low == high else " (bounds)"
        yield f"The whole graph is strongly connected; connectivity {_span(low, high)}{label}."
    elif report["components"] == 1:
        yield "The whole graph is in one piece, but not strongly connected; connectivity 0."
    else:
        yield f"The whole graph is in {report['components']:,} pieces; connectivity 0."


def _robustness(report: Report) -> Iterator[str]:
    low, high = report["robustness_bounds"]
    yield f"Robustness: r = {_span(low, high)} ({'exact' if low == high else 'bounds'})."
    if report["rs_robustness"]:
        pairs = ", ".join(f"({r}, {s})" for r, s in report["rs_robustness"])
        yield f"(r, s)-robust for {pairs}."
    if report["defeating_sets"]:
        yield f"Not {high + 1}-robust: nobody in these sets hears {high + 1} from outside its own:"
        yield from (f"  {{{_names(part)}}}" for part in report["defeating_sets"])
    promise = report["w_msr"]
    if promise["f_total"] is None:
        yield "W-MSR is not guaranteed to agree here, even with no faults."
    else:
        yield (
            f"W-MSR is guaranteed to survive {_count(promise['f_total'], 'fault')} in all "
            f"(F-total), or {promise['f_local']} among each agent's senders (F-local)"
            + ("." if promise["exact"] else "; these are lower bounds.")
        )
        if promise["f_total"] > promise["f_local"]:
            yield "Only the F-local figure holds for faults that tell each receiver its own story."


def _faults(report: Report) -> Iterator[str]:
    if not report["faulty"]:
        yield "No agent is faulty."
        return
    verdict = "within" if report["w_msr"]["covers_faults"] else "beyond"
    yield f"Faulty: {_names(report['faulty'])}."
    yield (
        f"F-total {report['f_total']:,}, F-local {report['f_local']:,}: "
        f"{verdict} W-MSR's guarantee."
    )
    outvoted = _names(report["faulty_majority"]) or "none"
    yield f"Honest agents that hear a faulty majority: {outvoted}."


def _setup(report: Report) -> Iterator[str]:
    yield from report.get("setup", ())
    if (f := report.get("tolerated_faults")) is None:
        return
    if (allowed := report["w_msr"]["f_local"] or 0) > f:
        yield (
            f"The graph alone would allow f = {allowed}. The default is {f}: it comes from a "
            "quicker bound, and heeds pinned agents and events."
        )
    if arcs := [tuple(link) for link in report["proposed_links"]]:
        both_ways = all(arc[::-1] in arcs for arc in arcs)
        links = [arc for arc in arcs if arc < arc[::-1] or not both_ways]
        yield f"Adding {_count(len(links), 'link')} would raise the default f to {f + 1}:"
        shown = [(" ↔ " if both_ways else " → ").join(map(_name, link)) for link in links]
        more = f" and {len(links) - MOST_ROWS} more in --json" if len(links) > MOST_ROWS else ""
        yield f"  {', '.join(shown[:MOST_ROWS])}{more}"
    elif report["nodes"] < 4 * f + 5:
        yield f"No link can raise the default f to {f + 1}: that takes {4 * f + 5} agents."
    else:
        yield f"A short search found no links that raise the default f to {f + 1}."


def _paths(report: Report) -> Iterator[str]:
    if not report["paths"]:
        return
    kinds = {"simple": "simple paths", "walks": "walks", "walks_up_to": "walks up to it"}
    yield "Paths from one agent to another: this graph's mean (expected at its size and degree)"
    yield "  length" + "".join(f"{title:>22}" for title in kinds.values())
    for row in report["paths"]:
        cells = (f"{_figure(row['actual'][k])} ({_figure(row['expected'][k])})" for k in kinds)
        yield f"  {row['length']:>6}" + "".join(f"{cell:>22}" for cell in cells)


def _exposure(report: Report) -> Iterator[str]:
    shares = report["exposure"]
    if not (report["faulty"] and shares):
        return
    yield "Exposure: the share of a state that comes from faulty agents under plain averaging"
    yield "  " + "".join(f"{f'round {k}':>11}" for k in report["exposure_rounds"]) + "  agent"
    shown = MOST_ROWS if len(shares) <= MOST_ROWS else 5
    for name in nlargest(shown, shares, key=shares.get):
        yield "  " + "".join(f"{share:>11.0%}" for share in shares[name]) + f"  {_name(name)}"
    if len(shares) > shown:
        yield f"  … and {len(shares) - shown:,} more, none higher in the first round"


def _name(name: str) -> str:
    """Quoted and escaped where it could act on a terminal or be taken for two names."""
    if len(name) > LONGEST_NAME:
        name = name[:LONGEST_NAME] + "…"
    return name if name.isprintable() and "," not in name else repr(name)


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(_name, names[:MOST_NAMES])) + more


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _span(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"
