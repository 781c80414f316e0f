"""`marcnet up topologies/cars.toml`, on serial ports behind which the test sees each board."""

import os
import signal

import pytest

from marcnet.topology.experiment import Experiment
from marcnet.vehicles.settings import Car, settings_of
from tests.commands import ROOT, booted, wait_until
from tests.vehicles.rig import running

CARS = ROOT / "topologies" / "cars.toml"
MOODY = """
    import time
    from pathlib import Path
    import marcnet

    class Moody(marcnet.Behavior):
        def step(self, state, inbox):
            while Path(f"hang-{self.name}").exists():
                time.sleep(0.01)
            if Path(f"raise-{self.name}").exists():
                raise ZeroDivisionError
            return 0 * state + (float("nan") if Path(f"nan-{self.name}").exists() else 0.0)
"""


class Floor:
    def __init__(self, lab, command):
        self.boards, self.command = lab.boards, command

    def wait_until_driving(self, names):
        """These cars, and no others, have a command other than zero."""

        def driving():
            assert not names or self.command.process.poll() is None, self.command.stderr
            return {name for name, board in self.boards.items() if any(board.command)}

        wait_until(lambda: driving() == set(names))


@pytest.fixture
def drive(start, write):
    topology = Experiment(CARS).topology()
    cars, own_cars = settings_of(topology)
    fleet = {n: Car(car.board, start=(-6, 2 * int(n) - 5, 0)) for n, car in own_cars.items()}
    keyboard, terminal = os.openpty()

    def drive(duration):
        settings = [f"run.duration={duration}", f"defaults.behavior={write(MOODY, 'm.py')}:Moody"]
        settings += ["cars.tracker=127.0.0.1", f"cars.tracker_port={lab.cars.tracker_port}"]
        settings += ["cars.raised=true", "cars.timeout=1.0"]
        for name, car in lab.fleet.items():
            own = {"port": car.port, "body": car.body, "warmup": 0}
            settings += [f"agents.{name}.car.{key}={value}" for key, value in own.items()]
        os.write(keyboard, b"yes\n")
        at_terminal = ("sh", "-c", f'exec "$@" <{os.ttyname(terminal)}', "sh")
        words = [word for setting in settings for word in ("--set", setting)]
        floor = Floor(lab, start("up", CARS, *words, "--out", "run", "--json", prefix=at_terminal))
        floor.wait_until_driving("012345")
        return floor

    with running(cars, fleet) as lab:
        yield drive
    os.close(keyboard)
    os.close(terminal)


def test_each_way_of_stopping_reaches_the_board_as_zero(drive, cli, workdir):
    floor = drive(600)
    assert cli("stop", CARS).status == 0
    floor.wait_until_driving("")
    assert cli("stop", "run", "--release").status == 0
    floor.wait_until_driving("012345")

    for mood, left in (("hang-2", "01345"), ("nan-3", "0145"), ("raise-4", "015")):
        (workdir / mood).touch()
        floor.wait_until_driving(left)
    os.kill(booted("run")["5"]["pid"], signal.SIGKILL)
    floor.wait_until_driving("01")
    (workdir / "hang-2").unlink()
    floor.wait_until_driving("012")

    floor.command.process.send_signal(signal.SIGINT)
    assert floor.command.wait().status == 130
    floor.wait_until_driving("")
    assert [floor.command.json["agents"][name]["status"] for name in "45"] == ["died", "died"]
    assert "no cars are running" in cli("stop").stderr


def test_the_end_of_the_run_reaches_the_board_as_zero(drive):
    floor = drive(2)
    assert floor.command.wait().status == 0, floor.command.stderr
    floor.wait_until_driving("")
