"""The D-DDPG figures and tables of the first paper: python bench/learning_paper.py --out DIR

The paper is "Reinforcement Learning Based Multi-Agent Resilient Control: From Deep Neural Networks
to an Adaptive Law" (Hou, Wang, Wang and Chen). Writes ddpg-PART.md for each part into DIR, with
ddpg-fig*.png. It takes about a quarter of an hour of one core. `--quick` takes under a minute, and
shows only that the command works: its agents have not finished learning.

At full size, exits 1 if training is not reliable on Fig. 1, Fig. 7 and the family's graph 1.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from learning_trials import DDPG, LEARNABLE, Score, Trainings, following, score

import marcnet
from marcnet.records.run import Run
from marcnet.topology.experiment import Experiment
from marcnet.views.figures import save, style

MIXES = ("three-random", "two-random-one-constant", "one-random-two-constant", "three-constant")
FIG1 = {"case": "two-random-one-constant"}
FIG7 = {0: (2, 3), 1: (2, 4), 2: (0, 1, 3, 4, 5), 3: (0, 1, 4), 4: (1, 5), 5: (0, 2, 4)}
REQUIRED_GRAPHS = {
    "Fig. 1": FIG1,
    "Fig. 7, two random": {
        "graph.edges": [[sender, agent] for agent, heard in FIG7.items() for sender in heard],
        "agents.2.fault": "none",
    },
    "The family's graph 1": {"graph.generator": {"kind": "family", "seed": 1}},
}
FURTHER_GRAPHS = {
    "Another graph of the family each time": {
        "graph.generator": {"kind": "family"},
        "graph.redraw": True,
    },
    "Ten agents that all hear each other": {"graph.generator": {"kind": "complete", "n": 10}},
}
LOCKSTEP = {"run.mode": "lockstep"}
PAPERS = {"defaults.behavior.preset": "paper"}


@dataclass
class Experiments:
    out: Path
    scratch: Path
    seeds: int = 10
    trials: int = 100  # of each seed's policy
    steps: int = 2000
    paper_seeds: int = 5  # the paper's preset costs twenty times as much
    paper_steps: int = 8000
    rounds: int = 1000
    _policies: dict[str, list[Path]] = field(default_factory=dict)

    def policies(self, file: Path, settings: dict) -> list[Path]:
        if (key := repr((file, settings))) not in self._policies:
            usual, slow = (self.seeds, self.steps), (self.paper_seeds, self.paper_steps)
            seeds, steps = slow if "paper" in settings.values() else usual
            trainings = Trainings(file, settings, range(seeds), steps)
            for _ in trainings.steps():
                pass
            self._policies[key] = trainings.save(self.scratch / str(len(self._policies)))
        return self._policies[key]

    def experiment(self, file: Path, settings: dict) -> Experiment:
        return Experiment(file, LOCKSTEP | {"run.rounds": self.rounds} | settings)

    def trained(self, settings: dict, tested: dict | None = None, file: Path = DDPG) -> list[Score]:
        experiment = self.experiment(file, settings | (tested or {}))
        paths = enumerate(self.policies(file, settings))
        return [
            score(following(experiment.topology(seed), path), self.trials) for seed, path in paths
        ]

    def untrained(self, law: str, settings: dict) -> Score:
        topology = self.experiment(DDPG, settings | {"defaults.behavior": law}).topology()
        return score(topology, self.seeds * self.trials)

    def one_training(self, file: Path, name: str) -> Run:
        return marcnet.train(file, out=self.scratch / name, steps=self.steps)

    def draw(self, name: str, figure) -> None:
        save({f"ddpg-{name}": figure}, self.out)


def percent(flags: np.ndarray) -> str:
    return f"{100 * np.mean(flags):.1f}"


def agreement(result: Score) -> str:
    settled = result.settled[result.agreed]
    return percent(result.agreed) + (f" ({np.median(settled):.0f})" if len(settled) else "")


def working(scores: list[Score]) -> list[str]:
    count, pooled = sum(each.works for each in scores), Score.pooled(scores)
    return [f"{count} of {len(scores)}", f"{pooled.weight:.3f}", percent(pooled.agreed)]


def reliability(lab: Experiments) -> list[list]:
    rows = [["Graph", "Trainings that work", "Largest weight of a random agent", "Agreed %"]]
    cells = {name: (settings, {}) for name, settings in (REQUIRED_GRAPHS | FURTHER_GRAPHS).items()}
    cells["Fig. 1, run in async mode"] = FIG1, {"run.mode": "async"}
    for name, (settings, tested) in cells.items():
        rows.append([name, *working(lab.trained(settings, tested))])
    return rows


def preset(lab: Experiments) -> list[list]:
    """How long the paper's own hyperparameters take on Fig. 1."""
    rows = [["Steps", "Trainings that work", "Largest weight of a random agent", "Agreed %"]]
    experiment = lab.experiment(DDPG, FIG1)
    trainings = Trainings(DDPG, FIG1 | PAPERS, range(lab.paper_seeds), lab.paper_steps)
    for step in trainings.steps():
        if step and step % (lab.paper_steps // 4) == 0:
            paths = enumerate(trainings.save(lab.scratch / f"paper-{step}"))
            tested = (following(experiment.topology(seed), path) for seed, path in paths)
            rows.append([f"{step:,}", *working([score(each, lab.trials) for each in tested])])
    return rows


def mixes(lab: Experiments) -> list[list]:
    """Figs. 2, 3 and 5."""
    training = lab.one_training(DDPG, "fig2")
    lab.draw("fig2-weights", marcnet.plot(training, "weights"))
    lab.draw("fig2-rewards", marcnet.plot(training, "metric-reward"))
    laws, results = ("D-DDPG", "Q-consensus"), []
    for mix in MIXES:
        case = {"case": mix}
        results.append([Score.pooled(lab.trained(case)), lab.untrained("q-consensus", case)])
        shown = lab.experiment(DDPG, case | {"run.rounds": 100}).topology()
        run = marcnet.sim(following(shown, lab.policies(DDPG, case)[0]), out=lab.scratch / mix)
        lab.draw(f"fig3-{mix}", marcnet.plot(run, "states"))
    with style.styled():
        figure, (axes,) = style.panels()
        looks = ((style.HONEST, ""), (style.FAULTY, "///"))
        for rank, (color, hatch) in enumerate(looks):
            rates = [100 * row[rank].agreed.mean() for row in results]
            places = np.arange(len(MIXES)) + 0.38 * (rank - 0.5)
            axes.bar(places, rates, 0.36, color=color, hatch=hatch, label=laws[rank])
        axes.set_xticks(range(len(MIXES)), ["3 and 0", "2 and 1", "1 and 2", "0 and 3"])
        axes.set(
            xlabel="random and constant agents", ylabel="trials that agreed (%)", ylim=(0, 100)
        )
        style.legend(figure, axes.containers)
    lab.draw("fig5", figure)
    rows = [[mix, *map(agreement, row)] for mix, row in zip(MIXES, results, strict=True)]
    return [["Faults: agreed % (settled at round)", *laws], *rows]


def switching(lab: Experiments) -> list[list]:
    """Table 1: faults other than those of the training."""
    cases = [{"case": case} for case in ("switching", "three-random", "three-constant")]
    rows = [["Law: agreed % against", *(each["case"] for each in cases)]]
    for trained_on in (*cases, FIG1):
        results = (Score.pooled(lab.trained(trained_on, tested)) for tested in cases)
        rows.append([f"D-DDPG trained on {trained_on['case']}"])
        rows[-1] += [percent(each.agreed) for each in results]
    results = (lab.untrained("q-consensus", case) for case in cases)
    return [*rows, ["Q-consensus", *(percent(each.agreed) for each in results)]]


def learnable(lab: Experiments) -> list[list]:
    """Fig. 6, and learnable faults against the paper's laws."""
    lab.draw("fig6", marcnet.plot(lab.one_training(LEARNABLE, "fig6"), "metric-reward"))
    fixed = {"kind": "d-ddpg", "policy": str(lab.policies(DDPG, FIG1)[0]), "frozen": True}
    laws = {
        "D-DDPG, learning too": {"case": "d-ddpg"},
        "D-DDPG, a fixed policy": {"defaults.behavior": fixed},
        "Q-consensus": {"case": "q-consensus"},
    }
    return against_learnable(lab, laws)


def trust(lab: Experiments) -> list[list]:
    return against_learnable(lab, {"trust": {"case": "trust"}})


def against_learnable(lab: Experiments, laws: dict[str, dict]) -> list[list]:
    """Adversaries are trained beforehand, or else learn from nothing during each trial."""
    adversaries = {f"agents.{agent}.fault.preset": "paper" for agent in range(3)}
    rows = [["Law", "Preset", "Trained: agreed %", "valid %", "spread"]]
    rows[0] += [f"Still learning, {lab.trials // 5} trials: agreed %", "valid %", "spread"]
    for name, law in laws.items():
        paper = adversaries | (PAPERS if law.get("case") == "d-ddpg" else {})
        for preset, settings in (("fast", law), ("paper", law | paper)):
            learning = lab.experiment(LEARNABLE, settings | {"run.training": True}).topology()
            beforehand = Score.pooled(lab.trained(settings, file=LEARNABLE))
            rows.append([name, preset])
            for each in (beforehand, score(learning, lab.trials // 5)):
                spread = f"{np.median(each.spread):.2f}"
                rows[-1] += [percent(each.agreed), percent(each.valid), spread]
    return rows


PARTS = {part.__name__: part for part in (reliability, preset, mixes, switching, learnable, trust)}
QUICK = {
    "seeds": 2,
    "trials": 10,
    "steps": 300,
    "paper_seeds": 1,
    "paper_steps": 100,
    "rounds": 150,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments, unreliable = parser.parse_args(), []
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        lab = Experiments(arguments.out, Path(scratch), **(QUICK if arguments.quick else {}))
        for name in arguments.only:
            rows = PARTS[name](lab)
            heading, *body = ("| " + " | ".join(row) + " |" for row in rows)
            lines = [heading, "|---" * len(rows[0]) + "|", *body, ""]
            lines.append(
                f"{lab.seeds} trainings of {lab.steps:,} steps ({lab.paper_seeds} of up to "
                f"{lab.paper_steps:,} with the paper preset), each tested in {lab.trials} trials.\n"
            )
            (lab.out / f"ddpg-{name}.md").write_text("\n".join(lines), encoding="utf-8")
            print("\n".join(lines), flush=True)
            required = (row for row in rows if row[0] in REQUIRED_GRAPHS and not arguments.quick)
            unreliable += [row[0] for row in required if int(row[1].split()[0]) < 0.9 * lab.seeds]
    if unreliable:
        print("Fewer than 9 of 10 trainings work on:", "; ".join(unreliable))
    return bool(unreliable)


if __name__ == "__main__":
    sys.exit(main())
