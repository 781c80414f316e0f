"""Every command and Python call, on a usual input and on ten times that along one axis.

python bench/breadth.py [SUBJECT …] [SIZE …]. A cell is the whole process's CPU seconds, measured
once. The last column is the most memory that any of the row's commands took.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import TOPOLOGIES, cost, marcnet, side_by_side

USUAL = {"agents": 20, "degree": 4, "rounds": 500, "size": 2, "trials": 10, "losses": 2}
SIZES = {
    "usual": USUAL,
    "agents": USUAL | {"agents": 200},
    "degree": USUAL | {"agents": 41, "degree": 40},
    "rounds": USUAL | {"rounds": 5000},
    "components": USUAL | {"size": 200},  # a hundred times, since ten hardly shows
    "trials": USUAL | {"trials": 100},
    "cells": USUAL | {"losses": 20},
}
RING = """
seed = 1
run.mode = "lockstep"
run.rounds = {rounds}
graph.file = "edges.csv"
links.noise = 0.01
links.loss = 0.1
"""
OWN_CODE = """
import marcnet

class Weighted(marcnet.Behavior):
    batch_safe = True

    def step(self, state, inbox):
        return state + (self.edges["weight"][:, None] * (inbox.values - state)).sum(axis=0)

class Counter(marcnet.Behavior):
    batch_safe = True
    backlog = 16

    def step(self, state, inbox):
        return state + 0.01 * sum((each.values - state).sum(axis=0) for each in inbox.arrivals)

def error(run):
    states = run.states[:, run.honest]
    gap = abs(states - states[0].mean(axis=0)).max(axis=(1, 2))
    return {"success": gap[-1] < 0.1, "gap": gap}
