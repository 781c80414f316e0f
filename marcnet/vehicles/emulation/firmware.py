"""The board's end of each protocol. Like the real ones, none stops when commands cease."""

import math
import struct

import numpy as np

from marcnet.vehicles.boards import Firmware, hiwonder, wheeltec, yahboom
from marcnet.vehicles.boards.board import ZERO, Velocity, thousandths
from marcnet.vehicles.motion.model import BODY, WHEELS


class YahboomFirmware(Firmware):
    def __init__(self) -> None:
        self._framer = yahboom.framer(yahboom.TO_BOARD)
        self._reporting = False
        self._bad_volts_for = 0.0
        self._shut_down = False  # until a reset

    def drive(self, command: Velocity, dt: float) -> Velocity:
        self._bad_volts_for = 0.0 if 9.6 <= self.volts <= 13.0 else self._bad_volts_for + dt
        self._shut_down |= self._bad_volts_for > 2.0
        return ZERO if self._shut_down else _clip_wheels(command, 1.0)

    def feed(self, data: bytes) -> list[Velocity]:
        commands = []
        for frame in self._framer.feed(data):
            function, payload = frame[3], frame[4:-1]
            if function == yahboom.REPORTS:
                self._reporting = payload.startswith(b"\x01")
            elif function == yahboom.MOTION and len(payload) == yahboom.MOTION_LAYOUT.size:
                commands.append(_from_thousandths(*yahboom.MOTION_LAYOUT.unpack(payload)[1:]))
        return commands

    def report(self, odometry: Velocity) -> bytes:
        if self._shut_down or not self._reporting:
            return b""
        payload = yahboom.SPEED_LAYOUT.pack(*thousandths(*odometry), round(10 * self.volts))
        return yahboom.frame(yahboom.SPEED, payload, yahboom.FROM_BOARD)


class WheeltecFirmware(Firmware):
    """That of the C50X."""

    volts = 24.0

    def __init__(self) -> None:
        self._framer = wheeltec.framer(wheeltec.COMMAND_LAYOUT)
        self._ramped = np.zeros(3)
        self.self_test_failed = False

    @property
    def _disabled(self) -> bool:
        return self.self_test_failed or self.volts < 20.0

    def drive(self, command: Velocity, dt: float) -> Velocity:
        self._ramped += np.clip(command - self._ramped, -2.0 * dt, 2.0 * dt)
        vx, vy, wz = self._ramped.tolist()
        return ZERO if self._disabled else _clip_wheels((vx, vy, wz), 3.5)

    def feed(self, data: bytes) -> list[Velocity]:
        payloads = (frame[1:-2] for frame in self._framer.feed(data))
        return [_from_thousandths(*wheeltec.COMMAND_LAYOUT.unpack(each)) for each in payloads]

    def report(self, odometry: Velocity) -> bytes:
        imu = (0, 0, 16384, 0, 0, round(odometry[2] / wheeltec.IMU_SCALES[5]))
        fields = (self._disabled, *thousandths(*odometry), *imu, *thousandths(self.volts))
        return wheeltec.frame(wheeltec.REPORT_LAYOUT.pack(*fields))


class HiwonderFirmware(Firmware):
    volts = 7.8
    _BODY = np.linalg.pinv(hiwonder.REVOLUTIONS)
    _TICKS = (3960, 1980, 1040, 5764)  # in a turn of the wheel, by motor type
    _REVERSED = 2  # the type whose PID gains are negative

    def __init__(self) -> None:
        self._framer = hiwonder.framer()
        self.motor_type = self.fitted_motors = 2  # what it was told, and what it has
        self._runaway = ZERO

    def drive(self, command: Velocity, dt: float) -> Velocity:
        if (self.motor_type == self._REVERSED) == (self.fitted_motors == self._REVERSED):
            scale = self._TICKS[self.motor_type] / self._TICKS[self.fitted_motors]
            return scale * command[0], scale * command[1], scale * command[2]
        # With gains of the wrong sign, the first error grows until the motors are at full power.
        if speed := math.hypot(*command[:2]):
            self._runaway = -0.6 * command[0] / speed, -0.6 * command[1] / speed, 0.0
        return self._runaway

    def feed(self, data: bytes) -> list[Velocity]:
        commands = []
        for frame in self._framer.feed(data):
            if frame[2:6] == bytes([hiwonder.MOTORS, 22]) + hiwonder.SET_FOUR_SPEEDS:
                speeds = [speed for _, speed in hiwonder.WHEEL_LAYOUT.iter_unpack(frame[6:-1])]
                vx, vy, wz = (self._BODY @ speeds).tolist()
                commands.append((vx, vy, wz))
            elif frame[2:5] == bytes([hiwonder.MOTORS, 2]) + hiwonder.SET_MOTOR_TYPE:
                self.motor_type = frame[5]
        return commands

    def report(self, odometry: Velocity) -> bytes:
        battery = hiwonder.BATTERY + struct.pack("<H", *thousandths(self.volts))
        imu = struct.pack("<6f", 0, 0, 1, 0, 0, odometry[2])
        return hiwonder.frame(hiwonder.SYSTEM, battery) + hiwonder.frame(hiwonder.IMU, imu)


def _clip_wheels(command: Velocity, limit: float) -> Velocity:
    vx, vy, wz = (BODY @ np.clip(WHEELS @ command, -limit, limit)).tolist()
    return vx, vy, wz


def _from_thousandths(vx: int, vy: int, wz: int) -> Velocity:
    return vx / 1000, vy / 1000, wz / 1000


FIRMWARE: dict[str, type[Firmware]] = {
    "yahboom": YahboomFirmware,
    "wheeltec": WheeltecFirmware,
    "hiwonder": HiwonderFirmware,
}
