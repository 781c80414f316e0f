"""The process that forks and minds one machine's agents: `python -m marcnet.runtime.host`.

It imports once what they need and has no thread and no ZeroMQ context, so a fork is safe, quick
and shares its memory. It takes orders on standard input, and stops its agents when that ends.
`fleet/remote_host.py` is its counterpart on other machines.
"""

import math
import os
import signal
import sys
import time
import traceback
from contextlib import ExitStack
from typing import Self

from marcnet.errors import RunError
from marcnet.runtime.control import Alive, Bound, Failure, Go, Launch, Order, Prepare, read_order
from marcnet.runtime.pipes import LineReader, readable
from marcnet.runtime.supervisor import Supervisor, send
from marcnet.topology.devices import ByAgent

_ALIVE_EVERY = 0.2


class Host:
    """Use it in `with`: however the block ends, the agents are stopped, and an error is a reply."""

    def __init__(self, replies: int, watched: bool = True) -> None:
        """It is `watched` if a coordinator waits for its replies."""
        self._replies, self._cleanup = replies, ExitStack()
        self._alive_due = 0.0 if watched else math.inf
        self.supervisor: Supervisor | None = None
        self.told_to_stop = False
        signal.signal(signal.SIGTERM, self._on_signal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if isinstance(error, RunError | OSError):
            send(self._replies, Failure(str(error)))
        elif error:
            trace = "".join(traceback.format_exception(error))
            send(self._replies, Failure(f"the host process failed:\n{trace}"))
        with self._cleanup:  # what the agents use outlasts them
            if self.supervisor:
                self.supervisor.stop()
        return True

    def _on_signal(self, *_: object) -> None:
        self.told_to_stop = True

    def obey(self, order: Order) -> None:
        if isinstance(order, Prepare):
            self.prepare(order, {})
        elif self.supervisor and isinstance(order, Launch):
            self.supervisor.launch(order)
        elif self.supervisor and isinstance(order, Go):
            self.supervisor.go()

    def prepare(self, order: Prepare, contacts: ByAgent) -> None:
        self.supervisor = Supervisor(order, self._replies, self._cleanup)
        send(self._replies, Bound(self.supervisor.addresses, contacts))

    def tend(self, orders: LineReader | None = None) -> list[Order]:
        """Mind the agents for a moment, and return the orders that came."""
        supervisor = self.supervisor
        ready = readable([r for r in (orders, supervisor and supervisor.reports) if r], 0.05)
        if supervisor:
            supervisor.relay()
            supervisor.reap()
            if not ready:
                supervisor.watch_for_stalls()
            if time.monotonic() > self._alive_due:
                self._alive_due = time.monotonic() + _ALIVE_EVERY
                send(self._replies, Alive(supervisor.round))
        return list(map(read_order, orders.read())) if orders and orders in ready else []


def take_streams() -> tuple[LineReader, int]:
    """Standard input and output, for orders and replies: what a behavior prints is neither."""
    orders, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return LineReader(orders), replies


def main() -> None:
    orders, replies = take_streams()
    with Host(replies) as host:
        while not (orders.ended or host.told_to_stop):
            for order in host.tend(orders):
                host.obey(order)
    os._exit(0)  # unloading torch and the like would only keep the user waiting


if __name__ == "__main__":
    main()
