"""The guard process: it alone drives the board, and however it ends, it writes zero first."""

import os
import signal
import socket
import time
from contextlib import closing

import msgspec
import zmq

from marcnet.errors import RunError
from marcnet.vehicles import protocol
from marcnet.vehicles.boards import Board, load_board
from marcnet.vehicles.boards.port import Port
from marcnet.vehicles.safety.link import COMMAND, GuardConfig, drain, post
from marcnet.vehicles.safety.rules import Rules
from marcnet.vehicles.settings import TICK
from marcnet.vehicles.spawn import read_config

GREET_EVERY = 0.25


class Guard:
    def __init__(self, config: GuardConfig, board: Board, port: Port, link: socket.socket) -> None:
        self._config, self._board, self._port, self._link = config, board, port, link
        self._rules = Rules(config.plan, board, time.monotonic())
        self._greeted = 0.0
        self._ending = False

    def run(self, server: protocol.Server) -> None:
        """Until the agent ends this process, or dies."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, self._end)
        address = server.socket.getsockopt_string(zmq.LAST_ENDPOINT)
        due = 0.0
        while not self._ending and os.getppid() == self._config.agent:
            received = server.requests(max(0, int(1000 * (due - time.monotonic())) + 1))
            for _, request in received:
                if isinstance(request, protocol.Heartbeat):
                    self._rules.see(request, time.monotonic())
                else:
                    self._rules.obey(request)
                    due = 0.0  # an order is carried out before it is answered
            if time.monotonic() >= due:
                due = time.monotonic() + TICK
                self._tick()
                status = msgspec.structs.replace(self._rules.status, address=address)
                post(self._link, msgspec.msgpack.encode(status))
            for route in {route for route, _ in received}:
                answer = msgspec.structs.replace(self._rules.status, clock=time.monotonic())
                protocol.send(server.socket, answer, route)

    def _tick(self) -> None:
        for command in drain(self._link)[-1:]:
            self._rules.command(*COMMAND.unpack(command))
        for telemetry in self._board.feed(self._port.read()):
            self._rules.report(telemetry, time.monotonic())
        now = time.monotonic()
        self._port.drive(self._rules.tick(now))
        if self._rules.answered is None and now - self._greeted > GREET_EVERY:
            self._greeted = now
            self._port.write(self._board.greeting)

    def _end(self, *_: object) -> None:
        self._ending = True


def main() -> None:
    config = read_config(GuardConfig)
    link = socket.socket(fileno=config.link)
    board = load_board(config.plan.car.board)
    port = Port(config.port, str(config.plan.car.port), board)
    try:
        with closing(protocol.Server(config.plan.endpoint)) as server:
            try:
                Guard(config, board, port, link).run(server)
            finally:
                port.brake()
    except (RunError, zmq.ZMQError) as error:
        last_words = protocol.Status(time.monotonic(), "failed", "failed", error=str(error))
        post(link, msgspec.msgpack.encode(last_words))


if __name__ == "__main__":
    main()
