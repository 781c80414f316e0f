import os
import subprocess
import sys
import time
from contextlib import closing

import pytest
import serial
import zmq

from marcnet.errors import InputError, RunError
from marcnet.vehicles import connections, protocol
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.emulation.board import EmulatedBoard
from marcnet.vehicles.safety.driver import Driver
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.station import orders
from tests.vehicles.rig import running, wait_for

OWN_BOARD = """
from marcnet.vehicles.boards import Board, Telemetry

class Text(Board):
    def command(self, vx, vy, wz):
        return f"{vx} {vy} {wz};".encode()

    def feed(self, data):
        return [Telemetry(volts=float(data))] if data else []
"""


def plan(port, board="yahboom", address="tcp://127.0.0.1:*", **options):
    return protocol.Plan(
        "red", Cars(**options), Car(board, str(port), 1), protocol.GuardEndpoint(address)
    )


def test_an_emulated_board_keeps_driving_when_commands_cease():
    with running(Cars(), {"a": Car()}) as emulator:
        with serial.Serial(emulator.fleet["a"].port) as port:
            port.write(bytes.fromhex("FFFC0A1201C80000000000E5"))
        wait_for(lambda: emulator.model.odometry[0, 0] > 0.199)
        assert emulator.boards["a"].command == (0.2, 0, 0)


def test_a_board_from_booting_to_unplugged():
    with running(Cars(), {"a": Car()}) as emulator:
        board = emulator.boards["a"]
        board.booting = True
        with Driver(plan(board.path)) as driver:
            wait_for(lambda: "has not answered" in driver.status.unready)
            board.booting = False
            wait_for(lambda: driver.telemetry.volts == 12)
            board.unplug()
            with pytest.raises(RunError, match=f"car red: the board on {board.path} was unplugged"):
                wait_for(driver.check)


@pytest.mark.parametrize("lock", [True, False] if sys.platform == "linux" else [True])
def test_a_port_in_use_is_refused(lock):
    board = EmulatedBoard("yahboom")
    with (
        serial.Serial(board.path, exclusive=lock),
        pytest.raises(RunError, match=r"red: .* in use"),
    ):
        Driver(plan(board.path))
    board.unplug()


def test_what_is_no_port_is_explained(tmp_path):
    with pytest.raises(RunError, match="plugged in"):
        Driver(plan(tmp_path / "absent"))
    (tmp_path / "file").touch()
    with pytest.raises(RunError, match="no usable serial port"):
        Driver(plan(tmp_path / "file"))
    with pytest.raises(InputError, match="more than the hiwonder board of car red"):
        Driver(plan(tmp_path / "file", "hiwonder", speed=0.3))


def test_a_users_board_is_braked_even_when_its_code_raises(tmp_path):
    (tmp_path / "own.py").write_text(OWN_BOARD)
    master, slave = os.openpty()
    path = os.ttyname(slave)
    os.close(slave)
    with Driver(plan(path, f"{tmp_path}/own.py:Text")) as driver:
        os.write(master, b"11.5")
        wait_for(lambda: driver.telemetry.volts == 11.5)
        os.write(master, b"nonsense")
        with pytest.raises(RunError, match="car red: its guard ended"):
            wait_for(driver.check)
        assert os.read(master, 4096).startswith(b"0.0 0.0 0.0;")
    os.close(master)


def test_a_stop_gets_past_garbage_and_absent_cars(tmp_path):
    with running(Cars(), {"a": Car()}) as emulator, Driver(plan(emulator.boards["a"].path)) as car:
        with (
            zmq.Context() as context,
            closing(connections.connect(context, Contact(car.address))) as socket,
        ):
            socket.send(b"\xc1 no msgpack")
            connections.send(socket, protocol.Heartbeat(1, time.monotonic() + 1e6))
            assert socket.poll(30_000)
        addresses = {"gone": f"ipc://{tmp_path}/x", "typo": "nowhere", "red": car.address}
        guards = {name: Contact(address) for name, address in addresses.items()}
        with pytest.raises(RunError, match=r"from car gone, typo$"):
            orders.command(guards, protocol.Order("stop"), patience=1.0)
        wait_for(lambda: car.status.hold == "stopped")


def test_a_car_loads_nothing_heavy():
    code = "import sys; from marcnet.vehicles.safety import driver, guard; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "networkx", "matplotlib", "scipy", "rich"} & set(loaded)
