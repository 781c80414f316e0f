"""What marcnet says of its cars, against what the robots truly did."""

import os
import signal
import time

import psutil
import pytest

import marcnet
from marcnet.records.devices import read_report
from tests.commands import booted, wait_until
from tests.vehicles.robots import robots


@pytest.fixture
def floor():
    with robots(2) as floor:
        yield floor


@pytest.fixture
def up(floor, confirmed, workdir):
    def up(*words):
        command = confirmed("up", floor.topology(workdir), "--out", "run", *words)
        floor.wait_until_moving("ab", command)
        return command

    return up


def interrupt(command):
    command.process.send_signal(signal.SIGINT)
    return command.wait()


def test_a_stop_holds_numbered_boards_and_leaves_a_trace(floor, up, cli, workdir):
    command = up()
    began = time.monotonic()
    assert (cli("stop").stdout, floor.moving()) == ("Stopped: a, b\n", "")
    wait_until(lambda: all(car.confirmed for car in read_report(workdir / "run").agents.values()))
    assert read_report(workdir / "run").stop
    assert cli("stop", "--release").stdout == "Released: a, b\n"
    floor.wait_until_moving("ab", command)
    floor.hidden.add(2)
    floor.wait_until_moving("a", command)
    wait_until(lambda: "not tracked" in (read_report(workdir / "run").agents["b"].hold or ""))
    floor.pass_frames(40)
    floor.hidden.clear()
    floor.wait_until_moving("ab", command)
    wait_until(lambda: sum(e["kind"] == "release" for e in marcnet.load("run").events) >= 3)
    ended = time.monotonic()
    assert (interrupt(command).status, floor.moving()) == (130, "")

    run = marcnet.load("run")
    of_b = [(e["kind"], e["detail"]) for e in run.events if e["agent"] == "b"]
    assert {("stop", "marcnet stop"), ("hold", "rigid body 2 is not tracked")} <= {*of_b}
    assert any(kind == "release" and "s: stopped" in detail for kind, detail in of_b)
    for name, robot in floor.robots.items():
        truly = robot.seconds_standing(began, ended)
        assert run.summary["seconds_held"][name] == pytest.approx(truly, abs=0.4)
    assert "Held still: a for " in command.stdout
    assert run.summary["alarms"] == []


def test_whichever_process_takes_over_goes_on_from_the_others_number(floor, up):
    command = up()
    agents = {name: psutil.Process(each["pid"]) for name, each in booted("run").items()}
    (guard,) = agents["a"].children()
    wait_until(lambda: floor.robots["a"].number > 60)  # a fresh codec's frames are behind
    guard.suspend()
    floor.wait_until_moving("b", command)
    guard.kill()
    agents["b"].kill()
    floor.wait_until_moving("")
    assert floor.robots["a"].ignored < 10  # so its number did not just catch up
    assert command.wait().status == 1


def test_a_car_that_drives_on_is_never_called_stopped(floor, up, cli, workdir):
    command = up()
    floor.robots["b"].deaf = True
    stop = cli("stop")
    assert (stop.status, stop.stdout, floor.moving()) == (1, "", "b")
    assert "only car a confirmed:\ncar b is STILL MOVING" in stop.stderr
    wait_until(lambda: "car b moves though it should stand" in command.stderr)
    report = wait_until(lambda: (found := read_report(workdir / "run")).alarms and found)
    assert [(car.stopped, car.confirmed) for car in report.agents.values()] == [
        (True, True),
        (True, False),
    ]
    floor.robots["b"].velocity = (0.0, 0.0)
    assert interrupt(command).status == 1
    assert "ALARM: car b moves" in command.stdout
    assert [e["agent"] for e in marcnet.load("run").events if e["kind"] == "alarm"] == ["b"]


def test_a_car_that_drives_on_after_the_run_fails_it(floor, up):
    command = up("--set", "run.duration=1.5", "--json")
    floor.robots["a"].deaf, floor.robots["a"].velocity = True, (0.02, 0.0)  # a mere creep
    assert command.wait().status == 1
    assert [alarm[:11] for alarm in command.json["alarms"]] == ["car a moves"]


def test_a_raised_car_that_travels_ends_the_run(floor, confirmed, workdir):
    file = floor.topology(workdir, cars="timeout = 1.0\nraised = true")
    command = confirmed("up", file, "--set", "agents.a.car.yaw_offset=3.1").wait()
    assert (command.status, floor.moving()) == (1, "")
    assert "though cars.raised = true" in command.stderr
    assert 0.1 < max(abs(robot.x) for robot in floor.robots.values()) < 0.5


def test_stop_zeroes_every_board_of_a_file_with_no_run(floor, cli, workdir):
    file = floor.topology(workdir)
    for robot in floor.robots.values():
        robot.velocity, robot.number = (0.2, 0.0), 100
    floor.hidden.add(2)
    stop = cli("stop", file)
    assert (stop.status, floor.moving()) == (1, "")
    assert "only car a confirmed:\ncar b was sent zero, but the tracker does not" in stop.stderr
    floor.hidden.clear()
    assert cli("stop", file, "--json").json == {"stopped": ["a", "b"]}


def test_a_board_is_zeroed_when_its_agent_and_guard_die_at_once(floor, up):
    command = up()
    agent = psutil.Process(booted("run")["a"]["pid"])
    both = [agent, *agent.children()]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in both:
            os.kill(process.pid, number)
    floor.wait_until_moving("b", command)
    interrupt(command)
