"""A log of large states leaves out what its senders' logs hold, and reads as if it had it."""

import os
import signal

import numpy as np
import pytest

import marcnet
from tests.commands import booted, logged_round, wait_until

RING = """
    seed = 1
    run = { mode = "lockstep", rounds = 12, deadline = 30 }
    graph.generator = { kind = "ring", n = 6, k = 2 }
    defaults = { behavior = "average", initial.size = 8192, process_noise = 0.01 }
"""
STATES_BYTES = 6 * 13 * 8192 * 8


def size_of(run):
    return sum(log.stat().st_size for log in (run.folder / "logs").iterdir())


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
def test_what_was_heard_is_stored_once(write, command):
    run = command(write(RING))
    assert size_of(run) < 1.2 * STATES_BYTES
    trace = marcnet.load(run.folder).agent(3)
    assert np.array_equal(trace.received[1:], run.states[:-1, [1, 2]])
    assert marcnet.replay(run).difference is None


@pytest.mark.parametrize("command", [marcnet.sim, marcnet.up])
@pytest.mark.parametrize(
    "settings",
    [
        {"events": [{"round": 9, "down": [[1, 2]]}]},
        {"agents.1.fault": "two-faced"},
        {"agents.1.behavior": "w-msr", "events": [{"round": 4, "restart": 2}]},
        {"events": [{"round": 4, "leave": 2}, {"round": 8, "join": 2}], "run.episode": 5},
    ],
    ids=str,
)
def test_it_reads_like_a_log_that_holds_everything(write, command, settings):
    file = write(RING)
    run = command(file, settings)
    whole = marcnet.sim(file, settings | {"links.noise": 1e-300})  # which changes no number
    assert size_of(run) < 0.9 * size_of(whole)
    for name in run.names:
        np.testing.assert_array_equal(run.agent(name).received, whole.agent(name).received)
    assert marcnet.replay(run).difference is None


def test_a_killed_sender_takes_nothing_from_its_receivers(write, start):
    settings = "run.rounds=100", "run.rate=50", "run.deadline=1"
    command = start("up", write(RING), *(f"--set={each}" for each in settings), "--out", "run")
    pid = booted("run")["2"]["pid"]
    wait_until(lambda: logged_round("run", 2) > 2)
    os.kill(pid, signal.SIGKILL)
    command.wait()
    trace = marcnet.load("run").agent(3)
    assert np.isfinite(trace.received[trace.usable]).all() and not trace.usable[-1].all()
    assert marcnet.replay("run").difference is None


def test_without_a_senders_log_its_values_are_unknown_and_replay_says_so(write):
    run = marcnet.up(write(RING))
    next(run.folder.glob("logs/000002-*")).unlink()
    received = marcnet.load(run.folder).agent(3).received[1:]
    assert np.isfinite(received[:, 0]).all() and np.isnan(received[:, 1]).all()
    assert marcnet.replay(run.folder).difference.error == "its log is missing"
