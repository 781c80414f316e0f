"""The guard process: it alone drives the board, and however it ends, it writes zero first."""

import os
import signal
import socket
import time
from contextlib import ExitStack, closing

import msgspec
import zmq

from marcnet.errors import RunError
from marcnet.vehicles import protocol
from marcnet.vehicles.boards import Board, board_for
from marcnet.vehicles.boards.own_io import OwnIO
from marcnet.vehicles.boards.port import Port
from marcnet.vehicles.connections import Server
from marcnet.vehicles.safety.link import Command, GuardConfig, drain, post
from marcnet.vehicles.safety.rules import Rules
from marcnet.vehicles.settings import TICK
from marcnet.vehicles.spawn import read_config

GREET_EVERY = 0.25


class Guard:
    def __init__(
        self, config: GuardConfig, board: Board, port: Port | OwnIO, link: socket.socket
    ) -> None:
        self._config, self._port, self._link = config, port, link
        self._rules = Rules(config.plan, board, time.monotonic())
        self._greeted = 0.0
        self._ending = False

    def run(self, server: Server) -> None:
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
                elif self._rules.obey(request, time.monotonic()):
                    due = 0.0  # an order is carried out before it is answered
            if time.monotonic() >= due:
                due = time.monotonic() + TICK
                self._tick()
                status = msgspec.structs.replace(self._rules.status, address=address)
                post(self._link, msgspec.msgpack.encode(status))
            answer = msgspec.structs.replace(self._rules.status, clock=time.monotonic())
            for route in {route for route, _ in received}:
                server.answer(route, answer)
            server.call_operator(answer)

    def _tick(self) -> None:
        for command in drain(self._link)[-1:]:
            self._rules.command(msgspec.msgpack.decode(command, type=Command))
        health = self._rules.board
        was_mute = health.answered is None
        for telemetry in self._port.reports():
            self._rules.report(telemetry, time.monotonic())
        now = time.monotonic()
        # Also at its first answer: a board that talks unasked may have missed all the others.
        if was_mute and (health.answered or now - self._greeted > GREET_EVERY):
            self._greeted = now
            self._port.greet()
        self._port.drive(self._rules.tick(now))

    def _end(self, *_: object) -> None:
        self._ending = True


def main() -> None:
    config = read_config(GuardConfig)
    link = socket.socket(fileno=config.link)
    board = board_for(config.plan.name, config.plan.cars, config.plan.car)
    try:
        with ExitStack() as cleanup:
            port: Port | OwnIO
            if config.serial:
                port = Port(config.serial[0], str(config.plan.car.port), board, config.serial[1])
            else:
                port = cleanup.enter_context(closing(OwnIO(board)))
            server = cleanup.enter_context(closing(Server(config.plan.endpoint)))
            try:
                Guard(config, board, port, link).run(server)
            finally:
                port.brake()
    except (RunError, zmq.ZMQError) as error:
        last_words = protocol.Status(time.monotonic(), "failed", "failed", error=str(error))
        post(link, msgspec.msgpack.encode(last_words))
    os._exit(0)  # a board's library may have left threads


if __name__ == "__main__":
    main()
