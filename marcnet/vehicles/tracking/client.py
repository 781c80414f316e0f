"""A NatNet client that never blocks. The server says whether it streams by unicast or multicast."""

import math
import socket
from contextlib import suppress
from typing import Literal

from marcnet.errors import RunError
from marcnet.vehicles.tracking import natnet
from marcnet.vehicles.tracking.feed import Feed

CALL_EVERY = 0.5  # seconds between keep-alives, or between attempts to connect
REORDERING = 10  # a frame further back than this is a restart, not a late packet


class NatNetClient(Feed):
    def __init__(self, host: str, port: int, up: Literal["y", "z"]) -> None:
        super().__init__()
        self._host = host
        try:
            self._server = (socket.gethostbyname(host), port)
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.connect(self._server)  # sends nothing, but picks the interface
                self._interface = probe.getsockname()[0]
        except (OSError, UnicodeError) as error:
            raise RunError(
                f"cannot reach the tracker {host!r} ({error}); cars.tracker is the name or IPv4 "
                "address of the Motive computer, and cars.tracker_port its command port"
            ) from None
        self._up = up
        self._commands = socket.socket(type=socket.SOCK_DGRAM)
        self._commands.bind((self._interface, 0))
        self._multicast: socket.socket | None = None
        self._called = self._drained = -math.inf
        self._number: int | None = None
        self.info: natnet.ServerInfo | None = None
        self.names: dict[int, str] = {}

    def poll(self, now: float) -> None:
        self._drain(self._commands)
        if self._multicast:
            self._drain(self._multicast)
        self._drained = now
        if now - self._called >= CALL_EVERY:
            self._called = now
            streaming = now - self.framed_at < CALL_EVERY
            self._send(natnet.packet(natnet.KEEP_ALIVE) if streaming else natnet.connect_packet())

    def problem(self) -> str | None:
        if self.info:
            return None
        return (
            f"the tracker at {self._host}:{self._server[1]} does not answer; in Motive, turn "
            "streaming on and choose a local interface other than loopback"
        )

    def bodies(self) -> dict[int | str, str]:
        return {body: f"{body} ({label})" for body, label in self.names.items()}

    def close(self) -> None:
        self._commands.close()
        if self._multicast:
            self._multicast.close()

    def _drain(self, source: socket.socket) -> None:
        with suppress(BlockingIOError):
            while True:
                data, (sender, _) = source.recvfrom(65535, socket.MSG_DONTWAIT)
                if sender == self._server[0]:
                    # All that is known of a queued packet is that it came after the last poll.
                    with suppress(natnet.BadPacket):
                        self._handle(*natnet.split(data), self._drained)

    def _send(self, packet: bytes) -> None:
        with suppress(OSError):  # the network is down; poses go stale until it is back
            self._commands.sendto(packet, socket.MSG_DONTWAIT, self._server)

    def _handle(self, kind: int, payload: bytes, arrived: float) -> None:
        if kind == natnet.SERVER_INFO:
            self._join(natnet.decode_server_info(payload))
        elif self.info is None:
            return  # without the version, nothing else can be read
        elif kind == natnet.DESCRIPTIONS:
            self.names = natnet.decode_body_names(payload, self.info.version)
        elif kind == natnet.FRAME:
            frame = natnet.decode_frame(payload, self.info.version)
            self.playback = not frame.live
            if self.playback:
                return
            if self._number is not None and 0 <= self._number - frame.number < REORDERING:
                return  # late, or repeated by a paused Motive: either way not news
            self._number, self.framed_at = frame.number, arrived
            for body in frame.bodies:
                if pose := natnet.floor_pose(body, self._up):
                    self.seen[body.id] = pose, arrived

    def _join(self, info: natnet.ServerInfo) -> None:
        if info.version[0] not in (3, 4):
            raise RunError(
                f"the tracker speaks NatNet {info.version[0]}.{info.version[1]}; "
                "marcnet reads NatNet 3 and 4, from Motive 2 and 3"
            )
        self._send(natnet.packet(natnet.ASK_DESCRIPTIONS))
        if info.multicast and info != self.info:
            if self._multicast:
                self._multicast.close()
            self._multicast = listener = socket.socket(type=socket.SOCK_DGRAM)
            membership = socket.inet_aton(info.group) + socket.inet_aton(self._interface)
            try:
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.bind((info.group, info.data_port))
                listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
            except OSError as error:
                raise RunError(
                    f"cannot join the tracker's multicast group {info.group} ({error}); "
                    "set Motive's transmission type to Unicast"
                ) from None
        self.info = info
