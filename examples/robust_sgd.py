"""Decentralized SGD of a small network under the attack "A Little Is Enough", by three rules.

python examples/robust_sgd.py
"""

from pathlib import Path
from typing import Literal

import numpy as np
import torch

import marcnet

torch.set_num_threads(1)  # more only slow so small a model down


def samples(seed, count):
    """Noisy points of the function to learn."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (count, 2))
    return torch.tensor(x), torch.tensor(np.sin(x[:, 0]) + x[:, 1] / 2 + rng.normal(0, 0.1, count))


def squared_error(parameters, x, y):
    """Of a network with 2 inputs, 8 hidden units and 33 parameters."""
    first, bias, second, offset = parameters.split([16, 8, 8, 1])
    return ((torch.tanh(x @ first.view(2, 8) + bias) @ second + offset - y) ** 2).mean()


class SGD(marcnet.Behavior):
    """Each round: combine the neighbors' models by `rule`, then take a step on a minibatch."""

    requirements = ("torch",)
    seeks_agreement = False

    rule: Literal["mean", "trimmed mean", "clipped gossip"] = "mean"
    learning_rate: float = 0.1
    trim: int = 3  # values dropped at each end
    radius: float = 0.1  # beyond which a neighbor's difference is clipped

    def state_size(self):
        return 33

    def setup(self, state):
        x, y = samples(int(self.name), 64)
        self.minibatches = list(zip(x.split(4), y.split(4), strict=True))
        return self.shared_rng.uniform(-0.5, 0.5, 33)  # all start from one model

    def step(self, state, inbox):
        gaps = np.vstack([inbox.values, state]) - state
        if self.rule == "trimmed mean":
            gaps = np.sort(gaps, axis=0)[self.trim : len(gaps) - self.trim]
        elif self.rule == "clipped gossip":
            gaps /= np.maximum(1, np.linalg.norm(gaps, axis=1, keepdims=True) / self.radius)
        model = torch.tensor(state + gaps.mean(axis=0), requires_grad=True)
        squared_error(model, *self.minibatches[self.round % len(self.minibatches)]).backward()
        return (model.detach() - self.learning_rate * model.grad).numpy()


def loss(run):
    """Of the honest agents' mean model, on points that no agent has seen."""
    unseen, models = samples(1000, 500), torch.tensor(run.states[:, run.honest].mean(axis=1))
    curve = [squared_error(model, *unseen).item() for model in models]
    return {"final_loss": curve[-1], "test_loss": curve}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    rules = ["mean", "trimmed mean", "clipped gossip"]
    vary = {"defaults.behavior.rule": rules, "faults.count": [0, 3]}
    sweep = marcnet.sweep(topology, 2, vary, workers=1)
    marcnet.plot(sweep, y="test_loss", panels="count", log=True).savefig("robust_sgd.png")
