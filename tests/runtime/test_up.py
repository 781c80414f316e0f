"""Whole runs, as real processes."""

import json
import os
import signal
import stat
from pathlib import Path

import numpy as np
import pytest

import marcnet
from tests.commands import FIG1, booted, is_alive, logged_round, wait_until

LOCKSTEP = {"run.mode": "lockstep", "run.rate": 1e6}
HEARS = {3: [0, 2, 7], 4: [0, 1, 2, 8], 5: [1, 3, 7, 8], 6: [5, 8], 7: [1, 4, 6]}
HEARS |= {8: [0, 2, 4, 5], 9: [1, 6]}

ENDLESS = """
    [run]
    rate = 100
    [graph]
    generator = { kind = "ring", n = 4 }
    [defaults]
    behavior = "average"
"""
STUCK = """
    import ctypes, pathlib, marcnet

    class Stuck(marcnet.Behavior):
        def step(self, state, inbox):
            if self.round == 60:
                pathlib.Path("stuck").touch()
                while True:
                    ctypes.PyDLL(None).sleep(1000)  # holds the interpreter too
            return state
"""


def test_fig1_agrees_and_distrusts_the_random_agents(cli):
    result = cli("up", FIG1, "--json")
    summary = result.json
    assert (result.status, summary["agreed"]) == (0, True)
    for name, agent in summary["agents"].items():
        assert (agent["status"], agent["rounds"]) == ("finished", 1000)
        assert agent["faulty"] == (name in "012")
        if not agent["faulty"]:
            assert all(agent["weights"].get(liar, 0) < 0.1 for liar in "01")
    manifest = json.loads(Path(summary["run"], "run.json").read_text())
    assert (manifest["format"], manifest["seed"]) == (2, 1)
    assert len({agent["pid"] for agent in manifest["agents"].values()}) == 10
    assert marcnet.replay(summary["run"]).difference is None


def test_plain_averaging_does_not_agree_and_piped_output_is_plain(cli):
    result = cli("up", FIG1, "--set", "defaults.behavior=average", "--set", "run.rounds=200")
    assert result.status == 0
    assert "No agreement" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


def test_lockstep_follows_the_papers_equations(workdir):
    quiet = {"links.noise": 0, "defaults.process_noise": 0, "run.rounds": 300}
    run = marcnet.up(FIG1, LOCKSTEP | quiet)
    recorded = run.states[:, :, 0]
    x, rate = recorded[0].copy(), 0.01
    credibility = {agent: np.ones(len(heard)) for agent, heard in HEARS.items()}
    for k in range(1, 301):
        moved = recorded[k].copy()  # only the faulty agents' entries are kept
        for agent, heard in HEARS.items():
            gap, q, n = x[heard] - x[agent], credibility[agent], len(heard)
            q += rate * (np.exp(-abs(gap) * (10 + 0.1 * k)) - q)
            moved[agent] = x[agent] + (q / q.sum() * (1 - 1 / (n + 1))) @ gap
        x, rate = moved, rate if k < 240 else rate - 0.05 / 300
        np.testing.assert_allclose(recorded[k], x, atol=1e-9, rtol=0)
    assert all((link["received"], link["lost"]) == (300, 0) for link in run.summary["links"])


