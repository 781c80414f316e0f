"""Least squares on data that each agent keeps to itself: gradient descent and gradient tracking.

python examples/gradient_tracking.py
"""

from pathlib import Path

import numpy as np

import marcnet


def mix(own, neighbors):
    """Equal weights, which are doubly stochastic where all agents have one degree."""
    return (own + neighbors.sum(axis=0)) / (len(neighbors) + 1)


class Descent(marcnet.Behavior):
    """x ← mix(x) − α ∇fᵢ(x). With a fixed step it stops short of the optimum."""

    seeks_agreement = False

    data: Path  # rows of agent, a₁, a₂, b
    alpha: float = 0.05

    def setup(self, state):
        rows = np.loadtxt(self.data, delimiter=",", skiprows=1)
        own = rows[rows[:, 0] == int(self.name)]
        self.a, self.b = own[:, 1:-1], own[:, -1]

    def gradient(self, x):
        return self.a.T @ (self.a @ x - self.b) / len(self.b)

    def step(self, state, inbox):
        return mix(state, inbox.values) - self.alpha * self.gradient(state)

    def results(self):
        return {"a": self.a, "b": self.b}


class Tracking(Descent):
    """x ← mix(x) − α y, where y ← mix(y) + ∇fᵢ(new x) − ∇fᵢ(old x) tracks the mean gradient."""

    def setup(self, state):
        super().setup(state)
        self.y = self.gradient(state)

    def message(self, state):
        return marcnet.Message(state, y=self.y)

    def step(self, state, inbox):
        moved = mix(state, inbox.values) - self.alpha * self.y
        self.y = mix(self.y, inbox.fields["y"]) + self.gradient(moved) - self.gradient(state)
        return moved


def optimality(run):
    """f(x) − f* of the worst agent, where f is half the mean squared residual of all the data."""
    a, b = (np.concatenate([run.results(name)[key] for name in run.names]) for key in "ab")
    best = np.linalg.lstsq(a, b)[0]
    gap = (((run.states - best) @ a.T) ** 2).mean(axis=2).max(axis=1) / 2
    return {"success": gap[-1] < 1e-10, "optimality_gap": gap}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    laws = ["gradient_tracking.py:Descent", "gradient_tracking.py:Tracking"]
    sweep = marcnet.sweep(topology, 5, {"defaults.behavior.kind": laws})
    marcnet.plot(sweep, y="optimality_gap", log=True).savefig("gradient_tracking.png")
