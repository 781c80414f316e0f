"""Yahboom ROSMASTER X3: marker, length, function, little-endian payload, sum."""

import struct

from marcnet.vehicles.boards.board import Board, Framer, Telemetry, thousandths

TO_BOARD, FROM_BOARD = b"\xff\xfc", b"\xff\xfb"
REPORTS, SPEED, ATTITUDE, ENCODERS, MOTION = 0x01, 0x0A, 0x0C, 0x0D, 0x12
MOTION_LAYOUT = struct.Struct("<B3h")  # the car type, then mm/s, mm/s, mrad/s
SPEED_LAYOUT = struct.Struct("<3hB")  # the same three, then decivolts
X3 = 1


def frame(function: int, payload: bytes, marker: bytes = TO_BOARD) -> bytes:
    body = bytes([len(payload) + 3, function]) + payload
    return marker + body + bytes([sum(body) % 256])


def framer(marker: bytes) -> Framer:
    return Framer(
        marker,
        3,
        lambda header: header[2] + 2,
        lambda found: len(found) >= 5 and sum(found[2:-1]) % 256 == found[-1],
    )


class Yahboom(Board):
    greeting = frame(REPORTS, b"\x01\x00")
    min_volts = 10.0  # the firmware cuts the motors at 9.6
    max_volts = 13.0
    boot_seconds = 8.0
    when_silent = (
        "after 2 s under 9.6 V or over 13 V it sends nothing until it is reset, so check its "
        "battery, and switch it off and on"
    )
    top_speed = 0.7  # each wheel clips at 1 m/s, which would bend a faster diagonal

    def __init__(self) -> None:
        self._framer = framer(FROM_BOARD)

    def command(self, vx: float, vy: float, wz: float) -> bytes:
        return frame(MOTION, MOTION_LAYOUT.pack(X3, *thousandths(vx, vy, wz)))

    def feed(self, data: bytes) -> list[Telemetry]:
        return [_report(found[3], found[4:-1]) for found in self._framer.feed(data)]


def _report(function: int, payload: bytes) -> Telemetry:
    if function == SPEED and len(payload) == SPEED_LAYOUT.size:
        vx, vy, wz, decivolts = SPEED_LAYOUT.unpack(payload)
        return Telemetry(volts=decivolts / 10, velocity=(vx / 1000, vy / 1000, wz / 1000))
    if function == ATTITUDE and len(payload) == 6:
        return Telemetry(attitude=tuple(angle / 10000 for angle in struct.unpack("<3h", payload)))
    if function == ENCODERS and len(payload) == 16:
        return Telemetry(encoders=struct.unpack("<4i", payload))
    return Telemetry()
