"""Where the vendors' sources say something of a board, its emulator and its driver agree."""

import errno

import pytest
import serial

from marcnet.errors import InputError, RunError
from marcnet.vehicles.boards import board_for, load_board
from marcnet.vehicles.boards.port import open_serial
from marcnet.vehicles.emulation.board import EmulatedBoard
from marcnet.vehicles.emulation.firmware import FIRMWARE
from marcnet.vehicles.protocol import GuardEndpoint, Plan
from marcnet.vehicles.safety.driver import Driver
from marcnet.vehicles.settings import Car, Cars
from tests.vehicles.rig import running, wait_for

AHEAD, STILL = (0.2, 0.0, 0.0), (0.0, 0.0, 0.0)


@pytest.mark.parametrize("volts", [9.5, 13.1])
def test_a_yahboom_shuts_down_for_good_after_two_seconds_of_bad_voltage(volts):
    firmware = FIRMWARE["yahboom"]()
    firmware.feed(load_board("yahboom").greeting)
    firmware.volts = volts
    assert firmware.drive(AHEAD, 1.9) == pytest.approx(AHEAD)
    assert firmware.report(STILL)
    firmware.drive(AHEAD, 0.2)
    firmware.volts = 12.0
    assert (firmware.drive(AHEAD, 1.0), firmware.report(STILL)) == (STILL, b"")


def test_a_wheeltec_ramps_even_a_zero_and_cuts_out_under_twenty_volts():
    firmware = FIRMWARE["wheeltec"]()
    firmware.drive((1.0, 0.0, 0.0), 1.0)
    assert firmware.drive(STILL, 0.1) == pytest.approx((0.8, 0, 0))
    firmware.volts = 19.9
    assert firmware.drive(AHEAD, 0.1) == STILL
    assert load_board("wheeltec").feed(firmware.report(STILL))[0].disabled
    with pytest.raises(InputError, match=r"brakes at, 2\.0"):
        board_for("a", Cars(acceleration=2.5), Car("wheeltec"))


@pytest.mark.parametrize("make", ["yahboom", "wheeltec"])
def test_no_wheel_clips_up_to_the_top_speed(make):
    def bent(speed):
        command = (0.8 * speed, 0.6 * speed, 0.0)
        return FIRMWARE[make]().drive(command, 9.0) != pytest.approx(command)

    top = load_board(make).top_speed
    assert (bent(top), bent(1.1 * top)) == (False, True)


def test_a_hiwonder_is_told_its_motor_type():
    assert board_for("a", Cars(), Car("hiwonder")).greeting == b""
    assert (
        board_for("a", Cars(), Car("hiwonder", motor_type=1)).greeting[:6].hex() == "aa5503020501"
    )
    with pytest.raises(InputError, match="only a hiwonder"):
        board_for("a", Cars(), Car(motor_type=1))
    untold = FIRMWARE["hiwonder"]()
    untold.fitted_motors = 1
    assert untold.drive(AHEAD, 0.01) == untold.drive(STILL, 0.01) != STILL

    with running(Cars(), {"a": Car("hiwonder", motor_type=1)}) as lab:
        firmware = lab.boards["a"].firmware
        with Driver(Plan("a", lab.cars, lab.fleet["a"], GuardEndpoint("tcp://127.0.0.1:*"))):
            wait_for(lambda: firmware.motor_type == 1)
        assert firmware.drive(AHEAD, 0.01) == AHEAD


def test_a_pseudo_terminal_that_refuses_a_baud_rate_opens_as_on_macos(monkeypatch):
    def configure(port, force_update=False):
        if port.baudrate > 230400:
            raise OSError(errno.ENOTTY, "Inappropriate ioctl for device")

    monkeypatch.setattr(serial.Serial, "_reconfigure_port", configure)
    board = EmulatedBoard("hiwonder")
    with open_serial(board.path, 1_000_000) as device:
        assert device.is_open
    board.unplug()
    with pytest.raises(RunError, match="no usable serial port"):
        open_serial("/dev/null", 1_000_000, force=True)
