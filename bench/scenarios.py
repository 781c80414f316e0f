"""Every law on every scenario: python bench/scenarios.py

Rewrites docs/scenarios.md from the cases of topologies/scenarios*.toml, whose `##` comments are
the sections and whose case comments are the rows. Finished sweeps are kept in --runs, so an
interrupted command resumes; they are not reused once a law or a fault has changed.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import trust_search as search

import marcnet

ROOT = Path(__file__).resolve().parent.parent
FILES = {"scenarios.toml": 1, "scenarios-graphs.toml": 3}  # larger graphs get a third of the trials
W_MSR = {"defaults.behavior": {"kind": "w-msr", "f": "oracle"}}
LAWS = {
    "`average`": {"defaults.behavior": "average"},
    "`w-msr`": W_MSR,
    "`w-msr`, no noise": W_MSR | search.NO_NOISE,
    "`q-consensus`": {"defaults.behavior": "q-consensus"},
    "`trust`": {"defaults.behavior": "trust"},
}
COSTLY = {"long": 10, "thousand": 15}  # these cases get one in so many of the trials

HEAD = """\
# Scenarios

`python bench/scenarios.py` writes this page. Each cell is the percentage of trials that were
valid: the honest agents agreed, within their initial range. Headings have no range, so those rows
count agreement. The median settling round of the trials that agreed is in brackets.

Unless a row says otherwise, a trial has 1,000 lockstep rounds, with initial states from U(0, 1),
link and process noise of ±0.01, and a tolerance of 0.1. Sampling error is up to 6 points in 300
trials. [Consensus](consensus.md) describes the laws. `trust` was fitted on most of these faults,
so read [the worst case](#the-worst-case) too.

`w-msr` is told each agent's true number of faulty neighbors. Its theorem assumes no noise, so it
also has a column without any. With noise it drifts: while the faults stay above the group, an agent
drops them and the lowest honest values, but keeps the highest. What is left of the noise then has
a positive mean, which every round adds to the group's value.

Down to "Other graphs", each trial has another graph of the ten-node [family](graphs.md), and its
three faults are two `random` and one `constant` unless the row names others. The rows are the
cases of `topologies/scenarios.toml` and `topologies/scenarios-graphs.toml`, and one runs alone
like this:

```sh
marcnet sweep topologies/scenarios.toml --trials 100 --set case=walk
```

On the other graphs, the faults are placed at random. Now and then that leaves an agent with no
honest neighbor, and no law can be relied on in such a trial.
"""


def search_head(trials: int) -> str:
    waits, speeds, offsets, starts = (
        ", ".join(map(str, values))
        for values in (search.WAITS, search.SPEEDS, search.OFFSETS, search.FALSE_STARTS)
    )
    return f"""\
## The worst case

A search over {len(list(search.faulty_agents()))} faults: every `pull` with `wait` in ({waits}),
`speed` in ({speeds}) and `offset` in ({offsets}), two-faced or not, and false starts at
{starts}. All the faulty agents of a trial have the same one. f is what `trust` takes from the
graph. The family has no guarantee, and the other graphs have f faults.

Each cell is the lowest percentage of valid trials that any of those faults left. In brackets is the
largest displacement: the furthest that an honest agent ever got outside the honest initial range.
Each fault had {trials} trials against `trust`, and {max(1, trials // 10)} in the other columns.
"""


def cases(file: Path) -> Iterator[tuple[str, str, str]]:
    """Each case's section, name and description."""
    section = ""
    for line in file.read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            section = line
        elif case := re.fullmatch(r"\[cases\.([\w-]+)\] # (.+)", line):
            yield section, case[1], case[2]


def cell(file: Path, name: str, law: str, trials: int, options: argparse.Namespace) -> str:
    settings = {"case": name, **LAWS[law]}
    out = options.runs / f"{name}-{search.fingerprint(law, trials, file.read_bytes())}"
    (result,) = marcnet.sweep(file, trials, set=settings, out=out, workers=options.workers).cells
    rate = result["agreed"] if result["valid"] is None else result["valid"]
    return f"{100 * rate:.0f}" + (f" ({result['settled_round']})" if rate >= 0.05 else "")


def main() -> None:
    parser = search.parser(__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "scenarios.md")
    options = parser.parse_args()

    lines, last = [HEAD.strip()], ""
    for file_name, share in FILES.items():
        file = ROOT / "topologies" / file_name
        for section, name, description in cases(file):
            if section != last:
                heading = " | ".join(LAWS)
                lines += [
                    "",
                    section,
                    "",
                    f"| Scenario | Case | Trials | {heading} |",
                    "|---" * (3 + len(LAWS)) + "|",
                ]
                last = section
            trials = max(1, options.trials // COSTLY.get(name, share))
            cells = " | ".join(cell(file, name, law, trials, options) for law in LAWS)
            lines.append(f"| {description} | `{name}` | {trials} | {cells} |")
            print(lines[-1], flush=True)
    lines += ["", search_head(options.trials), *search.table(options)]
    options.out.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
