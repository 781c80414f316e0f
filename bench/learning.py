"""D-DDPG's speed and memory beside stable-baselines3's DDPG: python bench/learning.py

Needs `pip install stable-baselines3` (2.9.2 was used). Everything runs on one thread, and times
are CPU times without imports. It takes about two minutes, nearly all of them the peer's.
Exits 1 if a goal is missed.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from learning_peer import PeerLearner
from learning_trials import DDPG, LEARNABLE, Trainings, following, score
from msgspec.structs import replace

from marcnet.behaviors.ddpg import DDDPG
from marcnet.core.randomness import Generator, trial_keys
from marcnet.learning.learner import Learner
from marcnet.learning.recipe import PAPER
from marcnet.topology.experiment import Experiment

PEER = {
    "kind": f"{Path(__file__).with_name('learning_peer.py').absolute()}:Peer",
    "preset": "paper",
}
NEIGHBORS, STACK = 4, 10
UPDATE_GOAL, POLICY_GOAL = 2.5, 10
CHECK_EVERY = 200  # steps
MIB = 2**20


def update_timer(kind, recipe, agents):
    """Gives µs for each agent to store a transition, draw a minibatch and update."""
    keys = trial_keys(1, np.arange(agents) if agents > 1 else np.array(0))
    widths = (1 + NEIGHBORS, recipe.hidden, recipe.hidden, NEIGHBORS)
    learner, rng = kind(recipe, widths, Generator(keys, "bench")), np.random.default_rng(1)

    def timed(updates=100):
        sizes = (widths[0], NEIGHBORS, 1, widths[0])
        transitions = [[rng.random((agents, size)) for size in sizes] for _ in range(updates)]
        began = time.process_time()
        for transition in transitions:
            learner.learn(*transition)
        return (time.process_time() - began) / updates / agents * 1e6

    timed()  # fills the first minibatch
    return timed


def compare_updates() -> bool:
    print(f"One update of one agent with {NEIGHBORS} neighbors, minibatch 64, γ = 0.9")
    ratios = []
    for hidden in (PAPER.hidden, DDDPG.fast.hidden):
        recipe = replace(PAPER, hidden=hidden)
        contenders = ((PeerLearner, 1), (Learner, 1), (Learner, STACK))
        timers = [update_timer(kind, recipe, agents) for kind, agents in contenders]
        peer, alone, stacked = np.median([[timer() for timer in timers] for _ in range(9)], axis=0)
        print(
            f"  {hidden}×{hidden}: peer {peer:,.0f} µs; "
            f"alone {alone:,.0f} µs ({peer / alone:.1f}×); "
            f"in a stack of {STACK} {stacked:,.0f} µs ({peer / stacked:.1f}×)"
        )
        ratios.append(peer / alone)
    return min(ratios) >= UPDATE_GOAL


def until_it_works(behavior, trial: int, most: int, folder: Path) -> tuple[int, float, bool]:
    """Steps and seconds of training, without the checks, and whether the policy then worked."""
    tested = Experiment(DDPG, {"run.mode": "lockstep"}).topology(trial)
    seconds, began = 0.0, time.process_time()
    training = Trainings(DDPG, {"defaults.behavior": behavior}, range(trial, trial + 1), most)
    for step in training.steps():
        if step and step % CHECK_EVERY == 0:
            seconds += time.process_time() - began
            trained = following(tested, *training.save(folder))
            glance = replace(trained, roles=tuple(replace(r, rounds=100) for r in trained.roles))
            if score(glance, 10).weight < 0.06 and score(trained, 100).works:
                return step, seconds, True
            began = time.process_time()
    return most, seconds, False


def compare_policies(seeds: int, most: int, folder: Path) -> bool:
    print("Until a Fig. 1 policy works: random agents weigh under 0.03, and 95 of 100 trials agree")
    totals, all_work = {"marcnet": 0.0, "peer": 0.0}, {"marcnet": True, "peer": True}
    for trial in range(seeds):
        for name, behavior in (("marcnet", "d-ddpg"), ("peer", PEER)):
            steps, seconds, works = until_it_works(behavior, trial, most, folder)
            totals[name] += seconds
            all_work[name] &= works
            verdict = "" if works else ", and still does not work"
            print(f"  seed {trial}, {name}: {steps:,} steps, {seconds:.2f} s{verdict}", flush=True)
    ratio = totals["peer"] / totals["marcnet"]
    if all_work["marcnet"]:
        print(f"  {'' if all_work['peer'] else 'at least '}{ratio:.0f}× sooner")
    return all_work["marcnet"] and ratio >= POLICY_GOAL


def compare_memory(folder: Path) -> bool:
    """PSS charges each process its share of the pages that it has in common with others."""
    alone = "import psutil, {}; print(psutil.Process().memory_info().rss)"
    bare, loaded = (
        int(subprocess.check_output([sys.executable, "-c", alone.format(module)]))
        for module in ("numpy", "torch")
    )
    words = ["train", LEARNABLE, "--processes", "--steps", "1000000", "--out", folder / "run"]
    command = psutil.Popen([sys.executable, "-m", "marcnet", *words], stdout=subprocess.DEVNULL)
    try:
        while sum(log.stat().st_size > 30_000 for log in folder.glob("run/logs/*.log")) < 10:
            if command.poll() is not None:
                raise RuntimeError("the training ended early")
            time.sleep(0.1)
        memory = [each.memory_full_info() for each in command.children(recursive=True)]
    finally:
        command.terminate()
        command.wait()
    total, unshared = (sum(getattr(each, kind) for each in memory) for kind in ("pss", "rss"))
    own, torch = np.median([each.uss for each in memory]), loaded - bare
    print(
        f"Ten training processes and their parent: {total / MIB:,.0f} MiB, against "
        f"{unshared / MIB:,.0f} if nothing were shared\n"
        f"  each has {own / MIB:.0f} MiB of its own; importing torch takes {torch / MIB:.0f} MiB"
    )
    return own < torch / 4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="trainings to time; 0 skips them")
    parser.add_argument("--steps", type=int, default=4000, help="when a training is given up")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        met = {"update": compare_updates(), "memory": compare_memory(Path(scratch))}
        if arguments.seeds:
            met["policy"] = compare_policies(arguments.seeds, arguments.steps, Path(scratch))
    if missed := [goal for goal, reached in met.items() if not reached]:
        print("Missed:", ", ".join(missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
