"""Flocking on a graph that follows the agents: each matches the velocities of those in range.

python examples/flocking.py
"""

from pathlib import Path

import numpy as np

import marcnet


class Flocking(marcnet.Behavior):
    """Acceleration = Σ (vⱼ − v). The law knows nothing of the range; the links see to that."""

    batch_safe = True

    dt: float = 0.05

    def step(self, state, inbox):
        acceleration = (inbox.values - state)[:, 2:].sum(axis=0)  # a missing row is its own state
        return state + self.dt * np.concatenate([state[2:], acceleration])


def alignment(run):
    spread = np.ptp(run.states[:, :, 2:], axis=1).max(axis=1)
    return {"success": spread[-1] < 1e-3, "velocity_spread": spread}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    marcnet.plot(marcnet.sim(topology), "paths").savefig("flocking.png")
