"""Both papers' figures and tables: python bench/papers.py --out DIR

It takes over an hour on two cores. `--quick` takes a few minutes, and shows only that it works.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from timing import TOPOLOGIES, cost
from timing import marcnet as command

import marcnet

SCRIPTS = ("learning_paper.py", "lms_paper.py", "q_table_paper.py")


def one_trial(file: Path, settings: dict[str, str], folder: Path) -> None:
    if not folder.exists():
        marcnet.plot(marcnet.sim(file, settings, folder), out=folder)


def q_consensus(out: Path, trials: int) -> None:
    """The first paper's Fig. 5, and its Fig. 4: the states of one trial for each mix of faults."""
    fig1, lockstep = TOPOLOGIES / "fig1.toml", {"run.mode": "lockstep"}
    sweep = marcnet.sweep(fig1, trials, {"case": None}, lockstep, out / "q-consensus-fig5")
    marcnet.plot(sweep, out=sweep.folder)
    for case in (cell["settings"]["case"] for cell in sweep.cells):
        one_trial(fig1, lockstep | {"case": case}, out / f"q-consensus-fig4-{case}")


def cars(out: Path, trials: int) -> None:
    """Its six cars, under both readings of their law, with the tracks of one trial."""
    file = TOPOLOGIES / "cars.toml"
    sweep = marcnet.sweep(file, trials, {"case": None}, out=out / "cars")
    for cell in sweep.cells:
        case, travel = cell["settings"]["case"], cell["metrics"]["travel_agreed"]
        print(f"Cars, {case}: headings agree in {cell['agreed']:.1%}, travel in {travel:.1%}")
        one_trial(file, {"case": case}, out / f"cars-{case}")


def path_counts(out: Path) -> None:
    """The second paper's Table 1, beside the counts of its two graphs."""
    for name in ("lms-dense", "lms-sparse"):
        report = cost(command("check", TOPOLOGIES / f"{name}.toml"), out).output
        (out / f"{name}-table1.txt").write_text(report)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    q_consensus(arguments.out, 20 if arguments.quick else 1000)
    cars(arguments.out, 20 if arguments.quick else 1000)
    path_counts(arguments.out)
    statuses = [
        subprocess.run([sys.executable, Path(__file__).with_name(script), *sys.argv[1:]]).returncode
        for script in SCRIPTS
    ]
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
