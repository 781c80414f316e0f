"""Hiwonder RRC, as in the MentorPi: it takes wheel speeds, in frames closed by a CRC-8/MAXIM."""

import math
import struct

import numpy as np

from marcnet.vehicles.boards.board import Board, Framer, Telemetry
from marcnet.vehicles.motion.model import WHEELS

MARKER = b"\xaa\x55"
SYSTEM, MOTORS, IMU = 0x00, 0x03, 0x07
BATTERY = b"\x04"
SET_FOUR_SPEEDS = b"\x01\x04"
SET_MOTOR_TYPE = b"\x05"
WHEEL_LAYOUT = struct.Struct("<Bf")
# From body velocity to rev/s of 65 mm wheels. The left motors are mounted mirrored.
REVOLUTIONS = np.array([[-1], [-1], [1], [1]]) * WHEELS / (0.065 * math.pi)


def crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x8C if crc & 1 else 0)
    return crc


def frame(function: int, payload: bytes) -> bytes:
    body = bytes([function, len(payload)]) + payload
    return MARKER + body + bytes([crc8(body)])


def framer() -> Framer:
    return Framer(MARKER, 4, lambda header: header[3] + 5, lambda found: crc8(found[2:]) == 0)


class Hiwonder(Board):
    baud = 1_000_000
    min_volts = 6.8  # two lithium cells
    top_speed = 0.2  # as far as the vendor's own software goes

    def __init__(self) -> None:
        self._framer = framer()

    def set_motor_type(self, motor_type: int) -> None:
        """It picks the encoder's ticks and the sign of the PID gains, until the board restarts."""
        self.greeting = frame(MOTORS, SET_MOTOR_TYPE + bytes([motor_type]))

    def command(self, vx: float, vy: float, wz: float) -> bytes:
        speeds = REVOLUTIONS @ (vx, vy, wz) + 0.0  # the sum turns -0.0 into 0.0
        wheels = b"".join(WHEEL_LAYOUT.pack(*wheel) for wheel in enumerate(speeds))
        return frame(MOTORS, SET_FOUR_SPEEDS + wheels)

    def feed(self, data: bytes) -> list[Telemetry]:
        return [_report(found[2], found[4:-1]) for found in self._framer.feed(data)]


def _report(function: int, payload: bytes) -> Telemetry:
    if function == SYSTEM and len(payload) == 3 and payload.startswith(BATTERY):
        return Telemetry(volts=int.from_bytes(payload[1:], "little") / 1000)
    if function == IMU and len(payload) == 24:
        return Telemetry(imu=struct.unpack("<6f", payload))  # as sent: sources differ on units
    return Telemetry()
