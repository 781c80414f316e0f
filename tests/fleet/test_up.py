"""`deploy`, `up`, `status`, `logs` and `down`, as a user runs them, on three hosts."""

import time
from pathlib import Path

import numpy as np
import pytest
import zmq

import marcnet
from marcnet.fleet import ssh
from marcnet.fleet.install import Fleet
from marcnet.runtime.blocking import complete
from tests.commands import FIG1, booted, logged_round, wait_until

# Agent 9 stays on the laptop.
SPREAD = {f"agents.{agent}.host": f"car{agent % 3 + 1}" for agent in range(9)}

RING = """
    seed = 1
    run = { rate = 50 }
    graph.edges = [["a", "b"], ["b", "c"], ["c", "a"], ["b", "a"]]
    defaults.behavior = "average"
    agents = { a.host = "car1", b.host = "car2", c.host = "car3" }
"""


def words(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture
def ring(three, write):
    file = write(RING, "ring.toml")
    marcnet.deploy(file)
    return file


def rounds_on(host):
    return sum(len(block.round) for log in host.logs() for block in log.blocks())


def assert_complete(folder, status):
    run = marcnet.load(folder)
    for name, agent in run.summary["agents"].items():
        assert agent["status"] == status
        np.testing.assert_array_equal(run.agent(name).round, np.arange(agent["rounds"] + 1))


def assert_idle(hosts):
    wait_until(lambda: not any(host.agents() for host in hosts))


def test_fig1_on_three_hosts_and_the_laptop_is_the_simulated_run(three, cli):
    assert "is bare; run `marcnet deploy" in cli("up", FIG1, *words(SPREAD)).stderr
    deployed = cli("deploy", FIG1, *words(SPREAD))
    assert deployed.status == 0, deployed.stderr
    assert "car2: updated libraries, code, files, keys" in deployed.stdout

    settings = SPREAD | {"run.mode": "lockstep", "run.rate": 1000, "run.deadline": 20}
    command = cli("up", FIG1, *words(settings), "--out", "run", "--json")
    assert (command.status, command.json["agreed"]) == (0, True), command.stderr
    assert_complete("run", "finished")
    run = marcnet.load("run")
    np.testing.assert_allclose(run.states, marcnet.sim(FIG1, settings).states, atol=1e-12)
    assert [run.manifest.agents[name].host for name in "019"] == ["car1", "car2", "localhost"]
    assert_idle(three.hosts)
    assert not any(host.logs() for host in three.hosts)

    stored = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    secrets = Fleet.of(run.topology).keys().secret.values()
    assert not any(secret.encode() in stored for secret in secrets)


def test_awkward_names_and_files_travel_and_only_a_real_change_needs_a_deploy(three, write, cli):
    write("GAIN = 0.25", "my 'lab'/gains.py")
    write("0.5", "my 'lab'/-the $(data).txt")
    law = """
        from pathlib import Path
        import gains, marcnet

        class Law(marcnet.Behavior):
            data: Path

            def step(self, state, inbox):
                print("stepped")
                return 0 * state + gains.GAIN + float(self.data.read_text())
    """
    write(law, "my 'lab'/-a law.py")
    topology = """
        run = { rounds = 3 }
        graph.edges = [["-a b", "c'; \\"d"], ["c'; \\"d", "-a b"], ["-a b", "e"]]
        defaults.behavior = { kind = "-a law.py:Law", data = "-the $(data).txt" }
        agents = { "-a b".host = "car1", "c'; \\"d".host = "car2", e.host = "car2" }
    """
    file = write(topology, "my 'lab'/-the $fleet.toml")
    marcnet.deploy(file)
    run = marcnet.up(file)
    assert run.states[-1].ravel().tolist() == [0.75] * 3
    assert "stepped" in (run.folder / "hosts/car1.txt").read_text()

    fewer = {"graph.edges": [["e", "-a b"]], "defaults.behavior": "average"}
    fewer["agents"] = {"-a b": {"host": "car1"}, "e": {"host": "car2"}}
    assert not marcnet.up(file, fewer).failed
    with pytest.raises(marcnet.RunError, match=r"host car1 is out of date \(keys\)"):
        marcnet.up(file, {"agents.e.host": "car1"})
    write("GAIN = 0.125", "my 'lab'/gains.py")
    stale = cli("up", file, "--out", "stale")
    assert (stale.status, Path("stale").exists()) == (1, False)
    assert "host car2 is out of date (files); run `marcnet deploy" in stale.stderr


def test_agents_go_on_while_the_laptop_is_cut_off_and_every_record_comes_once(three, ring, start):
    command = start("up", ring, "--out", "run", "--json")
    wait_until(lambda: logged_round("run", "c") > 0)
    three.laptop.cut()
    cut_at, before = time.monotonic(), [rounds_on(host) for host in three.hosts]
    complete(ssh.disconnect("car2"))  # this connection is lost for good; the others ride it out
    wait_until(lambda: time.monotonic() - cut_at > 5)
    during = [rounds_on(host) for host in three.hosts]
    assert min(np.subtract(during, before)) > 50
    assert logged_round("run", "a") < during[0] - 50
    three.laptop.heal()
    wait_until(lambda: min(logged_round("run", name) for name in "abc") > max(during))
    command.process.terminate()
    assert (command.wait().status, command.json["error"]) == (130, None)
    assert_complete("run", "stopped")
    assert_idle(three.hosts)


def test_a_run_outlives_its_laptop_and_is_found_fetched_and_stopped(three, ring, start, cli):
    command = start("up", ring, "--out", "run")
    wait_until(lambda: logged_round("run", "c") > 0)
    address = booted("run")["a"]["address"]
    command.process.kill()
    command.wait()
    left_at = logged_round("run", "a")

    # A subscriber without a key is turned away.
    with zmq.Context() as context, context.socket(zmq.SUB) as stranger:
        stranger.linger = 0
        with stranger.get_monitor_socket(zmq.EVENT_DISCONNECTED) as refusals:
            stranger.subscribe(b"")
            stranger.connect(address)
            assert refusals.poll(30_000)
            assert not stranger.poll(0)
            stranger.disable_monitor()

    with pytest.raises(marcnet.RunError, match="car1 is still running agents; run `marcnet down"):
        marcnet.up(ring)
    (held,) = marcnet.status(ring)["hosts"]["car2"]["runs"]
    assert (held["running"], held["agents"]) == (True, {"b": "running"})
    assert held["run"] == str(Path("run").resolve())
    wait_until(lambda: rounds_on(three.hosts[0]) > left_at + 20)
    assert "run: running; fetched" in cli("logs", ring).stdout
    assert logged_round("run", "a") > left_at

    Path("run").rename("moved")
    assert cli("down", "moved", "--json").json["runs"][0]["state"] == "ended"
    assert_idle(three.hosts)
    assert_complete("moved", "stopped")
    assert Path("moved/outcome.json").exists()
    assert marcnet.logs(ring) == {"runs": [], "errors": {}}


def test_a_host_that_is_down_is_named_or_left_out(three, ring, monkeypatch):
    monkeypatch.setattr(ssh, "CONNECT_SECONDS", 2)
    three.hosts[2].power_off()
    complete(ssh.disconnect("car3"))
    with pytest.raises(marcnet.RunError, match=r"cannot reach host car3.*\n.*--partial"):
        marcnet.up(ring, out="run")
    assert not any(host.agents() for host in three.hosts) and not Path("run").exists()

    with pytest.warns(
        UserWarning, match=r"without agent c\. .* are rooted\. The graph is 1-robust"
    ):
        run = marcnet.up(ring, {"run.rounds": 30, "run.deadline": 0.3}, partial=True)
    statuses = [agent["status"] for agent in run.summary["agents"].values()]
    assert (statuses, run.failed) == (["finished", "finished", "absent"], False)


def test_the_local_agents_run_even_if_no_host_answers(three, ring, monkeypatch):
    monkeypatch.setattr(ssh, "CONNECT_SECONDS", 1)
    three.alias("gone", HostName=f"{three.subnet}.99")
    settings = {"agents": {"c": {"host": "gone"}}, "run.rounds": 5, "run.deadline": 0.1}
    with pytest.raises(marcnet.RunError, match="--partial"):
        marcnet.up(ring, settings)
    with pytest.warns(UserWarning, match="without agent c"):
        agents = marcnet.up(ring, settings, partial=True).summary["agents"]
    assert [agent["status"] for agent in agents.values()] == ["finished", "finished", "absent"]


def test_a_host_that_fails_to_boot_leaves_nothing_on_the_others(three, ring, cli):
    command = cli("up", ring, "--set", "agents.b.address=tcp://0.0.0.0:22")
    assert command.status == 1
    assert "host car2: agent b cannot listen" in command.stderr
    assert_idle(three.hosts)
    assert marcnet.logs(ring)["runs"] == []


def test_the_rest_finish_without_a_host_that_is_lost_and_its_log_comes_later(three, ring, start):
    settings = words({"run.rounds": 150, "run.deadline": 0.1})
    command = start("up", ring, *settings, "--out", "run", "--json")
    wait_until(lambda: logged_round("run", "c") > 0)
    lost = three.hosts[2]
    lost.power_off()
    summary = command.wait().json
    assert (command.status, "cannot reach host car3" in summary["error"]) == (1, True)
    statuses = [agent["status"] for agent in summary["agents"].values()]
    assert statuses == ["finished", "finished", "unreachable"]

    complete(ssh.disconnect("car3"))
    lost.boot()
    recorded = rounds_on(lost)
    marcnet.logs(ring)
    after = marcnet.load("run").summary["agents"]
    assert (after["a"]["status"], after["c"]["status"]) == ("finished", "died")
    assert after["c"]["rounds"] + 1 == recorded


def test_status_names_a_blocked_link_with_its_direction(three, ring, cli):
    first, second, _ = three.hosts
    assert marcnet.status(ring)["unreachable_links"] == []
    first.fake("iw", '[ "$2" ] && echo "Power save: on" || echo "Interface wlan0"')
    with first.dropping(f"ip saddr {second.address} tcp flags & (syn | ack) == syn"):
        command = cli("status", ring)
    (first.bin / "iw").unlink()
    assert command.status == 1
    blocked = [line for line in command.stdout.splitlines() if line.startswith("unreachable")]
    assert blocked == ["unreachable: a → b (car2 cannot connect to car1)"]
    assert "Wi-Fi power saving on wlan0" in command.stdout


@pytest.mark.parametrize("command", ["deploy", "status", "logs", "down"])
def test_a_topology_without_hosts_is_bad_input(command):
    with pytest.raises(marcnet.InputError, match="no agent has a host"):
        getattr(marcnet, command)(FIG1)


def test_a_hosts_only_agent_is_restarted(three, write):
    write(
        """
        import marcnet

        class Brittle(marcnet.Behavior):
            def step(self, state, inbox):
                assert self.round != 5
                return state
        """,
        "law.py",
    )
    file = write(RING, "ring.toml")
    settings = {"run.rounds": 20, "agents.a.behavior": "law.py:Brittle", "agents.a.restarts": 1}
    marcnet.deploy(file, settings)
    agent = marcnet.up(file, settings).summary["agents"]["a"]
    assert (agent["status"], agent["restarts"]) == ("finished", 1)


def test_bench_measures_the_path_between_each_two_hosts(ring):
    report = marcnet.bench(ring, seconds=0.3)
    pairs = [path["hosts"] for path in report["paths"]]
    assert sorted(pairs) == [["car1", "car2"], ["car1", "car3"], ["car2", "car3"]]
    assert len(report["settings"]) == 4
    assert all(link["delay"] > 0 and link["loss"] < 1 for link in report["settings"])
