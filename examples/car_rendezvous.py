"""Mecanum and differential cars meet, though one lies about where it is, or hunts the others.

python examples/car_rendezvous.py
"""

from pathlib import Path

import numpy as np

import marcnet


def trimmed_mean(own, others):
    """In each coordinate, without the largest and the smallest. One liar cannot drag it away."""
    return np.sort(np.concatenate([own[None], others]), axis=0)[1:-1].mean(axis=0)


class Rendezvous(marcnet.Behavior):
    """The state is the car's position. It drives to within `radius` of the cars' trimmed mean."""

    batch_safe = True
    seeks_agreement = False  # cars cannot share a place

    radius: float = 0.6

    def state_size(self):
        return 2

    def setup(self, state):
        self.goal = self.pose[:2]
        return self.pose[:2]

    def step(self, state, inbox):
        self.goal = trimmed_mean(state, inbox.values)
        return self.pose[:2]

    def drive(self, state):
        way = self.goal - self.pose[:2]
        return 3 * way * (1 - self.radius / np.maximum(np.hypot(*way), self.radius))


class Rogue(marcnet.Fault):
    """Drives at the nearest car and at a wall by turns, and claims to be far away."""

    batch_safe = True

    seconds: float = 20.0  # for each

    def step(self, state, inbox):
        self.way = self.pose[:2]  # outward
        if self.time // self.seconds % 2 == 0:
            ways = inbox.values - self.pose[:2]
            apart = np.where(inbox.usable, np.linalg.norm(ways, axis=1), np.inf)
            self.way = np.take_along_axis(ways, apart.argmin(axis=0)[None, None], axis=0)[0]
        return self.pose[:2]

    def message(self, state):
        return self.forged(state, state + 50)

    def drive(self, state):
        return 100 * self.way


def gathered(run):
    places = run.states[:, run.honest]
    radius = np.linalg.norm(places - places.mean(axis=1, keepdims=True), axis=2).max(axis=1)
    mishaps = run.summary["metrics"]["collisions"] + run.summary["metrics"]["arena_exits"]
    return {"success": radius[-1] < 1.0 and not mishaps, "radius": radius}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    marcnet.plot(marcnet.sim(topology), "tracks").savefig("car_rendezvous.png")
