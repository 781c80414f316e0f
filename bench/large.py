"""Whether time stays linear, and memory flat, in exports, summaries and sweeps.

python bench/large.py. Each figure is of one whole process: CPU seconds, and peak memory.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from timing import Cost, cost, marcnet

RING = """
seed = 1
run = {{ mode = "lockstep", rounds = {rounds} }}
graph.generator = {{ kind = "ring", n = {agents}, k = 4 }}
defaults = {{ behavior = "average", initial.size = {size} }}
"""
RUNS = ((1000, 1, 100), (10_000, 1, 100), (10, 1000, 20), (10, 10_000, 20), (10, 100_000, 20))


def text(each: Cost) -> str:
    return f"{each.cpu_seconds:.2f} s, {each.peak_mib:,.0f} MiB"


def exports(agents: int, size: int, rounds: int) -> None:
    print(f"{agents:,} agents, {size:,} components, {rounds} rounds")
    with TemporaryDirectory() as folder:
        Path(folder, "FILE").write_text(RING.format(agents=agents, size=size, rounds=rounds))
        cost(marcnet("sim", "FILE", "--out=run"), folder)
        for format in ("csv", "parquet", "mat", "mcap"):
            export = marcnet("export", "run", f"--format={format}", "--out=exported")
            print(f"  {format}: {text(cost(export, folder))}", flush=True)
        summary = cost(marcnet("summary", "run", "--json"), folder).output
        print(f"  summary: {len(summary):,} bytes")


def sweep(trials: int) -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "FILE").write_text(RING.format(agents=10, size=1, rounds=3))
        command = marcnet("sweep", "FILE", f"--trials={trials}", "--workers=1")
        print(f"{trials:,} trials: {text(cost(command, folder))}", flush=True)


if __name__ == "__main__":
    for run in RUNS:
        exports(*run)
    for trials in (10_000, 100_000, 1_000_000):
        sweep(trials)
