"""A user's board: its parameters, its own I/O, its firmware, and `check_board`."""

import sysconfig
from contextlib import closing

import pytest

import marcnet
from marcnet import usercode
from marcnet.errors import InputError, RunError
from marcnet.testing import check_board
from marcnet.topology.experiment import Experiment
from marcnet.vehicles.boards import BOARDS, Board, Firmware, Telemetry, load_board
from marcnet.vehicles.emulation.board import EmulatedBoard
from marcnet.vehicles.protocol import GuardEndpoint, Plan
from marcnet.vehicles.safety.driver import Driver
from marcnet.vehicles.safety.standby import Standby
from marcnet.vehicles.settings import Arena, Car, Cars, settings_of
from tests.commands import ROOT, wait_until
from tests.vehicles.rig import running

ROVER = ROOT / "examples/udp_rover.py"
VARIANTS = """
import struct
from udp_rover import Rover, RoverFirmware, Telemetry, udp

class Lonely(Rover):
    shareable = False

class Watchdog(RoverFirmware):
    silence = 0.0

    def receive(self):
        commands, self.silence = super().receive(), 0.0
        return commands

    def drive(self, command, dt):
        self.silence += dt
        return command if self.silence < 0.25 else (0, 0, 0)

class Timid(Lonely):
    stops_after, firmware = 0.25, Watchdog

class Boastful(Lonely):
    stops_after = 0.25

class Loyal(RoverFirmware):
    def receive(self):
        before, commands = vars(self).get("driver"), super().receive()
        if any(vars(self).get("last", ())) and self.driver != before:
            self.driver = before
            return []
        self.last = commands[0]
        return commands

class Jealous(Rover):
    firmware = Loyal

class Mirrored(Rover):
    def send(self, vx, vy, wz):
        super().send(vx, vy, -wz)

class Creeping(Rover):
    def send(self, vx, vy, wz):
        super().send(vx or 0.001, vy, wz)

class Crab(Rover):
    sideways = True

class Waiting(Rover):
    def open(self):
        self.link = udp(("127.0.0.1", 0), blocking=True)

class Astray(RoverFirmware):
    def open(self):
        super().open()
        self.other = udp(("127.0.0.1", 0))
        return {"address": self.other.getsockname()}

class Lost(Rover):
    firmware = Astray

class Middleware(Rover):
    def open(self):
        import os, lab_middleware
        assert os.environ["LAB_DOMAIN"] == "7"
        super().open()
"""


@pytest.fixture
def variant(write):
    write(ROVER.read_text(), "udp_rover.py")
    path = write(VARIANTS, "variants.py")
    usercode.use(usercode.Snapshot.beside(path))
    return lambda name: f"{path}:{name}"


class TextFirmware(Firmware):
    pending = b""

    def feed(self, data):
        *lines, self.pending = (self.pending + data).split(b"\n")
        return [[float(word) / self.parameters["scale"] for word in line.split()] for line in lines]

    def report(self, odometry):
        return b"12000\n"


class Text(Board):
    scale: float
    firmware, pending = TextFirmware, b""

    def command(self, vx, vy, wz):
        return f"{vx * self.scale} {vy * self.scale} {wz * self.scale}\n".encode()

    def feed(self, data):
        *lines, self.pending = (self.pending + data).split(b"\n")
        return [Telemetry(volts=int(line) / 1000) for line in lines]


@pytest.mark.parametrize("make", BOARDS)
def test_the_built_in_boards_pass(make):
    check_board(BOARDS[make])


def test_sound_boards_of_a_user_pass(variant):
    classes = [usercode.load(variant(name)) for name in ("Rover", "Timid")]
    for cls in classes:
        check_board(cls)
    check_board(Text, scale=1000)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Lonely", "nothing would stop its robot if the guard froze"),
        ("Boastful", "drives on after `stops_after`"),
        ("Jealous", "is not stopped by a second instance"),
        ("Mirrored", r"was sent \(0.0, 0.0, 1.0\); the motors do \(0.0, 0.0, -1.0\)"),
        ("Creeping", r"was sent \(0.0, 0.0, 0.0\); the motors do \(0.001"),
        ("Crab", r"was sent \(0.0, 0.2, 0.0\)"),
        ("Waiting", "make its I/O non-blocking"),
    ],
)
def test_check_board_finds_the_flaw(variant, name, message):
    with pytest.raises(AssertionError, match=message):
        check_board(usercode.load(variant(name)))


