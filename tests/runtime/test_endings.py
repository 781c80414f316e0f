"""Every run ends, and says why."""

import os
import resource
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

import marcnet
from tests.commands import FIG1, booted, is_alive, logged_round, wait_until

QUICK = {"run.deadline": 0.2}


def statuses(run):
    return [agent["status"] for agent in run.summary["agents"].values()]


def limit(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


def script(write, text, *words):
    command = [sys.executable, write(textwrap.dedent(text), "script.py"), *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


@pytest.mark.parametrize(
    ("others", "status"), [("time.sleep(1e6)", "stalled"), ("1 / 0", "died")], ids=["all", "one"]
)
def test_a_run_ends_when_whoever_is_left_hangs(four, law, others, status):
    body = f"""
        def step(self, state, inbox):
            if self.round == 5:
                time.sleep(1e6) if self.name == "0" else {others}
            return state
    """
    run = marcnet.up(four, law(body) | QUICK)
    assert statuses(run) == ["stalled", status, status, status]
    assert run.failed and run.summary["survivors"] == 0 and not run.summary["interrupted"]


def test_a_run_ends_when_its_host_process_is_stopped(four, start):
    settings = ("--set=run.deadline=0.3", "--set=run.rate=100", "--set=run.rounds=1000000")
    command = start("up", four, *settings, "--out", "run")
    pids = [agent["pid"] for agent in booted("run").values()]
    wait_until(lambda: logged_round("run", 0) > 0)
    os.kill(psutil.Process(pids[0]).ppid(), signal.SIGSTOP)
    assert command.wait().status == 1
    assert "host process did not respond" in command.stderr
    assert not any(map(is_alive, pids))


@pytest.mark.skipif(not hasattr(signal, "SIGRTMIN"), reason="needs real-time signals")
def test_a_real_time_signal_kills_one_agent_and_leaves_an_event(four, law):
    body = """
        def step(self, state, inbox):
            if self.name == "2" and self.round == 20:
                os.kill(os.getpid(), signal.SIGRTMIN + 1)
            return state
    """
    run = marcnet.up(four, law(body, "import signal"))
    assert statuses(run) == ["finished", "finished", "died", "finished"]
    (death,) = (event for event in run.events if event["kind"] == "died")
    assert (death["agent"], death["detail"]) == ("2", f"killed by signal {signal.SIGRTMIN + 1}")


def test_a_long_temporary_folder(four, cli, workdir):
    (long := workdir / ("x" * 150)).mkdir()
    assert cli("up", four, "--json", env=os.environ | {"TMPDIR": str(long)}).json["agreed"]


def test_a_fixed_ipc_address_works_again_but_is_never_taken_from_its_owner(four):
    settings = {"agents.0.address": "ipc://fixed"}
    for _ in range(2):
        assert marcnet.up(four, settings).summary["agreed"] and not Path("fixed").exists()
    owner = socket.create_server("fixed", family=socket.AF_UNIX)
    with owner, pytest.raises(marcnet.RunError, match=r"cannot listen at ipc://fixed.*in use"):
        marcnet.up(four, settings)
    assert marcnet.up(four, settings).summary["agreed"]  # as after a crash
    with pytest.raises(marcnet.RunError, match="the limit is 100 bytes"):
        marcnet.up(four, {"agents.0.address": "ipc://" + "x" * 200})


def test_a_sweep_after_torch_has_run_from_a_script_with_its_own_class_and_no_guard(four, write):
    result = script(
        write,
        """
        import torch, marcnet
        torch.set_num_threads(2)
        torch.rand(500, 500) @ torch.rand(500, 500)
        print("once")

        class Law(marcnet.Behavior):
            def step(self, state, inbox):
                return state * 0 + float((torch.ones(300, 300) @ torch.ones(300, 300)).sum())

        settings = {"defaults.behavior": Law, "run.rounds": 2}
        print(marcnet.sweep("four.toml", 4, set=settings, workers=2).cells[0]["agreed"])
        """,
    )
    assert (result.stdout, result.stderr) == ("once\n1.0\n", "")


@pytest.mark.skipif(os.geteuid() != 0, reason="a mount needs root")
def test_a_sweep_without_shared_memory(four, cli):
    mount = 'mount -t tmpfs -o ro none /dev/shm && exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-c", mount, "sh")
    result = cli("sweep", four, "--workers=2", "--json", prefix=prefix)
    assert result.json["cells"][0]["agreed"] == 1 and "one core" in result.stderr


def test_a_cluster_without_workers(four, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("marcnet.simulation.workers.CLUSTER_PATIENCE", 0.2)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    cluster = LocalCluster(n_workers=0, processes=False, **options)
    with cluster, pytest.raises(marcnet.RunError, match="has had no worker"):
        marcnet.sweep(four, 2, cluster=cluster.scheduler_address)


WORLD = """
import gymnasium

class Corridor(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, float(action), True, False, {}
"""
PLAY = """
import marcnet
settings = {{"defaults.behavior": {{"kind": "q-table", "env": "{}", "episodes": 20}}}}
for runtime in (marcnet.sim, marcnet.up):
    run = runtime("lab/four.toml", settings)
    print(run.failed, run.states.shape[-1])
print(marcnet.sweep("lab/four.toml", 2, set=settings, workers=2).failed)
"""


@pytest.mark.parametrize("where", ["in the script", "beside the topology"])
def test_a_world_that_the_user_registered_runs_everywhere(four, write, where):
    write(four.read_text(), "lab/four.toml")
    if where == "in the script":
        text = WORLD + "gymnasium.register('Corridor-v0', Corridor)" + PLAY.format("Corridor-v0")
    else:
        write(WORLD + "gymnasium.register('Corridor-v0', 'worlds:Corridor')", "lab/worlds.py")
        text = PLAY.format("worlds:Corridor-v0")
    result = script(write, text)
    assert result.stdout == "False 6\nFalse 6\nFalse\n", result.stderr


DEEP = "[" * 3000 + "]" * 3000


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["check", "deep.toml"], "nested more than 32 deep"),
        (["check", "dotted.toml"], "nested more than 32 deep"),
        (["sim", FIG1, "--set", f"graph.edges={DEEP}"], "nested more than 32 deep"),
        (["sim", FIG1, "--set", "a." * 3000 + "b=1"], "nested more than 32 deep"),
        (["sim", "x" * 5000], "too long"),
        (["sim", FIG1, "--out", "x" * 5000], "too long"),
        (["sweep", FIG1, "--out", "x" * 5000], "too long"),
        (
            ["sim", FIG1, "--set", f"defaults.behavior={'x' * 300}.py:Law"],
            "there is no" if sys.version_info >= (3, 14) else "too long",
        ),
        (["summary", "x" * 5000], "too long"),
        (["plot", "x" * 5000], "too long"),
        (["sim", "caf\udce9.toml"], "not UTF-8"),
        (["up", FIG1, "--out", "caf\udce9"], "not UTF-8"),
        (["sweep", FIG1, "--vary", "defaults.behavior=trust,caf\udce9"], "not UTF-8"),
    ],
)
def test_odd_input_is_refused_by_its_cause(write, cli, words, cause):
    write(f"a = {DEEP}", "deep.toml")
    write("defaults.behavior." + "a." * 600 + "b = 1", "dotted.toml")
    write(FIG1.read_text(), "caf\udce9.toml")
    result = cli(*words)
    assert (result.status, cause in result.stderr) == (2, True), result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("words", [["example", "fig1"], ["sim", "four.toml", "--json"]])