def test_a_seed_gives_one_trajectory_as_processes_and_in_simulation(workdir):
    rough = LOCKSTEP | {
        "run.rounds": 300,
        "links": {"noise": 0.01, "loss": 0.2, "burst": 3, "duplicate": 0.1, "reorder": 0.1},
        "links.delay": 1e-6,
        "links.jitter": 3e-6,
        "links.override": [{"from": 5, "to": 6, "loss": 0.6}],
        "defaults.initial": {"size": 2},
        "agents.0.fault": "two-faced",
        "agents.1.fault": [
            "echo",
            {"kind": "garbage", "start": 99},
            {"kind": "crash", "start": 200},
        ],
        "events": [
            {"round": 20, "join": 9},
            {"round": 50, "partition": [[3, 4, 5]]},
            {"round": 120, "heal": True, "restart": 6},
            {"round": 250, "leave": 7, "down": [[8, 6]]},
        ],
    }
    first, second, simulated = (
        marcnet.up(FIG1, rough),
        marcnet.up(FIG1, rough),
        marcnet.sim(FIG1, rough),
    )
    assert first.summary["deadlines_fired"] == 0
    np.testing.assert_array_equal(first.states, second.states)
    np.testing.assert_allclose(first.states, simulated.states, atol=1e-12, rtol=0)
    for key in ("links", "agreed", "valid", "settled_round"):
        assert first.summary[key] == simulated.summary[key]
    assert first.summary["spread"] == pytest.approx(simulated.summary["spread"])
    assert len(first.events) == len(simulated.events) > 10
    assert not np.allclose(first.states, marcnet.sim(FIG1, rough | {"seed": 2}).states)


def test_a_root_that_hears_nobody_does_not_outrun_its_receivers(write):
    write(
        """
        import time, marcnet

        class Slow(marcnet.Behavior):
            def step(self, state, inbox):
                time.sleep(0.0002)
                return inbox.values[0]
        """,
        "slow.py",
    )
    file = write("""
        seed = 1
        run = { mode = "lockstep", rounds = 2000 }
        graph.edges = [[0, 1]]
        defaults.behavior = "slow.py:Slow"
        agents.0.fault = "random"
    """)
    run = marcnet.up(file)
    np.testing.assert_array_equal(run.states[1:, 1], run.states[:-1, 0])


def test_messages_may_differ_by_receiver_and_carry_fields(write):
    write(
        """
        import numpy as np, marcnet

        class Gossip(marcnet.Behavior):
            def message(self, state):
                print("noise on standard output")
                rows = np.array([state + 10 * int(name) for name in self.receivers])
                served = [name != "3" for name in self.receivers]
                return marcnet.Message(rows, to=served, tally=[self.round, 7])

            def step(self, state, inbox):
                return inbox.values[0] + inbox.fields["tally"][0].sum()
        """,
        "gossip.py",
    )
    file = write("""
        run = { mode = "lockstep", rounds = 1 }
        graph.edges = [[0, 1], [0, 2], [0, 3], [4, 5]]
        defaults = { behavior = "gossip.py:Gossip", initial = 0.5 }
        agents.4.behavior = "average"
    """)
    for runtime in (marcnet.up, marcnet.sim):
        with pytest.warns(UserWarning, match="not rooted"):
            assert runtime(file).states[1, :, 0].tolist() == [0.5, 17.5, 27.5, 0.5, 0.5, 0.5]


def test_each_step_sees_the_newest_value_of_a_slow_and_a_quick_neighbor(write):
    write(
        """
        import marcnet

        class Clock(marcnet.Behavior):
            steps_alone = True

            def step(self, state, inbox):
                return [self.round]
        """,
        "clock.py",
    )
    file = write("""
        run = { duration = 3, rate = 20 }
        graph.edges = [["slow", "me"], ["quick", "me"]]
        defaults = { behavior = "clock.py:Clock", initial = 0 }
        agents = { slow.rate = 1, quick.rate = 100 }
    """)
    with pytest.warns(UserWarning, match="not rooted"):
        run = marcnet.up(file)
    me = run.agent("me")
    assert me.usable[1:].all()
    for row, name in enumerate(me.senders):
        sender = run.agent(name)
        newest = sender.round[np.searchsorted(sender.time, me.time[1:], "right") - 1]
        # A busy machine can keep a message in transit, so most steps rather than all.
        assert np.median(newest - me.received[1:, row, 0]) <= 1
        assert me.received[-1, row, 0] >= 2
    assert not run.events


