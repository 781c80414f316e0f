"""Robots on hosts, over a network that fails, judged by their true motion."""

import os
import signal
from contextlib import ExitStack

import pytest

import marcnet
from marcnet.records.devices import read_report
from marcnet.vehicles.station.running import find_running
from tests.commands import wait_until
from tests.fleet.radio import losing, readdressed
from tests.vehicles.robots import robots, saying_yes


@pytest.fixture
def floor(three):
    with robots(2, three.laptop.address) as floor:
        yield floor


@pytest.fixture
def up(three, floor, start, workdir):
    file = floor.topology(workdir, three.hosts)
    marcnet.deploy(file)

    def up():
        command = confirmed("up", file, "--out", "run")
        floor.wait_until_moving("ab", command)
        return command

    with saying_yes(start) as confirmed:
        yield up
    for host in three.hosts:  # a host that is switched off at the end keeps its unit
        for unit in host.home.glob(".config/systemd/user/**/marcnet-halt-*"):
            unit.unlink()


def stop_and_release(floor, cli, *words, **options):
    stop = cli("stop", *words, **options)
    assert (stop.stdout, floor.moving()) == ("Stopped: a, b\n", ""), stop.stderr
    release = cli("stop", *words, "--release", **options)
    assert release.stdout == "Released: a, b\n", release.stderr


def interrupt(command):
    command.process.send_signal(signal.SIGINT)
    return command.wait()


def test_datagrams_alone_carry_the_cars_and_their_stop_through_loss(three, floor, up, cli):
    command = up()
    with ExitStack() as faults:
        faults.enter_context(three.hosts[0].dropping("meta l4proto tcp"))
        faults.enter_context(losing(three, 30, three.hosts[1:]))
        floor.pass_frames(300)
        stop_and_release(floor, cli)
        floor.wait_until_moving("ab", command)
    assert (interrupt(command).status, floor.moving()) == (130, "")


def test_without_udp_cars_drive_and_a_host_is_looked_up_again(three, floor, up, cli, workdir):
    with three.hosts[0].dropping("meta l4proto udp"):
        command = up()
        stop_and_release(floor, cli)
        floor.wait_until_moving("ab", command)
        with readdressed(three.hosts[0], known_to_ssh=True) as address:
            wait_until(lambda: address in find_running()[0][1].guards["a"].address)
            stop_and_release(floor, cli)
        interrupt(command)


def test_a_guard_tells_its_new_address(three, floor, up, cli):
    command = up()
    with readdressed(three.hosts[0], known_to_ssh=False) as address:
        wait_until(lambda: address in find_running()[0][1].guards["a"].address)
        stop_and_release(floor, cli)
        floor.wait_until_moving("ab", command)
    interrupt(command)


def test_another_laptop_stops_the_cars_with_a_file_of_its_own(three, floor, up, cli, workdir):
    command = up()
    theirs = floor.topology(workdir / "theirs", three.hosts, "other.toml")
    homes = dict.fromkeys(("MARCNET_HOME", "XDG_STATE_HOME"), str(workdir / "theirs"))
    stop_and_release(floor, cli, theirs, env=os.environ | homes)
    floor.wait_until_moving("ab", command)
    interrupt(command)
    assert {e["agent"] for e in marcnet.load("run").events if e["kind"] == "stop"} == {"a", "b"}


def test_a_board_that_a_reboot_left_driving_gets_zero_once_its_host_is_back(three, floor, up, cli):
    command, host = up(), three.hosts[0]
    host.power_off()
    wait_until(lambda: "car a moves though it should stand" in command.stderr)
    assert floor.robots["a"].moving
    host.boot()
    floor.wait_until_moving("b", command)
    assert interrupt(command).status == 1

    floor.robots["a"].velocity = (0.2, 0.0)
    assert (cli("stop", "lab.toml").stdout, floor.moving()) == ("Stopped: a, b\n", "")


def test_a_host_that_reboots_zeroes_its_board_with_no_laptop(three, floor, up):
    def units(host):
        return list(host.home.glob(".config/systemd/user/*.wants/marcnet-halt-*"))

    command, (host, other, _) = up(), three.hosts
    host.power_off()
    command.process.kill()
    host.boot()
    floor.wait_until_moving("a")
    (unit,) = units(host)
    assert host.start_as_at_boot(name=unit.name).wait(60) == 0
    floor.wait_until_moving("")
    marcnet.down("run")
    assert units(host) == units(other) == []


def test_a_recovered_run_keeps_its_car_metrics_and_its_holds(floor, up, workdir):
    command = up()
    wait_until(lambda: read_report(workdir / "run").metrics.get("travel_seconds"))
    command.process.kill()
    floor.wait_until_moving("")
    floor.pass_frames(100)
    marcnet.down("run")
    summary = marcnet.load("run").summary
    assert summary["metrics"]["closest"] == pytest.approx(2.0, abs=0.01)
    assert summary["metrics"]["travel_seconds"] > 0
    assert min(summary["seconds_held"].values()) > 0.3
