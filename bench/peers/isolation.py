"""Keep the peers off every real network, whatever their own settings do."""

import os
import shutil
import socket
import sys

ENTERED = "MARCNET_BENCH_NAMESPACE"


def require_loopback_only() -> None:
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(
            f"Peers run only in a loopback-only network namespace, and this one has "
            f"{', '.join(interfaces)}. Start them with bench/against_peers.py."
        )


def enter_namespace() -> None:
    """Run this command again in a network namespace of its own, unless it is already there."""
    if ENTERED not in os.environ:
        if not (shutil.which("unshare") and shutil.which("ip")):
            sys.exit("The comparison needs Linux, with `unshare` (util-linux) and `ip` (iproute2).")
        unshare = ["unshare", "--map-root-user", "--net", "--mount"]
        # Shared memory of its own, so that what killed peers leave there goes with it.
        prepare = 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
        command = [*unshare, "sh", "-c", prepare, "sh", sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {ENTERED: "1"})
    require_loopback_only()
