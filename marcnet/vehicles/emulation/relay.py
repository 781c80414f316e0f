"""One emulated floor for several machines.

A car's board and wheels are emulated on its own machine, so that they go on when the network is
cut, as real ones do. The lab computer asks each machine for its poses, and its tracker shows all.
"""

import time
from collections.abc import Sequence

import msgspec
import zmq

from marcnet.vehicles.connections import Line, Server
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.emulation.emulator import Emulator
from marcnet.vehicles.protocol import GuardEndpoint, Heartbeat

STALE = 0.1  # seconds without an answer, after which the tracker has lost a machine's cars


class _Poses(msgspec.Struct):
    clock: float
    poses: dict[str, tuple[float, float, float]]


_POSES = msgspec.msgpack.Decoder(_Poses)


class Relay:
    def __init__(
        self,
        emulator: Emulator,
        endpoint: GuardEndpoint | None,
        worlds: Sequence[Contact],
    ) -> None:
        """A car's machine answers at its `endpoint`. The lab computer asks the other `worlds`."""
        self._emulator = emulator
        self._rows = {name: row for row, name in enumerate(emulator.fleet)}
        self._server = Server(endpoint) if endpoint else None
        self._lines = [Line(zmq.Context.instance(), world, _POSES) for world in worlds]
        self._seen: dict[int, float] = {}  # when each row was last reported

    def exchange(self) -> None:
        poses, now = self._emulator.model.poses, time.monotonic()
        if self._server:
            own = {name: poses[self._rows[name]].tolist() for name in self._emulator.boards}
            for route in {route for route, _ in self._server.requests(0)}:
                self._server.answer(route, _Poses(now, own))
            self._server.call_operator(_Poses(now, own))
        for line in self._lines:
            line.listen(now)
            line.send(Heartbeat(0, None), now)
            for name, pose in line.answer.poses.items() if line.answer else ():
                poses[self._rows[name]], self._seen[self._rows[name]] = pose, line.heard
        self._emulator.hidden = {row + 1 for row, at in self._seen.items() if now - at > STALE}
