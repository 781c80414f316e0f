"""The robot of examples/udp_rover.py on a host, through every stop, judged by its true motion."""

import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import marcnet
from tests.commands import ROOT, wait_until
from tests.vehicles.robots import robots, saying_yes
from tests.vehicles.rovers import FATAL, FINAL, PASSING, RoverFloor


@pytest.fixture
def deployed(three, workdir):
    def deployed(count):
        floor = cleanup.enter_context(robots(count, three.laptop.address, RoverFloor))
        moods = Path(tempfile.mkdtemp(dir=three.folder))
        moods.chmod(0o755)
        marcnet.deploy(floor.topology(workdir, three.hosts[:1], moods=moods))
        return floor

    with ExitStack() as cleanup:
        yield deployed
    for unit in three.hosts[0].home.glob(".config/systemd/user/**/marcnet-halt-*"):
        unit.unlink()


@pytest.fixture
def up(deployed, start):
    def up(count):
        floor, command = deployed(count), confirmed("up", "lab.toml", "--out", "run")
        floor.wait_until_moving("".join(floor.robots), command)
        return floor, command

    with saying_yes(start) as confirmed:
        yield up


def test_the_whole_robot_fits_in_sixty_lines():
    assert len((ROOT / "examples/udp_rover.py").read_text().splitlines()) < 60


def test_it_holds_and_then_resumes(up):
    floor, command = up(1)
    for begin, end, reason in PASSING.values():
        undo = end(floor, command, "a")
        begin(floor, command, "a")()
        floor.wait_until_moving("", command)
        wait_until(lambda reason=reason: reason in floor.hold_of("a"))
        undo()
        floor.wait_until_moving("a", command)
        wait_until(lambda: not floor.hold_of("a"))
    rover = floor.robots["a"]
    wait_until(lambda: abs(rover.yaw) < 0.01)  # it began across its lane
    assert rover.x > 0 and abs(rover.y) < 0.3
    command.process.send_signal(signal.SIGINT)
    assert (command.wait().status, floor.moving()) == (130, "")
    assert marcnet.replay("run").difference is None


@pytest.mark.parametrize("events", [list(FINAL)[:4], list(FINAL)[4:]], ids=["law", "processes"])
def test_it_stops_for_good(up, events):
    floor, command = up(len(events))
    for name, event in zip(floor.robots, events, strict=True):
        FINAL[event][0](floor, command, name)()
        floor.wait_until_moving("abcd".partition(name)[2])
    assert command.wait().status == 1
    run = marcnet.load("run")
    for name, event in zip(floor.robots, events, strict=True):
        if message := FINAL[event][1]:
            assert message in run.outcome.fates[name].error
    assert (run.summary["alarms"], floor.moving()) == ([], "")


@pytest.mark.parametrize("event", FATAL)
def test_it_stops_with_the_run(up, event):
    (floor, command), (begin, status, message) = up(1), FATAL[event]
    begin(floor, command, "a")()
    floor.wait_until_moving("")
    assert command.wait().status == status and message in command.stderr


def test_a_host_that_reboots_stops_it_and_so_does_a_file_with_no_run(three, up, cli):
    (floor, command), host = up(1), three.hosts[0]
    host.power_off()
    command.process.kill()
    host.boot()
    assert floor.moving() == "a"
    (unit,) = host.home.glob(".config/systemd/user/*.wants/marcnet-halt-*")
    assert (host.start_as_at_boot(name=unit.name).wait(60), floor.moving()) == (0, "")
    marcnet.down("run")

    floor.robots["a"].velocity = (0.2, 0.0)
    stop = cli("stop", "lab.toml")
    assert (stop.stdout, floor.moving()) == ("Stopped: a\n", ""), stop.stderr
