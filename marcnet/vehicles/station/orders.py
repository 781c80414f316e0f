"""Orders that go straight to the guards, past the coordinator and the agents."""

import time
from collections.abc import Mapping
from contextlib import ExitStack

import zmq

from marcnet.errors import RunError
from marcnet.vehicles import protocol
from marcnet.vehicles.protocol import Contact, Order, Status

PATIENCE = 3.0  # seconds to wait for answers; an order takes effect as soon as it arrives


def stop(guards: Mapping[str, Contact], patience: float = PATIENCE) -> dict[str, Status]:
    """The emergency stop, which latches until `release`. `guards` are by car name.

    Raises RunError naming the cars that did not confirm, once every other has stopped.
    """
    return command(guards, Order("stop"), patience)


def release(guards: Mapping[str, Contact], patience: float = PATIENCE) -> dict[str, Status]:
    """Undo `stop`. Cars that are armed drive again at once."""
    return command(guards, Order("release"), patience)


def command(guards: Mapping[str, Contact], order: Order, patience: float) -> dict[str, Status]:
    answers = ask(guards, order, patience)
    if silent := [name for name in guards if name not in answers]:
        advice = "; if one is moving, switch it off" if order.action == "stop" else ""
        raise RunError(f"no answer to {order.action!r} from car {', '.join(silent)}{advice}")
    return answers


def ask(
    guards: Mapping[str, Contact], order: Order, patience: float = PATIENCE
) -> dict[str, Status]:
    """Send an order to all guards at once, and give the answers that come in time."""
    answers: dict[str, Status] = {}
    with zmq.Context() as context, ExitStack() as sockets:
        poller, waiting = zmq.Poller(), {}
        for name, contact in guards.items():
            try:
                socket = sockets.enter_context(protocol.connect(context, contact))
            except (zmq.ZMQError, RunError):
                continue  # one bad address must not keep a stop from the rest
            protocol.send(socket, order)
            poller.register(socket, zmq.POLLIN)
            waiting[socket] = name
        deadline = time.monotonic() + patience
        while len(answers) < len(waiting) and (left := deadline - time.monotonic()) > 0:
            for socket, _ in poller.poll(int(1000 * left) + 1):
                for _route, status in protocol.receive(socket, protocol.STATUSES):
                    answers[waiting[socket]] = status
    return answers
