"""What a measure costs a batched sweep, in interleaved CPU time, and the sweep's peak memory.

python bench/measures.py
"""

import resource
import tempfile
import time
from pathlib import Path

import marcnet

FIG1 = Path(__file__).parent.parent / "topologies" / "fig1.toml"


def error(run):
    states = run.states[:, run.honest]
    gap = abs(states - states[0].mean(axis=0)).max(axis=(1, 2))
    return {"success": gap[-1] < 1e-6, "final_gap": gap[-1], "gap": gap}


def seconds(settings, trials=1000):
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        marcnet.sweep(FIG1, trials, set={"run.mode": "lockstep", **settings}, out=folder, workers=1)
        return time.process_time() - began


for law in ("trust", "q-consensus", "average"):
    plain = {"defaults.behavior": law}
    pairs = [(seconds(plain), seconds(plain | {"run.measure": error})) for _ in range(3)]
    without, measured = map(min, zip(*pairs, strict=True))
    print(f"{law}: {without:.2f} s, and {measured:.2f} s with it: {measured / without:.2f}×")
for trials in (1000, 10_000):
    seconds({"defaults.behavior": "average", "run.measure": error}, trials)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"peak memory after {trials:,} trials: {peak:.0f} MB")
