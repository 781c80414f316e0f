"""Links between hosts on a network that loses packets, blocks a protocol or renumbers a host."""

import time

import marcnet
from tests.commands import logged_round, wait_until
from tests.fleet.clocks import first_news, start_clocks, write_clocks

UDP = "meta l4proto udp"


def both_hear_news(hosts):
    since = time.monotonic()
    for host in hosts[:2]:
        first_news(host, since)


def test_values_flow_while_tcp_is_stalled_and_while_udp_is_blocked(three, workdir, cli):
    file, (first, second, _) = start_clocks(three, workdir), three.hosts
    with first.dropping(f"ip saddr {second.address} meta l4proto tcp"):
        both_hear_news(three.hosts)
    assert marcnet.status(file)["udp_blocked"] == []
    with first.dropping(UDP):
        both_hear_news(three.hosts)
        status = cli("status", file)
    assert status.status == 0, status.stdout
    assert "UDP is blocked between car1 and car2" in status.stdout


def test_a_value_that_comes_both_ways_is_used_once_and_is_no_fault(three, workdir):
    marcnet.deploy(file := write_clocks(workdir))
    for link in marcnet.up(file, {"run.rounds": 50}).summary["links"]:
        assert link["rejected"] == 0 and 25 < link["received"] + link["lost"] <= 51


def test_status_names_a_link_on_which_a_running_agent_hears_nothing(three, workdir, cli):
    file, (first, second, _) = start_clocks(three, workdir), three.hosts
    # Only the agent's own port, so a trial on any other succeeds.
    with first.dropping(f"ip saddr {second.address} th sport 24600"):
        wait_until(lambda: marcnet.status(file)["silent_links"] == [{"from": "b", "to": "a"}])
        status = cli("status", file)
    assert status.status == 1 and "silent: b → a" in status.stdout
    assert "Every link" not in status.stdout
    wait_until(lambda: not marcnet.status(file)["silent_links"])


def test_agents_follow_a_host_whose_address_changes_with_no_coordinator(three, workdir):
    start_clocks(three, workdir)
    both_hear_news(three.hosts)
    with three.hosts[1].moved():
        both_hear_news(three.hosts)


def test_up_finds_a_host_again_by_its_name_where_udp_is_blocked(three, workdir, start):
    marcnet.deploy(file := write_clocks(workdir))
    with three.hosts[1].dropping(UDP):
        command = start("up", file, "--out", "run", "--json")
        wait_until(lambda: logged_round("run", "b") > 0)
        with three.hosts[1].moved():
            both_hear_news(three.hosts)
            command.process.terminate()
            agents = command.wait().json["agents"]
    assert [agent["status"] for agent in agents.values()] == ["stopped", "stopped"]


def test_bench_finds_no_loss_on_a_lossless_link(three, workdir):
    marcnet.deploy(file := write_clocks(workdir))
    assert [link["loss"] for link in marcnet.bench(file, seconds=0.5)["settings"]] == [0, 0]
