"""NatNet 3 and 4 packets, as far as rigid bodies. Everything is little-endian."""

import socket
import struct
from typing import Any, Literal

from msgspec import Struct

from marcnet.vehicles.tracking.pose import Pose

CONNECT, SERVER_INFO, ASK_DESCRIPTIONS, DESCRIPTIONS, FRAME, KEEP_ALIVE = 0, 1, 4, 5, 7, 10
MARKER_SET, RIGID_BODY = 0, 1
INFO_LAYOUT = "<256s4s4sQH?4s"
BODY_LAYOUT = "<i3f4ffh"
OLD_INFO_LAYOUT = "<256s4s4s"  # before 3.0, a server tells only its name and versions
END_LAYOUT = "<H4x"  # a frame's flags, and the tag that closes it
EDIT_MODE = 0b100  # among those flags: Motive is playing a recording
SIZED_SECTIONS = (4, 1)  # from this version on, a section states its size in bytes

Version = tuple[int, ...]


class BadPacket(ValueError):
    """Truncated, or not NatNet."""


class ServerInfo(Struct, frozen=True):
    application: str
    application_version: Version
    version: Version
    clock_hz: int
    data_port: int
    multicast: bool
    group: str


class Body(Struct, frozen=True):
    id: int
    position: tuple[float, ...]
    quaternion: tuple[float, ...]  # x, y, z, w
    error: float
    tracked: bool  # an untracked body still carries a plausible pose


class Frame(Struct, frozen=True):
    number: int
    bodies: list[Body]
    live: bool


def floor_pose(body: Body, up: Literal["y", "z"]) -> Pose | None:
    """Where a body is, or None if the tracker does not really know."""
    return Pose.of_body(body.position, body.quaternion, up) if body.tracked else None


def packet(kind: int, payload: bytes = b"") -> bytes:
    return struct.pack("<HH", kind, len(payload)) + payload


def connect_packet() -> bytes:
    return packet(CONNECT, b"NatNetLib".ljust(256, b"\0") + bytes([3, 0, 0, 0]) * 2)


def split(data: bytes) -> tuple[int, bytes]:
    """A packet's type and payload."""
    reader = _Reader(data)
    kind, size = reader.unpack("<HH")
    return kind, reader.take(size)


def decode_server_info(payload: bytes) -> ServerInfo:
    if _Reader(payload).unpack(OLD_INFO_LAYOUT)[2][0] < 3:
        payload = payload.ljust(struct.calcsize(INFO_LAYOUT), b"\0")
    name, application, version, clock, port, multicast, group = _Reader(payload).unpack(INFO_LAYOUT)
    name = name.partition(b"\0")[0].decode(errors="replace")
    address = socket.inet_ntoa(group)
    return ServerInfo(name, tuple(application), tuple(version), clock, port, multicast, address)


def decode_frame(payload: bytes, version: Version) -> Frame:
    reader = _Reader(payload)
    (number,) = reader.unpack("<i")
    if version >= SIZED_SECTIONS:
        for _ in ("marker sets", "loose markers"):
            reader.count()
            reader.take(reader.count())
        count, _size = reader.count(), reader.count()
    else:
        for _set in range(reader.count()):
            reader.text()
            reader.take(12 * reader.count())
        reader.take(12 * reader.count())
        count = reader.count()
    rows = [reader.unpack(BODY_LAYOUT) for _ in range(count)]
    bodies = [Body(r[0], r[1:4], r[4:8], r[8], bool(r[9] & 1)) for r in rows]
    (flags,) = reader.unpack_last(END_LAYOUT)  # what lies between differs with every version
    return Frame(number, bodies, live=not flags & EDIT_MODE)


def decode_body_names(payload: bytes, version: Version) -> dict[int, str]:
    """The rigid bodies among a server's descriptions, by streaming ID."""
    reader = _Reader(payload)
    names = {}
    for _ in range(reader.count()):
        kind = reader.count()
        sized = version >= SIZED_SECTIONS
        entry = _Reader(reader.take(reader.count())) if sized else reader
        if kind == RIGID_BODY:
            name, body = entry.text(), entry.unpack("<i")[0]
            names[body] = name
        if sized:
            continue
        if kind == RIGID_BODY:
            reader.take(16)  # parent and offset
            markers = reader.count()
            reader.take(16 * markers)  # positions and labels
            reader.skip_texts(markers if version >= (4, 0) else 0)
        elif kind == MARKER_SET:
            reader.text()
            reader.skip_texts(reader.count())
        else:
            break  # of unstated size, and Motive lists these after the bodies
    return names


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self._at:
            raise BadPacket("the packet ends early")
        self._at += size
        return self._data[self._at - size : self._at]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def unpack_last(self, layout: str) -> tuple[Any, ...]:
        self.take(len(self._data) - self._at - struct.calcsize(layout))
        return self.unpack(layout)

    def count(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def text(self) -> str:
        text = self.take(self._data.find(b"\0", self._at) - self._at)
        self.take(1)
        return text.decode(errors="replace")

    def skip_texts(self, count: int) -> None:
        for _ in range(count):
            self.text()
