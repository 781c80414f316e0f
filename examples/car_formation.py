"""Mecanum and differential cars form a ring, though one lies about its place, or hunts the rest.

python examples/car_formation.py
"""

from pathlib import Path

import numpy as np
from car_rendezvous import trimmed_mean

import marcnet

RADIUS = 1.3


def slots(names):
    """Where each of six cars belongs, seen from the ring's center: (cars, 2)."""
    angles = np.asarray(names).astype(float) * np.pi / 3
    return RADIUS * np.stack([np.cos(angles), np.sin(angles)], axis=1)


class Ring(marcnet.Behavior):
    """The state is the car's position. Each position, less its slot, is a vote for the center."""

    batch_safe = True
    seeks_agreement = False

    def state_size(self):
        return 2

    def setup(self, state):
        self.slot, self.their_slots = slots([self.name])[0], slots(self.senders)
        self.goal = self.pose[:2]
        return self.pose[:2]

    def step(self, state, inbox):
        own = state - self.slot
        votes = np.where(inbox.usable[:, None], inbox.values - self.their_slots, own)
        self.goal = trimmed_mean(own, votes) + self.slot
        return self.pose[:2]

    def drive(self, state):
        return 1.5 * (self.goal - self.pose[:2])


def shape(run):
    centers = (run.states - slots(run.names))[:, run.honest]
    error = np.linalg.norm(centers - centers.mean(axis=1, keepdims=True), axis=2).max(axis=1)
    mishaps = run.summary["metrics"]["collisions"] + run.summary["metrics"]["arena_exits"]
    return {"success": error[-1] < 0.1 and not mishaps, "error": error}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    marcnet.plot(marcnet.sim(topology), "tracks").savefig("car_formation.png")