"""
AVERAGE = 'defaults.behavior = "average"\n'
SUBJECTS = {
    **{law: f'defaults.behavior = "{law}"' for law in ("average", "q-consensus", "w-msr", "trust")},
    "diffusion-lms": 'defaults.behavior = {{ kind = "diffusion-lms", length = {size} }}',
    "measure": AVERAGE + 'run.measure = "own.py:error"',
    "edge-data": 'defaults.behavior = "own.py:Weighted"',
    "range": AVERAGE + "links.range = 0.02\nlinks.position = [0]",  # links keep coming and going
    "backlog": 'defaults.behavior = "own.py:Counter"',
    "omniscient": AVERAGE + 'faults = {{ fault = "alie", count = 2 }}',
}
READ = ("average", "diffusion-lms", "measure", "range")  # whose folders differ in kind


def python(call: str) -> list[str]:
    return [sys.executable, "-c", f"import marcnet; {call}"]


def commands(sizes: dict[str, int]) -> dict[str, list[str]]:
    losses = ",".join(str(step / 100) for step in range(sizes["losses"]))
    axes = f"--vary=links.loss={losses}", "--vary=links.noise=0,0.01"
    grid = f"--trials={sizes['trials']}", *axes, "--workers=1"
    return {
        "check": marcnet("check", "FILE"),
        "up": marcnet("up", "FILE"),
        "sim": marcnet("sim", "FILE", "--out=run"),
        "replay": marcnet("replay", "run"),
        "sweep": marcnet("sweep", "FILE", *grid, "--out=sweep"),
        "summary": marcnet("summary", "run", "--json"),
        **{x: marcnet("export", "run", f"--out=x.{x}") for x in ("csv", "parquet", "mat", "mcap")},
        "plot": marcnet("plot", "run", "--out=figures"),
        "view": marcnet("view", "run", "--out=x.html"),
        "arrays": python("r = marcnet.load('run'); r.states, r.events, r.agent(1)"),
        "frames": python("[marcnet.dataframe('run', t) for t in ('states', 'weights', 'events')]"),
        "pivot": marcnet("summary", "sweep", "--rows=links.loss", "--format=latex"),
        "axes": marcnet("plot", "sweep", "--x=links.loss", "--lines=links.noise"),
        "tables": python("[marcnet.dataframe('sweep', t) for t in ('trials', 'cells', 'curves')]"),
    }


COMMANDS = list(commands(USUAL))
RUNNING, OF_A_SWEEP = COMMANDS[:5], ("sweep", "pivot", "axes", "tables")


def row(label: str, topology: str, sizes: dict[str, int], chosen: Iterable[str]) -> None:
    agents, degree, lines = sizes["agents"], sizes["degree"], commands(sizes)
    # Each hears its nearest on a ring. With a degree of 4, `check` proposes links for `trust`.
    steps = [step for step in range(-degree // 2, degree // 2 + 1) if step]
    edges = (f"{(i + step) % agents},{i},{0.5 / degree}\n" for i in range(agents) for step in steps)
    with TemporaryDirectory() as folder:
        Path(folder, "FILE").write_text(topology)
        Path(folder, "own.py").write_text(OWN_CODE)
        Path(folder, "edges.csv").write_text("sender,receiver,weight\n" + "".join(edges))
        costs = {name: cost(lines[name], folder) for name in chosen}
    cells = [f"{costs[name].cpu_seconds:.2f}" if name in costs else "" for name in COMMANDS]
    show(label, [*cells, f"{max(each.peak_mib for each in costs.values()):.0f}"])


def show(label: str, cells: list[str]) -> None:
    print(f"{label:<26}" + "".join(f"{cell:>8}" for cell in cells), flush=True)


def ring(subject: str, size: str) -> None:
    text = RING + SUBJECTS[subject]
    if subject != "diffusion-lms":
        text += "\ndefaults.initial.size = {size}"
    chosen = [
        name
        for name in (COMMANDS if subject in READ else RUNNING)
        if (name in OF_A_SWEEP or size not in ("trials", "cells"))
        and (name, subject) != ("up", "omniscient")
    ]
    row(f"{subject}, {size}", text.format(**SIZES[size]), SIZES[size], chosen)


def learners() -> None:
    """On their own examples, for the usual length and ten times that."""
    lake, ddpg = ((TOPOLOGIES / f"{name}.toml").read_text() for name in ("frozenlake", "fig1-ddpg"))
    lake, ddpg = lake.replace("every = 1000", "every = 1"), ddpg.replace('"async"', '"lockstep"')
    with TemporaryDirectory() as folder:
        Path(folder, "FILE").write_text(ddpg)
        cost(marcnet("train", "FILE", "--out=trained"), folder)
        trained = f'behavior = {{ kind = "d-ddpg", policy = "{folder}/trained" }}'
        ddpg = ddpg.replace('behavior = "d-ddpg"', trained).replace("rate = 200", "")
        for rounds in (500, 5000):
            for law, text in {
                "q-table": lake.replace("1_000_000_000", str(rounds)),
                "d-ddpg": ddpg.replace("rounds = 1000", f"rounds = {rounds}"),
            }.items():
                row(f"{law}, {rounds:,} rounds", text, USUAL, COMMANDS)


def main() -> None:
    words = sys.argv[1:]
    if unknown := set(words) - {*SUBJECTS, *SIZES, "learners"}:
        sys.exit(f"no {unknown.pop()!r} among {', '.join([*SUBJECTS, 'learners', *SIZES])}")
    starts = {"--help": marcnet("--help"), "import numpy": [sys.executable, "-c", "import numpy"]}
    print(*(f"{name}: {c.seconds:.3f} s" for name, c in side_by_side(starts, 7).items()), sep="; ")
    show("", [*COMMANDS, "MiB"])
    subjects = [word for word in words if word not in SIZES] or [*SUBJECTS, "learners"]
    for subject in (subject for subject in subjects if subject in SUBJECTS):
        for size in [word for word in words if word in SIZES] or SIZES:
            ring(subject, size)
    if "learners" in subjects:
        learners()


if __name__ == "__main__":
    main()