def test_an_emulated_run_never_drives_what_is_not_its_firmware(variant):
    with pytest.raises(RunError, match="Astray heard nothing from Lost"):
        EmulatedBoard(variant("Lost"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"defaults.car.board": "variants.py:Lonely"}, "car.board: Lonely has its own I/O"),
        ({"defaults.car.board": "variants.py:Timid", "cars.timeout": 0.2}, "less than the 0.25 s"),
        ({"defaults.car.kinematics": "mecanum"}, "cannot drive sideways; set kinematics"),
        ({"agents.1.car.board.adress": 1}, "board.adress: unknown key; did you mean 'address'"),
        ({"agents.1.car.board.address": "x"}, "agents.1.car.board.address: expected list"),
        (
            {"case": "lab", "agents.1.car.board": {}},
            "1.car.board: Rover has no default for 'address'",
        ),
        ({"case": "lab", "agents.1.car.port": "/dev/none"}, "has its own I/O; give it parameters"),
        ({"defaults.car": {"host_packages": True}}, "only a board with its own I/O"),
        ({"defaults.car.board": {"baud": 9600}}, "board needs a kind"),
    ],
)
def test_a_board_that_does_not_fit_is_refused(variant, write, settings, message):
    with pytest.raises(InputError, match=message):
        Experiment(write(ROVER.with_suffix(".toml").read_text()), settings).topology()


def test_each_car_adds_its_parameters_to_the_usual_board():
    _, fleet = settings_of(Experiment(ROVER.with_suffix(".toml"), {"case": "lab"}).topology())
    assert load_board(fleet["2"].board).address == ("192.168.1.52", 9000)
    assert load_board({"kind": "yahboom", "baud": 9600}).baud == 9600


def test_an_emulated_run_uses_the_users_driver_and_firmware(workdir):
    run = marcnet.up(
        ROVER.with_suffix(".toml"),
        {"run.duration": 2, "cars.timeout": 1.0, "defaults.initial": 1.0},
    )
    assert not run.failed and run.summary["metrics"]["collisions"] == 0
    for name in run.names:
        yaw = run.agent(name).metrics["car.yaw"]
        assert abs(yaw[-1] - yaw[1]) > 0.05  # a differential car turns toward its heading


def plan(car):
    cars = Cars(arena=Arena((-2, 2), (-2, 2)), tracker="127.0.0.1")
    return Plan("red", cars, car, GuardEndpoint("tcp://127.0.0.1:*"))


def test_a_robot_that_stops_on_silence_needs_no_standby_and_has_one_guard(variant):
    fleet = {"a": Car(variant("Timid"), kinematics="differential")}
    with running(Cars(), fleet) as lab, Driver(plan(lab.fleet["a"])) as driver:
        wait_until(lambda: driver.telemetry.volts == 12)
        assert driver.standby is None
        with pytest.raises(RunError, match=r"Timid board with address = .* is in use"):
            Driver(plan(lab.fleet["a"]))


def test_a_board_imports_the_packages_of_its_hosts_script(variant, write, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ros")
    (folder / "lab_middleware.py").touch()
    (folder / "numpy.py").write_text("raise SystemExit('not the one that marcnet brought')")
    script = write(f"export LAB_DOMAIN=7 PYTHONPATH={folder}", "setup.bash")
    with running(Cars(), {"a": Car(variant("Rover"), kinematics="differential")}) as lab:
        board = lab.fleet["a"].board | {"kind": variant("Middleware")}

        def car(packages):
            return Car(board, kinematics="differential", host_packages=packages)

        with pytest.raises(
            RunError, match=r"red: Middleware.open raised Mod.*set car.host_packages"
        ):
            Driver(plan(car(False)))
        with pytest.raises(RunError, match="its host has no script"):
            Driver(plan(car(f"{folder}/absent.bash")))
        with Driver(plan(car(str(script)))) as driver:
            wait_until(lambda: driver.telemetry.volts == 12)


def test_a_board_imports_the_packages_of_its_hosts_python(variant, write, monkeypatch, workdir):
    monkeypatch.setenv("PYTHONUSERBASE", str(workdir / "local"))
    monkeypatch.setenv("LAB_DOMAIN", "7")
    write(
        "",
        sysconfig.get_path("purelib", "posix_user", {"userbase": "local"}) + "/lab_middleware.py",
    )
    board = {"kind": variant("Middleware"), "address": ["127.0.0.1", 0]}
    with closing(Standby(Car(board, host_packages=True))) as standby:
        assert standby.is_alive
