"""What a host is, whether marcnet can run there, and the address at which others reach it."""

from collections.abc import Sequence
from ipaddress import IPv4Address, ip_address

import msgspec

from marcnet.errors import RunError
from marcnet.fleet import ssh
from marcnet.fleet.wheels import OLDEST_GLIBC, Target

_LEAST_FREE = 20 * 10**6  # bytes


class Facts(msgspec.Struct, frozen=True):
    system: str
    machine: str
    bits: int
    python: str
    glibc: str | None
    user: str
    home: str
    instance: str  # the same under each of a machine's names, until it reboots
    reached_at: str  # the host's end of the SSH connection
    interfaces: list[list[str]]
    power_saving: list[str]
    denied_ports: list[str]
    lingering: bool  # whether the user's services run while nobody is logged in
    free_bytes: int = 2**40  # on the disk that takes the logs

    @property
    def is_full(self) -> bool:
        return self.free_bytes < _LEAST_FREE

    @property
    def target(self) -> Target:
        return Target(self.machine, self.python, self.glibc or "")

    @property
    def address(self) -> str:
        """The IPv4 address at which other hosts reach this one.

        The host says where SSH arrived, so aliases, `.local` names and jump hosts need no lookup.
        If that was over IPv6 or a tunnel, the same interface's address serves, or else another's.
        """
        arrival = self.reached_at.partition("%")[0].removeprefix("::ffff:")
        nearest_first = sorted(self.interfaces, key=lambda addresses: arrival not in addresses)
        candidates = [arrival, *(address for each in nearest_first for address in each)]
        ipv4 = [a for a in map(ip_address, filter(None, candidates)) if isinstance(a, IPv4Address)]
        return str(min(ipv4, key=lambda address: address.is_loopback, default="127.0.0.1"))

    def obstacle(self) -> str | None:
        """Why marcnet cannot run here, if it cannot."""
        if self.bits != 64 or self.machine.startswith(("armv", "i686")):
            return (
                f"it runs a 32-bit system (kernel {self.machine}), for which NumPy and pyzmq "
                "publish no wheels; install the 64-bit Raspberry Pi OS"
            )
        if self.system != "Linux" or not self.glibc:
            return f"it runs {self.system} without glibc; use a Linux such as Raspberry Pi OS"
        if int(self.glibc.split(".")[1]) < OLDEST_GLIBC:
            return f"its glibc {self.glibc} is too old for any wheel; upgrade its system"
        return None

    def warnings(self) -> list[str]:
        """What will hamper a run, each with its remedy."""
        dozing = [
            f"Wi-Fi power saving on {name} delays messages; run `sudo iw dev {name} set "
            "power_save off`, or the script from `marcnet example prepare-pi` to keep it off"
            for name in self.power_saving
        ]
        denied = [
            f"{self.user} may not open {port}; run `sudo usermod -aG dialout {self.user}` "
            "and reboot"
            for port in self.denied_ports
        ]
        full = f"its disk is full ({self.free_bytes / 1e6:.0f} MB free); try `marcnet logs`"
        return [full] * self.is_full + dozing + denied


async def read_facts(host: str, ports: Sequence[str] = ()) -> Facts:
    """Ask a host about itself, and about these serial ports beside its USB ones.

    A host that cannot run marcnet is a RunError.
    """
    answer = await ssh.run_script(host, "facts", {"ports": list(ports)})
    facts = msgspec.json.decode(answer, type=Facts)
    if obstacle := facts.obstacle():
        raise RunError(f"host {host}: {obstacle}")
    return facts
