"""Stops cars from the machine that they are wired to. It needs no key, and no known run.

The lab computer calls `visit`, which on a host runs `python -m marcnet.vehicles.station.halt`.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from ipaddress import ip_address
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from marcnet.errors import RunError
from marcnet.fleet import ssh
from marcnet.fleet.paths import FOLDER, fleet_name, folder_name
from marcnet.runtime.blocking import in_thread
from marcnet.topology.resolved import Topology, from_plain, to_plain
from marcnet.vehicles.boards import board_class, load_board
from marcnet.vehicles.boards.port import Port, open_serial
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.protocol import Order, Status
from marcnet.vehicles.safety.standby import Standby, claimed
from marcnet.vehicles.settings import Car, settings_of
from marcnet.vehicles.station import orders
from marcnet.vehicles.station.running import find_running

Action = Literal["stop", "release", "report"]  # all but a release zero a board that has no guard

_PATIENCE = 1.0  # seconds, for a guard on the same machine
# Any install will do, since the file may have another name on somebody else's laptop.
_ON_HOST = f"""
for release in "$HOME/{FOLDER}/fleets/$1/current" "$HOME"/{FOLDER}/fleets/*/current; do
    if [ -e "$release/code/marcnet/vehicles/station/halt.py" ]; then
        exec "$release/venv/bin/python" -I -m marcnet.vehicles.station.halt "$release"
    fi
done
echo 'this marcnet is not installed there; run `marcnet deploy`' >&2
exit 1
"""


class Found(Struct):
    """What was found of one car. With neither field, it has no guard, and its board got zero."""

    status: Status | None = None  # its guard's
    error: str | None = None


class Visit(Struct):
    cars: dict[str, Found]
    address: str | None = None  # at which SSH reached the host, if that was over IPv4


class _Request(Struct):
    topology: Topology
    names: list[str]
    action: Action


def by_host(topology: Topology, names: list[str]) -> dict[str | None, list[str]]:
    """None is this machine."""
    hosts: dict[str | None, list[str]] = {}
    for name in names:
        hosts.setdefault(topology.site(topology.graph.index[name]).host, []).append(name)
    return hosts


async def visit(topology: Topology, host: str | None, names: list[str], action: Action) -> Visit:
    """Carry an order out for these cars of one host. A failure is in the answer, for each car."""
    if host is None:
        return Visit(await in_thread(lambda: _carry_out(topology, names, action)))
    code = topology.code and replace(topology.code, pickled={})  # no pickle leaves this machine
    request = _Request(replace(topology, code=code), names, action)
    command = ["sh", "-c", _ON_HOST, "sh", folder_name(fleet_name(topology.source))]
    try:
        sent = msgspec.json.encode(request, enc_hook=to_plain)
        output = await ssh.run(host, command, [sent], timeout=30, fresh=True)
        answer = msgspec.json.decode(output.rstrip().rpartition(b"\n")[2], type=Visit)
        return Visit({name: answer.cars[name] for name in names}, _routable(answer.address))
    except (RunError, msgspec.DecodeError, KeyError) as error:
        return Visit({name: Found(error=str(error)) for name in names})


def zero_board(car: Car, force: bool = False) -> str | None:
    """Write zero to a real car's board. Returns why that failed, if it did."""
    try:
        if car.port:
            board = load_board(car.board)
            with open_serial(car.port, board.baud, force) as device:
                Port(device.fileno(), car.port, board).halt()
        elif board_class(car.board).has_own_io():
            with nullcontext() if force else claimed(car):
                Standby(car, halts=True).close()
    except Exception as error:  # a user's codec may raise anything, and other cars are waiting
        return str(error) or type(error).__name__
    return None


def _carry_out(topology: Topology, names: list[str], action: Action) -> dict[str, Found]:
    cars, fleet = settings_of(topology)

    def for_car(name: str) -> Found:
        topology.use_code()  # in this thread
        guards = _guards_of(name, None if cars.emulated else fleet[name])
        answers = orders.ask(guards, Order(action), _PATIENCE)
        if answers and action == "stop":  # for a lab computer that cannot ask the tracker itself
            heard = {each: guards[each] for each in answers}
            answers |= orders.ask(heard, Order("report"), cars.stands_after + 1, orders.is_at_rest)
        if answers or action == "release" or cars.emulated:
            return Found(next(iter(answers.values()), None))
        return Found(error=zero_board(fleet[name], force=action == "stop"))

    with ThreadPoolExecutor(len(names)) as threads:
        return dict(zip(names, threads.map(for_car, names), strict=True))


def _guards_of(name: str, car: Car | None) -> dict[str, Contact]:
    """Those on this machine that may have this car, in whoever's run and under whatever name.

    An emulated car, given as None, is known by its name alone.
    """
    guards = {}
    for _, running in find_running():
        for other, contact in running.guards.items():
            if car:
                same = other in running.fleet and running.fleet[other].robot == car.robot
            else:
                same = other == name and not running.real
            if same and not contact.key:
                guards[contact.address] = contact
    return guards


def _routable(address: str | None) -> str | None:
    try:
        parsed = ip_address(address or "")
    except ValueError:
        return None
    return address if parsed.version == 4 and not parsed.is_loopback else None


def main() -> None:
    from marcnet.fleet.remote_host import relocated

    request = msgspec.json.decode(sys.stdin.buffer.read(), type=_Request, dec_hook=from_plain)
    topology = relocated(request.topology, Path(sys.argv[1]).resolve())
    found = _carry_out(topology, request.names, request.action)
    ends = os.environ.get("SSH_CONNECTION", "").split()
    print(f"\n{msgspec.json.encode(Visit(found, ends[2] if ends else None)).decode()}")


if __name__ == "__main__":
    main()