def test_a_full_standard_output(four, cli, words):
    result = cli(*words, prefix=("sh", "-c", 'exec "$@" > /dev/full', "sh"))
    assert (result.status, result.stderr) == (
        1,
        "marcnet: standard output: No space left on device\n",
    )


@pytest.mark.parametrize("command", ["up", "sweep"])
@pytest.mark.parametrize("most", [8, 12, 16, 24, 40, 48, 64])
def test_few_file_descriptors_give_a_run_or_a_reason(four, cli, command, most):
    result = cli(command, four, "--json", preexec_fn=limit(resource.RLIMIT_NOFILE, most))
    assert "Traceback" not in result.stderr
    assert "ulimit -n" in result.stderr if result.status else "agreed" in result.stdout
    assert most < 64 or result.status == 0


@pytest.mark.parametrize("command", ["sim", "sweep", "up"])
@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (["graph.generator={kind='ring',n=1000}", "defaults.initial={size=1000000}"], "components"),
        (["run.rate=100", "links.delay=99", "defaults.initial={size=100000}"], "shorter delay"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_at_once(four, cli, command, settings, advice):
    words = [f"--set={setting}" for setting in settings]
    result = cli(command, four, *words, preexec_fn=limit(resource.RLIMIT_AS, 8 * 2**30))
    assert result.status == 2 and "GB of memory" in result.stderr and advice in result.stderr
    assert not Path("runs").exists()
