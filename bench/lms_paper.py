"""The paper's Fig. 1, and each rule against the oracle: python bench/lms_paper.py --out DIR

The paper is "Distributed Interference Cancellation in Multi-Agent Scenarios" (Shamsi, Moslemi
Haghighi and Marvasti). Writes lms-fig1.pdf, lms-fig1.png and lms.md into DIR, and the sweeps behind
them; run it again with the same DIR to resume. It takes about five minutes of one core, and ten
hours with the paper's `--trials 1000`. `--quick` estimates a vector of 10 components, not 100.

At full size, exits 1 if the default rule or the closed form is missed by more than 0.5 dB.
"""

import argparse
import itertools
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import marcnet
from marcnet.cli.progress import progress_bar
from marcnet.topology.experiment import Experiment

TOPOLOGIES = Path(__file__).parent.parent / "topologies"
GRAPHS, IMPAIRMENTS, USUAL_NOISE = ("dense", "sparse"), (1, 2, 3), 0.1
NOISE, RULE, M = "defaults.behavior.noise", "defaults.behavior.rule", "agents.0.fault.m"
QUICK = {"defaults.behavior.length": 10, "defaults.behavior.mu": 0.01, "run.rounds": 150}
DEFAULT = "relative-variance"


class Result(NamedTuple):
    msd_db: float
    faulty_msd_db: float
    curves: dict[str, np.ndarray]


def closed_form(file: Path, settings: dict) -> float:
    """The intact agents' steady MSD in dB under uniform weights, with standard normal regressors.

    P holds the expected products of the agents' errors.
    """
    topology = Experiment(file, settings).topology()
    law, graph, faulty = topology.main_role.behavior.parameters, topology.graph, topology.faulty
    mu, length = law["mu"], law["length"]
    variance = (law["noise"] * np.where(faulty, 10.0 ** settings[M], 1)) ** 2
    weights = np.eye(len(graph))
    weights[graph.receivers, graph.senders] = 1
    weights /= weights.sum(axis=1, keepdims=True)
    decay = np.full(weights.shape, (1 - mu) ** 2)
    np.fill_diagonal(decay, 1 - 2 * mu + mu**2 * (length + 2))
    products = np.zeros(weights.shape)
    for _ in range(topology.run.rounds):
        for _ in range(law["adaptations"]):
            products = decay * products + np.diag(mu**2 * length * variance)
        products = weights @ products @ weights.T
    return 10 * np.log10(products.diagonal()[~faulty].mean())


def measure(options: argparse.Namespace, settings: dict, noises: tuple) -> dict[tuple, Result]:
    """By graph, rule, noise and m."""
    grids = {
        "adaptive": ((DEFAULT, "distance"), noises, IMPAIRMENTS),
        "uniform": (("uniform",), (USUAL_NOISE,), IMPAIRMENTS),
        # The intact agents hear no impaired one under these two, so one m stands for all.
        "oracle": (("oracle",), noises, (1,)),
        "alone": (("none",), (USUAL_NOISE,), (1,)),
    }
    results = {}
    for graph, (name, axes) in itertools.product(GRAPHS, grids.items()):
        file, folder = TOPOLOGIES / f"lms-{graph}.toml", options.out / f"lms-{graph}-{name}"
        vary = dict(zip((RULE, NOISE, M), axes, strict=True))
        with progress_bar(folder.name) as bar:
            sweep = marcnet.sweep(
                file, options.trials, vary, settings, folder, workers=options.workers, progress=bar
            )
        for number, cell in enumerate(sweep.cells):
            scores = cell["metrics"]["msd_db"], cell["metrics"]["faulty_msd_db"]
            results[graph, *cell["settings"].values()] = Result(*scores, sweep.curves(number))
    return results


def draw(results: dict[tuple, Result], out: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(len(GRAPHS), len(IMPAIRMENTS), sharex=True, sharey=True)
    for axes, (graph, m) in zip(panels.flat, itertools.product(GRAPHS, IMPAIRMENTS), strict=True):
        for label, rule, level, who, style in (
            ("Oracle", "oracle", 1, "intact", {"color": "0.8", "linewidth": 5}),
            ("No cooperation", "none", 1, "intact", {"color": "0.3", "linestyle": ":"}),
            ("Uniform", "uniform", m, "intact", {"color": "#D55E00"}),
            ("Distance", "distance", m, "intact", {"color": "#0072B2"}),
            ("Distance, impaired agent", "distance", m, "faulty", {"color": "#56B4E9"}),
            ("Relative variance", DEFAULT, m, "intact", {"color": "#009E73", "linestyle": "--"}),
        ):
            curve = results[graph, rule, USUAL_NOISE, level].curves[f"{who}_msd_db_by_round"]
            axes.plot(curve, label=label, **style)
        axes.set(title=f"{graph.capitalize()} graph, m = {m}", xlabel="Round", ylabel="MSD (dB)")
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    for suffix in ("pdf", "png"):
        figure.savefig(out / f"lms-fig1.{suffix}")


def tabulate(results: dict[tuple, Result], settings: dict, noises: tuple) -> tuple[str, float]:
    """The tables, and the largest miss of a goal in dB."""
    columns = list(itertools.product(GRAPHS, IMPAIRMENTS))

    def row(rule: str, noise: float = USUAL_NOISE, score: str = "msd_db") -> np.ndarray:
        same = rule in ("oracle", "none")
        return np.array([getattr(results[g, rule, noise, same or m], score) for g, m in columns])

    def table(corner: str, rows: dict[str, np.ndarray], form: str) -> str:
        lines = [[corner, *(f"{graph}, m = {m}" for graph, m in columns)]]
        lines.append(["---"] * len(lines[0]))
        lines += [[name, *(f"{x:{form}}" for x in values)] for name, values in rows.items()]
        return "\n".join("| " + " | ".join(line) + " |" for line in lines)

    theory = [closed_form(TOPOLOGIES / f"lms-{g}.toml", settings | {M: m}) for g, m in columns]
    levels = {rule: row(rule) for rule in ("none", "uniform")} | {"uniform, closed form": theory}
    levels |= {rule: row(rule) for rule in ("oracle", "distance", DEFAULT)}
    for rule in ("distance", DEFAULT):
        levels[f"{rule}: the impaired agent"] = row(rule, score="faulty_msd_db")
    gaps = {
        f"{rule}, noise {noise:g}": row(rule, noise) - row("oracle", noise)
        for rule, noise in itertools.product((DEFAULT, "distance"), noises)
    }
    misses = [gap for name, gap in gaps.items() if name.startswith(DEFAULT)]
    worst = np.abs([*misses, row("uniform") - theory]).max()
    tables = table("MSD, dB", levels, ".1f"), table("Above the oracle, dB", gaps, "+.2f")
    return "\n\n".join(tables), worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--workers", type=int, help="default: all cores")
    options = parser.parse_args()
    settings, noises = (QUICK, (USUAL_NOISE,)) if options.quick else ({}, (0.01, USUAL_NOISE, 1.0))

    results = measure(options, settings, noises)
    draw(results, options.out)
    tables, worst = tabulate(results, settings, noises)
    report = f"The intact agents, over the last tenth of {options.trials} trials.\n\n{tables}\n"
    (options.out / "lms.md").write_text(report, encoding="utf-8")
    print(report)
    return 0 if options.quick or worst <= 0.5 else 1


if __name__ == "__main__":
    sys.exit(main())