def test_pausing_the_coordinator_pauses_no_agent_and_loses_no_record(write, start):
    command = start("up", write(ENDLESS), "--set", "run.rounds=400", "--json", "--out", "run")
    wait_until(lambda: logged_round("run", 0) > 0)
    command.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: logged_round("run", 0) == 400)
    command.process.send_signal(signal.SIGCONT)
    assert command.wait().status == 0
    assert np.isfinite(marcnet.load("run").states).all(axis=(1, 2)).tolist() == [True] * 401


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_no_agent_outlives_the_coordinator_even_a_stuck_one(write, start, cli, ending):
    write(STUCK, "stuck.py")
    stuck = ("--set", "agents.3.behavior=stuck.py:Stuck")
    command = start("up", write(ENDLESS), *stuck, "--json", "--out", "run")
    agents = booted("run")
    sockets = Path(agents["0"]["address"].removeprefix("ipc://")).parent
    assert stat.S_IMODE(sockets.stat().st_mode) == 0o700
    wait_until(Path("stuck").exists)
    seen = wait_until(lambda: logged_round("run", 0) > 60 and logged_round("run", 0))
    command.process.send_signal(getattr(signal, ending))
    command.wait()
    wait_until(lambda: not any(is_alive(agent["pid"]) for agent in agents.values()), 10)
    wait_until(lambda: not sockets.exists(), 10)
    if ending != "SIGKILL":
        assert command.status == 130
        assert command.json["agents"]["0"]["status"] == "stopped"
    assert logged_round("run", 0) >= seen
    assert cli("export", "run", "--format", "csv", "--out", "run.csv").status == 0
    assert f"\n0,{seen}," in Path("run.csv").read_text()


def test_agents_die_with_a_killed_host_process(write, start):
    import psutil

    command = start("up", write(ENDLESS), "--json", "--out", "run")
    pids = [agent["pid"] for agent in booted("run").values()]
    os.kill(psutil.Process(pids[0]).ppid(), signal.SIGKILL)
    assert command.wait().status == 1
    assert "host process ended" in command.stderr
    wait_until(lambda: not any(map(is_alive, pids)), 10)


def test_runs_at_once_do_not_collide(start):
    words = ("up", FIG1, "--json", "--set", "run.mode=lockstep", "--set", "run.rounds=100")
    summaries = [command.wait().json for command in [start(*words) for _ in range(3)]]
    assert len({summary["run"] for summary in summaries}) == 3
    assert summaries[0]["agents"] == summaries[1]["agents"] == summaries[2]["agents"]


def test_a_jump_of_the_wall_clock_changes_no_rate_and_no_age(write, start):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("needs libfaketime")
    write(
        """
        import time, marcnet

        class WallClock(marcnet.Behavior):
            def step(self, state, inbox):
                return [time.time()]
        """,
        "wall.py",
    )
    offset = write("+0", "offset")
    faked = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(offset)}
    faked |= {"FAKETIME_NO_CACHE": "1", "DONT_FAKE_MONOTONIC": "1"}
    faked |= {"FAKETIME_FORCE_MONOTONIC_FIX": "0"}
    settings = ("--set", "defaults.behavior=wall.py:WallClock", "--set", "run.rate=50")
    command = start("up", write(ENDLESS), *settings, "--out", "run", env=os.environ | faked)
    for jump in ("+3600", "-3600", "+0"):
        reached = max(0, logged_round("run", 0)) + 30
        wait_until(lambda: logged_round("run", 0) > reached)  # noqa: B023
        write(jump, "next").replace(offset)
    command.process.send_signal(signal.SIGINT)
    command.wait()
    trace = marcnet.load("run").agent(0)
    assert np.ptp(trace.state[1:]) > 7000
    assert np.median(np.diff(trace.time)) == pytest.approx(0.02, rel=0.25)
    assert np.diff(trace.time).max() < 60
    assert trace.usable[1:].all()
