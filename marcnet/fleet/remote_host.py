"""The host process on another machine: `python -m marcnet.fleet.remote_host RELEASE FOLDER`.

Its orders end when SSH does. Once the agents have started, that does not stop them: SIGTERM does.
"""

import os
import sys
import time
from pathlib import Path

from marcnet.errors import RunError
from marcnet.fleet.keys import read_keys
from marcnet.fleet.paths import path_on_host
from marcnet.records.folder import write_manifest
from marcnet.runtime.control import Launch, Order, Prepare
from marcnet.runtime.host import Host, take_streams
from marcnet.runtime.roster import ENDED
from marcnet.topology.devices import ByAgent
from marcnet.topology.resolved import Topology
from marcnet.transport.keys import Keyring

LINGER = 60.0  # seconds for which finished agents still serve their last values


def relocated(topology: Topology, release: Path) -> Topology:
    topology = topology.moved(lambda path: str(release / path_on_host(Path(path))))
    topology.use_code()
    return topology


class RemoteHost(Host):
    """Completes each order with what only this machine knows: its paths, secrets and devices."""

    def __init__(self, release: Path, folder: Path, replies: int, watched: bool = True) -> None:
        super().__init__(replies, watched)
        self._release, self._folder = release, folder
        self._plans: ByAgent = {}

    def prepare(self, order: Prepare, contacts: ByAgent) -> None:
        write_manifest(self._folder, "up", order.topology, {})
        topology = order.topology = relocated(order.topology, self._release)
        order.folder, order.secret = (
            str(self._folder),
            read_keys(self._release / "keys.json").secret,
        )
        names = sorted(
            {topology.names[agent] for agent in order.agents} & {*topology.device_agents}
        )
        if names and (devices := topology.open_devices()):
            serving = devices.serve(names, order.interface, Keyring(order.public, order.secret))
            contacts, self._plans = self._cleanup.enter_context(serving)
        super().prepare(order, contacts)

    def obey(self, order: Order) -> None:
        if isinstance(order, Launch):
            order.devices = self._plans
        super().obey(order)

    def stay(self) -> None:
        """Until told to stop, or until the agents have all ended."""
        supervisor, busy_at = self.supervisor, time.monotonic()
        while supervisor and not self.told_to_stop and time.monotonic() - busy_at < LINGER:
            self.tend()
            if (
                supervisor.stages == {"died"} and not supervisor.is_alive
            ):  # one unreaped may restart
                return
            if not supervisor.stages.issubset(ENDED):
                busy_at = time.monotonic()


def main() -> None:
    release, folder = map(Path, sys.argv[1:])
    orders, replies = take_streams()
    with RemoteHost(release, folder, replies) as host:
        while not (host.told_to_stop or (host.supervisor and host.supervisor.started)):
            if orders.ended:
                raise RunError("the connection was lost before the start")
            for order in host.tend(orders):
                host.obey(order)
        host.stay()
    os._exit(0)


if __name__ == "__main__":
    main()
