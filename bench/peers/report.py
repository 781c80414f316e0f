"""The runs' medians and ratios, as data and as tables."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from .measure import Figures
from .workload import Ring

HEADINGS = {
    "rounds_per_second": "rounds/s",
    "boot_seconds": "boot s",
    "pss_mib": "PSS MiB",
    "pss_mib_per_further_agent": "MiB/further agent",
    "p50_us": "p50 µs",
    "p99_us": "p99 µs",
}


@dataclass
class Row:
    """One contender on one workload. A row that failed once has no figures."""

    runs: list[Figures] = field(default_factory=list)
    status: str = "ok"  # or "skipped", "failed"
    reason: str | None = None

    def medians(self) -> Figures:
        if self.status != "ok" or not self.runs:
            return {}
        return {key: median(run[key] for run in self.runs) for key in self.runs[0]}


Rows = dict[Ring | None, dict[str, Row]]  # By ring (None: the round trip), then name.
Summary = list[dict[str, Any]]


def summarize(rows: Rows) -> Summary:
    fewest = min(ring for ring in rows if ring)

    def figures(ring: Ring | None, name: str) -> Figures:
        found = rows[ring].get(name, Row()).medians()
        smallest = rows[fewest].get(name, Row()).medians()
        if ring and ring.agents > fewest.agents and "pss_mib" in found and "pss_mib" in smallest:
            growth = found["pss_mib"] - smallest["pss_mib"]
            found["pss_mib_per_further_agent"] = growth / (ring.agents - fewest.agents)
        return found

    summary = []
    for ring, named in rows.items():
        ours = figures(ring, "marcnet")
        for name, row in named.items():
            theirs = figures(ring, name)
            summary.append(
                {
                    "workload": str(ring or "round trip"),
                    "name": name,
                    "status": row.status,
                    "reason": row.reason,
                    "median": theirs,
                    "marcnet_ratio": {
                        key: ours[key] / theirs[key] for key in theirs if key in ours
                    },
                    "runs": row.runs,
                }
            )
    return summary


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def tables(summary: Summary) -> str:
    groups: dict[str, Summary] = {}
    for row in summary:
        groups.setdefault(row["workload"], []).append(row)
    legend = (
        "Medians. In brackets: marcnet's figure over the row's. q-consensus and trust are marcnet\n"
        "with noise. marcnet logs every round; of the others, only the lean floor does."
    )
    return "\n\n".join([*(table(title, rows) for title, rows in groups.items()), legend])


def table(title: str, rows: Summary) -> str:
    keys = [key for key in HEADINGS if any(key in row["median"] for row in rows)]
    lines = [f"{title:<28}runs" + "".join(f"{HEADINGS[key]:>19}" for key in keys)]
    for row in rows:
        if row["status"] == "ok":
            cells = "".join(f"{cell(row, key):>19}" for key in keys)
            lines.append(f"{row['name']:<28}{len(row['runs']):>4}{cells}")
        else:
            lines.append(f"{row['name']:<28}{row['status']}: {row['reason']}")
    return "\n".join(lines)


def cell(row: dict[str, Any], key: str) -> str:
    if key not in row["median"]:
        return "-"
    ratio = row["marcnet_ratio"].get(key) if row["name"] != "marcnet" else None
    return number(row["median"][key]) + (f" ({ratio:.2f}×)" if ratio else "")
