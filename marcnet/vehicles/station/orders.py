"""Orders that go straight to the guards, past the coordinator and the agents."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress

import zmq
from msgspec.structs import replace

from marcnet.errors import RunError
from marcnet.vehicles.connections import Line
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.protocol import STATUSES, Order, Status

PATIENCE = 3.0  # seconds to wait for answers; an order takes effect as soon as it arrives
_RESEND = 0.01


def is_obeyed(order: Order, status: Status) -> bool:
    return {
        "stop": status.stopped,
        "release": not status.stopped,
        "arm": status.armed_for == order.bridge and not status.lapsed,
        "disarm": status.armed_for != order.bridge,
        "report": True,
    }[order.action]


def is_at_rest(_: Order, status: Status) -> bool:
    """Or has no pose, so that it is no use waiting."""
    return bool(status.standing) or status.pose is None


def command(
    guards: Mapping[str, Contact],
    order: Order,
    patience: float = PATIENCE,
    until: Callable[[Order, Status], bool] = is_obeyed,
) -> dict[str, Status]:
    """As `ask`, but raises RunError naming the cars that did not answer."""
    answers = ask(guards, order, patience, until)
    if silent := [name for name in guards if name not in answers]:
        raise RunError(f"no answer to {order.action!r} from car {', '.join(silent)}")
    return answers


def ask(
    guards: Mapping[str, Contact],
    order: Order,
    patience: float = PATIENCE,
    until: Callable[[Order, Status], bool] = is_obeyed,
) -> dict[str, Status]:
    """Send an order to all guards, again and again until each has obeyed. Gives their last word."""
    with zmq.Context() as context, ExitStack() as cleanup:
        lines: dict[str, Line[Status]] = {}
        for name, contact in guards.items():
            with suppress(zmq.ZMQError, RunError):  # one bad address must not keep it from the rest
                lines[name] = cleanup.enter_context(closing(Line(context, contact, STATUSES)))
        waiting, deadline = dict.fromkeys(lines, order), time.monotonic() + patience
        while waiting and (now := time.monotonic()) < deadline:
            for name, dated in waiting.items():
                lines[name].send(dated, now)
            time.sleep(_RESEND)
            for name, dated in list(waiting.items()):
                lines[name].listen(time.monotonic())
                if (answer := lines[name].answer) and until(order, answer):
                    del waiting[name]
                elif answer and dated.echo is None:  # once, so that a later stop outranks it
                    waiting[name] = replace(order, echo=answer.clock)
        return {name: line.answer for name, line in lines.items() if line.answer}
