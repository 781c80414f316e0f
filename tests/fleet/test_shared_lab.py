"""Two laptops on the same hosts, and hosts that are not as they should be."""

import os
import shutil
from pathlib import Path

import pytest

import marcnet
from tests.commands import logged_round, wait_until
from tests.fleet.hosts import shell
from tests.fleet.test_up import assert_complete, assert_idle, rounds_on


@pytest.fixture
def other(cli, laptop_folder, workdir, three):
    """Runs a command on a second laptop, which has other keys and the same wheels."""
    (home := workdir / "other laptop").mkdir()
    (home / "wheels").symlink_to(laptop_folder / "wheels")
    settings = {"MARCNET_HOME": str(home), "LOGNAME": "guest"}
    yield lambda *words: cli(*words, env=os.environ | settings)
    for host in three.hosts:
        for folder in host.home.glob(".marcnet/fleets/*@*"):
            shutil.rmtree(folder)


def test_another_laptop_cannot_take_a_run_its_keys_or_its_logs(three, ring, start, other):
    keys = three.hosts[0].home / ".marcnet/fleets/ring/current/keys.json"
    before = keys.read_bytes()
    owner = start("up", ring, "--out", "run", "--json")
    wait_until(lambda: logged_round("run", "c") > 0)

    assert other("deploy", ring).status == 0
    assert keys.read_bytes() == before
    (seen,) = other("status", ring, "--json").json["hosts"]["car1"]["other_runs"]
    assert (seen["file"], seen["agents"]) == ("ring", {"a": "running"})
    assert f"the run of {seen['owner']}, from ring: agents a" in other("status", ring).stdout
    for command in (other("up", ring), other("down", ring)):
        assert command.status == 1
        assert f"running the agents of {seen['owner']}" in command.stderr
        assert "--force" in command.stderr
    assert other("logs", ring, "--json").json["runs"] == []
    reached = logged_round("run", "a")
    wait_until(lambda: logged_round("run", "a") > reached)

    assert "ended the run of" in other("down", ring, "--force").stdout
    assert owner.wait().status == 1
    assert "guest@" in owner.json["error"] and "marcnet down --force" in owner.json["error"]
    assert_complete("run", "stopped")
    assert other("up", ring, "--set", "run.rounds=5").status == 0


def test_the_logs_of_a_run_that_another_ended_wait_for_their_owner(three, ring, start, other):
    owner = start("up", ring, "--out", "run")
    wait_until(lambda: logged_round("run", "c") > 0)
    owner.process.kill()
    owner.wait()
    assert other("down", ring, "--force").status == 0
    assert_idle(three.hosts)
    recorded = [rounds_on(host) for host in three.hosts]
    assert other("down", ring, "--json").json["runs"] == []

    marcnet.logs(ring)
    run = marcnet.load("run")
    assert [len(run.agent(name).round) for name in "abc"] == recorded
    assert "guest@" in run.summary["error"]
    assert not any(host.logs() for host in three.hosts)


def test_an_install_with_no_recorded_owner_is_that_of_the_laptop_with_its_keys(three, ring, other):
    """As the first release left it."""
    folder = three.hosts[0].home / ".marcnet/fleets/ring"
    (folder / "owner.json").unlink()
    keys = (folder / "current/keys.json").read_bytes()
    assert other("deploy", ring).status == 0
    assert marcnet.status(ring)["hosts"]["car1"]["outdated"] == []
    assert (folder / "current/keys.json").read_bytes() == keys


def test_what_another_starts_at_boot_is_replaced_only_by_force(three, ring, other):
    marcnet.deploy(ring, boot=True)
    assert "at boot; --force replaces them" in other("deploy", ring, "--boot").stderr
    assert other("deploy", ring, "--no-boot").status == 0
    assert marcnet.status(ring)["hosts"]["car1"]["at_boot"]
    assert other("deploy", ring, "--boot", "--force").status == 0
    assert not marcnet.status(ring)["hosts"]["car1"]["at_boot"]
    assert other("deploy", ring, "--no-boot").status == 0


def test_finished_agents_of_a_killed_up_do_not_block_the_next(three, ring, start):
    command = start("up", ring, "--out", "first", "--set", "run.rounds=100")
    wait_until(lambda: logged_round("first", "c") > 0)
    command.process.kill()
    wait_until(lambda: all(host.logs() and host.logs()[0].end() for host in three.hosts))
    assert not marcnet.up(ring, {"run.rounds": 5}).failed
    marcnet.logs(ring)
    assert_complete("first", "finished")


def test_a_host_with_a_full_disk_is_not_ready(lab, write, cli):
    lab.add(1)
    file = write('graph.edges = [["a", "b"]]\nagents.a.host = "car1"')
    marcnet.deploy(file)
    used = shutil.disk_usage(lab.folder).used
    shell("mount", "-o", f"remount,size={used + 10**6}", lab.folder)
    assert ": disk full" in cli("status", file).stdout
    with pytest.raises(marcnet.RunError, match="car1: its disk is full"):
        marcnet.up(file)


def test_deploy_fails_if_the_host_cannot_import_a_plug_in(three, ring, write):
    law = """
        import marcnet, psutil

        class Law(marcnet.Behavior):
            def step(self, state, inbox):
                return state
    """
    write(law, "law.py")
    with pytest.raises(marcnet.RunError, match=r"(?s)car2.*'psutil'.*run\.requirements") as caught:
        marcnet.deploy(ring, {"agents.b.behavior": "law.py:Law"})
    assert list(caught.value.report["errors"]) == ["car2"]
    assert not marcnet.up(ring, {"run.rounds": 5}).failed  # the old install is whole


def test_down_ends_a_boot_unit_that_keeps_failing_until_the_next_boot(three, ring):
    host = three.hosts[0]
    marcnet.deploy(ring, {"agents.a.address": "tcp://0.0.0.0:22"}, boot=True)
    assert [host.start_as_at_boot().wait(60) for _ in range(2)] == [1, 1]  # systemd tries again
    marcnet.down(ring)
    assert host.start_as_at_boot().wait(60) == 0
    assert host.start_as_at_boot().wait(60) == 1
    marcnet.deploy(ring, boot=False)


def test_the_script_for_a_new_host_comes_with_the_package(cli):
    assert cli("example", "prepare-pi").stdout.startswith("#!/bin/sh\n")
    assert Path(marcnet.__file__).with_name("fleet").joinpath("prepare-pi.sh").is_file()
