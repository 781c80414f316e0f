"""Two hosts whose agents say what time it is, so that a log shows how old each value was.

Network namespaces share one monotonic clock. The tests use this, and so does bench/fleet.py.
"""

import time
from pathlib import Path

import numpy as np

import marcnet
from tests.commands import wait_until

LAW = """
import time
import marcnet

class Clock(marcnet.Behavior):
    def step(self, state, inbox):
        self.weights = inbox.age * 1.0  # so that the log has it
        return 0 * state + time.monotonic()
"""
TOPOLOGY = """
run.rate = 50
graph.edges = [["a", "b"], ["b", "a"]]
defaults.behavior = "clock.py:Clock"
agents = { a.host = "car1", b.host = "car2" }
"""


def write_clocks(folder):
    Path(folder, "clock.py").write_text(LAW)
    (file := Path(folder, "clocks.toml")).write_text(TOPOLOGY)
    return file


def start_clocks(lab, folder, settings=()):
    """As at boot, with no coordinator. Returns the topology file once a hears b."""
    marcnet.deploy(file := write_clocks(folder), settings, boot=True)
    for host in lab.hosts[:2]:
        host.start_as_at_boot()
    first_news(lab.hosts[0], time.monotonic())
    return file


def heard(host):
    """For each step that used its neighbor's value: when it was taken, and when that was sent."""
    rows = [np.empty((0, 2))]
    for block in (block for log in host.logs() for block in log.blocks()):
        pairs = np.stack([block.state[:, 0, 0], block.payload[:, 0, 0, 0]], axis=1)
        rows.append(pairs[block.usable[:, 0, 0]])
    return np.concatenate(rows).T


def stated_ages(host):
    """`inbox.age` at the same steps."""
    blocks = [block for log in host.logs() for block in log.blocks()]
    return np.concatenate([block.weights[:, 0, 0][block.usable[:, 0, 0]] for block in blocks])


def first_news(host, since):
    """When the agent first acted on a value that was sent after this moment."""
    wait_until(lambda: (heard(host)[1] > since).any())
    used_at, sent_at = heard(host)
    return used_at[sent_at > since][0]


def partition(lab, seconds):
    """Drop all that passes between the two. Returns when that began and when it ended."""
    first, second = lab.hosts[:2]
    with first.dropping(f"ip saddr {second.address}"), second.dropping(f"ip saddr {first.address}"):
        began = time.monotonic()
        time.sleep(seconds)
    return began, time.monotonic()
