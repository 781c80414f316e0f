"""Averaging at the spectral rate, after Xiao and Boyd, "Fast Linear Iterations for Distributed
Averaging".

python examples/weights.py
"""

from pathlib import Path

import numpy as np

import marcnet


class Weighted(marcnet.Behavior):
    """x += Σ wⱼ (xⱼ − x), with the weights that the graph gives."""

    batch_safe = True

    def step(self, state, inbox):
        self.weights = self.edges["weight"]
        return state + (self.weights[:, None] * (inbox.values - state)).sum(axis=0)


class Metropolis(marcnet.Behavior):
    """The same with wⱼ = 1 / (1 + the larger degree of the two), which each agent can find."""

    batch_safe = True
    bookkeeping = ("degree",)

    def message(self, state):
        return marcnet.Message(state, degree=np.full(self.batch, len(self.senders)))

    def step(self, state, inbox):
        self.weights = 1 / (1 + np.maximum(len(inbox), inbox.fields["degree"]))
        return state + (self.weights[:, None] * (inbox.values - state)).sum(axis=0)


def error(run):
    distance = np.linalg.norm(run.states - run.states[0].mean(axis=0), axis=(1, 2))
    return {"rate": distance[-1] / distance[-2], "error": distance / distance[0]}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    laws = {"Metropolis": "weights.py:Metropolis", "best constant": "weights.py:Weighted"}
    sweep = marcnet.sweep(topology, 50, {"defaults.behavior": laws})
    marcnet.plot(sweep, y="error", log=True).savefig("weights.png")
