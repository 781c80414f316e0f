"""Double integrators take up a formation that the edges describe, and travel on together.

python examples/formation.py
"""

from pathlib import Path

import numpy as np

import marcnet


class Formation(marcnet.Behavior):
    """Acceleration = Σ (pⱼ + offsetⱼ − p) + damping Σ (vⱼ − v)."""

    batch_safe = True

    dt: float = 0.05
    damping: float = 1.5

    def step(self, state, inbox):
        gaps = inbox.values - state
        pulls = gaps[:, :2] + self.edges["offset"] + self.damping * gaps[:, 2:]
        acceleration = (inbox.usable[:, None] * pulls).sum(axis=0)
        return state + self.dt * np.concatenate([state[2:], acceleration])


def shape(run):
    graph, places = run.topology.graph, run.states[:, :, :2]
    misses = places[:, graph.receivers] - places[:, graph.senders] - graph.attributes["offset"]
    error = np.linalg.norm(misses, axis=2).max(axis=1)
    return {"success": error[-1] < 1e-3, "error": error}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    marcnet.plot(marcnet.sim(topology), "paths").savefig("formation.png")
