"""The process that forks and minds one machine's agents: `python -m marcnet.runtime.host`.

It imports once what they need and has no thread and no ZeroMQ context, so a fork is safe, quick
and shares its memory. It takes orders on standard input, and stops its agents when that ends.
`fleet/resident.py` is its counterpart on other machines.
"""

import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from marcnet.errors import RunError
from marcnet.runtime.control import Failure, Go, Launch, Order, Prepare, read_order
from marcnet.runtime.pipes import LineReader, readable
from marcnet.runtime.supervisor import Supervisor, send


class Host:
    def __init__(self, replies: int, private: Path) -> None:
        self._replies, self._private = replies, private
        self.supervisor: Supervisor | None = None
        self.told_to_stop = False
        signal.signal(signal.SIGTERM, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.told_to_stop = True

    def obey(self, order: Order) -> None:
        if isinstance(order, Prepare):
            self.supervisor = Supervisor(order, self._replies, self._private)
        elif self.supervisor and isinstance(order, Launch):
            self.supervisor.launch(order)
        elif self.supervisor and isinstance(order, Go):
            self.supervisor.go()

    def tend(self, orders: LineReader | None = None) -> list[Order]:
        """Mind the agents for a moment, and return the orders that came."""
        supervisor = self.supervisor
        ready = readable(
            [each for each in (orders, supervisor and supervisor.reports) if each], 0.05
        )
        if supervisor:
            supervisor.relay()
            supervisor.reap()
            if not ready:
                supervisor.watch_for_stalls()
        return list(map(read_order, orders.read())) if orders and orders in ready else []


@contextmanager
def hosting(replies: int) -> Iterator[Host]:
    """However the block ends, the agents are stopped, and an error becomes a reply."""
    # Only this user can enter the folder, so only this user can reach the agents' sockets.
    with tempfile.TemporaryDirectory(prefix="marcnet-") as private:
        host = Host(replies, Path(private))
        try:
            yield host
        except RunError as error:
            send(replies, Failure(str(error)))
        except Exception:
            send(replies, Failure(f"the host process failed:\n{traceback.format_exc()}"))
        finally:
            if host.supervisor:
                host.supervisor.stop()


def take_streams() -> tuple[LineReader, int]:
    """Standard input and output, for orders and replies: what a behavior prints is neither."""
    orders, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return LineReader(orders), replies


def main() -> None:
    orders, replies = take_streams()
    with hosting(replies) as host:
        while not (orders.ended or host.told_to_stop):
            for order in host.tend(orders):
                host.obey(order)
    os._exit(0)  # unloading torch and the like would only keep the user waiting


if __name__ == "__main__":
    main()
