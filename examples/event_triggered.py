"""Consensus that speaks only when it has moved: the messages that it takes, against its error.

python examples/event_triggered.py
"""

from pathlib import Path

import numpy as np

import marcnet


class EventTriggered(marcnet.Behavior):
    """x += gain Σ (x̂ⱼ − x̂), where x̂ is what each last sent. It sends when |x − x̂| > threshold."""

    batch_safe = addresses_receivers = True
    silence_means_unchanged = True

    gain: float = 0.2
    threshold: float = 0.01

    def setup(self, state):
        self.said, self.speaks = state, True

    def message(self, state):
        return marcnet.Message(self.said, to=self.speaks)

    def step(self, state, inbox):
        pulls = inbox.usable[:, None] * (inbox.values - self.said)
        state = state + self.gain * pulls.sum(axis=0)
        self.speaks = abs(state - self.said).max(axis=0) > self.threshold
        self.said = np.where(self.speaks, state, self.said)
        return state


def error(run):
    return {"error": abs(run.states[-1] - run.states[0].mean(axis=0)).max()}


if __name__ == "__main__":
    topology = Path(__file__).with_suffix(".toml")
    sweep = marcnet.sweep(topology, 50, {"defaults.behavior.threshold": np.logspace(-6, -1, 6)})
    figure = marcnet.plot(sweep, x="messages_received", y="error", log=True)
    figure.savefig("event_triggered.png")
