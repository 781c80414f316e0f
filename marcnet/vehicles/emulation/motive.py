"""A NatNet server on loopback, in place of Motive."""

import math
import socket
import struct
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from marcnet.vehicles.tracking import natnet

LOOPBACK = "127.0.0.1"
GROUP = "239.255.42.99"
FORGET_AFTER = 5.0  # seconds without a keep-alive
MARKER_HEIGHT = 0.15


class Motive:
    def __init__(
        self,
        names: Mapping[int, str],
        up: Literal["y", "z"] = "y",
        version: natnet.Version = (4, 1),
        multicast_port: int | None = None,
        interface: str = LOOPBACK,
    ) -> None:
        self.playback = False  # its frames say that they are a recording's
        self._names, self._up, self._version = names, up, version
        self._multicast_port = multicast_port
        self._clients: dict[tuple[str, int], float] = {}
        self._number = 0
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((interface, 0))
        self._socket.setblocking(False)
        loopback = socket.inet_aton(LOOPBACK)
        self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, loopback)
        self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)
        self.port: int = self._socket.getsockname()[1]

    def serve(
        self, poses: Sequence[Sequence[float]], now: float, hidden: Collection[int] = ()
    ) -> None:
        """Answer requests, and stream one frame of x, y and yaw in the order of `names`."""
        with suppress(BlockingIOError):
            while True:
                request, client = self._socket.recvfrom(65535)
                self._clients[client] = now
                if request.startswith(struct.pack("<H", natnet.CONNECT)):
                    self._send(self.server_info(), client)
                elif request.startswith(struct.pack("<H", natnet.ASK_DESCRIPTIONS)):
                    self._send(self.descriptions(), client)
        self._clients = {c: at for c, at in self._clients.items() if now - at < FORGET_AFTER}
        frame = self.frame(poses, hidden)
        for client in [(GROUP, self._multicast_port)] if self._multicast_port else self._clients:
            self._send(frame, client)

    def close(self) -> None:
        self._socket.close()

    def server_info(self) -> bytes:
        version, port = bytes(self._version), self._multicast_port
        fields = (b"marcnet", version, version, 10**9, port or 0, port, socket.inet_aton(GROUP))
        payload = struct.pack(natnet.INFO_LAYOUT, *fields)
        if self._version < (3, 0):
            payload = payload[: struct.calcsize(natnet.OLD_INFO_LAYOUT)]
        return natnet.packet(natnet.SERVER_INFO, payload)

    def descriptions(self) -> bytes:
        payload = struct.pack("<i", len(self._names))
        for body, name in self._names.items():
            rotation = struct.pack("<4f", 0, 0, 0, 1) if self._version >= (4, 2) else b""
            entry = name.encode() + b"\0" + struct.pack("<ii12x", body, -1) + rotation + bytes(4)
            payload += self._section(natnet.RIGID_BODY, entry)
        return natnet.packet(natnet.DESCRIPTIONS, payload)

    def frame(self, poses: Sequence[Sequence[float]], hidden: Collection[int] = ()) -> bytes:
        self._number += 1
        bodies = b""
        for body, (x, y, yaw) in zip(self._names, poses, strict=True):
            sin, cos = math.sin(yaw / 2), math.cos(yaw / 2)
            y_up, z_up = (x, MARKER_HEIGHT, -y, 0, sin, 0), (x, y, MARKER_HEIGHT, 0, 0, sin)
            place = y_up if self._up == "y" else z_up
            bodies += struct.pack(natnet.BODY_LAYOUT, body, *place, cos, 0, body not in hidden)
        empty, sized = self._section(0, b""), self._version >= natnet.SIZED_SECTIONS
        # Skeletons, assets, labelled markers, force plates, devices; then time stamps and flags.
        rest = empty * 5 + bytes(48) if sized else empty * 4 + bytes(40)
        rest += struct.pack(natnet.END_LAYOUT, natnet.EDIT_MODE * self.playback)
        payload = struct.pack("<i", self._number) + empty * 2 + self._section(len(poses), bodies)
        return natnet.packet(natnet.FRAME, payload + rest)

    def _section(self, head: int, content: bytes) -> bytes:
        size = struct.pack("<i", len(content)) if self._version >= natnet.SIZED_SECTIONS else b""
        return struct.pack("<i", head) + size + content

    def _send(self, packet: bytes, client: tuple[str, int]) -> None:
        with suppress(OSError):  # as on any network, a packet may be lost
            self._socket.sendto(packet, client)
