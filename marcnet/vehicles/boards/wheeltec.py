"""WHEELTEC: fixed-size big-endian frames between braces, with an XOR and no escaping."""

import struct
from functools import reduce
from operator import xor

from marcnet.vehicles.boards.board import Board, Framer, Telemetry, thousandths

COMMAND_LAYOUT = struct.Struct(">2x3h")  # the first byte, if not zero, would start docking
REPORT_LAYOUT = struct.Struct(">B9hH")  # disabled; velocity, accelerations, rates; millivolts
IMU_SCALES = (1 / 1671.84,) * 3 + (0.00026644,) * 3  # to m/s² and rad/s


def frame(payload: bytes) -> bytes:
    body = b"{" + payload
    return body + bytes([reduce(xor, body)]) + b"}"


def framer(layout: struct.Struct) -> Framer:
    return Framer(b"{", 1, lambda _: layout.size + 3, lambda found: found == frame(found[1:-2]))


class Wheeltec(Board):
    """It comes with a 12 V or a 24 V battery, so the low level follows what it reports."""

    top_speed = 2.4  # each wheel clips at 3.5 m/s, which would bend a faster diagonal
    top_acceleration = 2.0  # the C50X firmware ramps even a zero command
    when_disabled = (
        "its motor switch is off, its power-on self-test failed, or it is a C50X under 20 V"
    )
    warmup = 13.0  # one firmware is deaf for 10 s, then drives ahead for 2 s as a self-test

    def __init__(self) -> None:
        self._framer = framer(REPORT_LAYOUT)

    def command(self, vx: float, vy: float, wz: float) -> bytes:
        return frame(COMMAND_LAYOUT.pack(*thousandths(vx, vy, wz)))

    def feed(self, data: bytes) -> list[Telemetry]:
        return [_report(found[1:-2]) for found in self._framer.feed(data)]


def _report(payload: bytes) -> Telemetry:
    disabled, vx, vy, wz, *imu, millivolts = REPORT_LAYOUT.unpack(payload)
    return Telemetry(
        volts=millivolts / 1000,
        velocity=(vx / 1000, vy / 1000, wz / 1000),
        disabled=bool(disabled),
        imu=tuple(raw * scale for raw, scale in zip(imu, IMU_SCALES, strict=True)),
    )
