"""The exact average on a directed graph: push-sum, and its running-sum form that survives loss.

python examples/push_sum.py
"""

from pathlib import Path

import numpy as np

import marcnet


class PushSum(marcnet.Behavior):
    """Each agent splits a value and a weight among itself and its receivers. Their ratio is x."""

    batch_safe = addresses_receivers = True
    backlog = 8  # each message carries mass, so none may be skipped

    def setup(self, state):
        self.parts = len(self.receivers) + 1
        self.share = np.stack([state, np.ones_like(state)]) / self.parts

    def message(self, state):
        return marcnet.Message(state, share=self.share)

    def step(self, state, inbox):
        mass = self.share + sum(each.fields["share"].sum(axis=0) for each in inbox.arrivals)
        self.share = mass / self.parts
        return mass[0] / mass[1]


class RunningSum(marcnet.Behavior):
    """Sends the total of all its shares so far, so the next message makes up for a lost one."""

    batch_safe = addresses_receivers = True

    def setup(self, state):
        self.parts = len(self.receivers) + 1
        self.share = self.sent = np.stack([state, np.ones_like(state)]) / self.parts
        self.heard = 0.0

    def message(self, state):
        return marcnet.Message(state, total=self.sent)

    def step(self, state, inbox):
        totals = inbox.fields["total"]
        mass = self.share + (totals - self.heard).sum(axis=0)
        self.heard, self.share = totals, mass / self.parts
        self.sent = self.sent + self.share
        return mass[0] / mass[1]


def error(run):
    gap = abs(run.states - run.states[0].mean(axis=0)).max(axis=(1, 2))
    return {"success": gap[-1] < 1e-6, "error": gap}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    laws = {"push-sum": "push_sum.py:PushSum", "running sum": "push_sum.py:RunningSum"}
    sweep = marcnet.sweep(topology, 50, {"defaults.behavior": laws, "links.loss": [0, 0.2]})
    marcnet.plot(sweep, y="error", panels="loss", log=True).savefig("push_sum.png")
