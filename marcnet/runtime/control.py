"""What the coordinator and a host process say to each other: one JSON object a line."""

from typing import Literal

import msgspec
from msgspec import Struct

from marcnet.topology.devices import ByAgent
from marcnet.topology.resolved import Topology, from_plain, to_plain
from marcnet.transport.timing import Timing


class Prepare(Struct, tag=True):
    topology: Topology
    agents: list[int]  # those that this host runs
    folder: str
    timing: Timing
    import_path: list[str] = []
    log_levels: dict[str, int] = {}  # the caller's
    interface: str = "127.0.0.1"  # the address at which other machines reach this one
    public: dict[str, str] = {}  # CURVE keys, by name
    secret: dict[str, str] = {}


class Launch(Struct, tag=True):
    addresses: dict[str, str]  # an agent that is not among them takes no part
    devices: ByAgent = {}  # the plan of each


class Go(Struct, tag=True):
    pass


class Bound(Struct, tag=True):
    addresses: dict[str, str]
    devices: ByAgent = {}  # how to reach those on another machine


class Alive(Struct, tag=True):
    """Sent a few times a second, so that a host process that hangs is noticed."""

    round: int = 0  # of its median agent


Stage = Literal[
    "forked", "ready", "linked", "running", "stalled", "restarting", "finished", "stopped", "died"
]


class Report(Struct, tag=True):
    agent: int
    stage: Stage
    pid: int
    error: str | None = None
    done: bool = False  # its behavior ended the run before the last round


class Failure(Struct, tag=True):
    """The run cannot go on."""

    error: str


Order = Prepare | Launch | Go
Reply = Bound | Alive | Report | Failure

read_order = msgspec.json.Decoder(Order, dec_hook=from_plain).decode
read_reply = msgspec.json.Decoder(Reply).decode


def as_line(message: Order | Reply) -> bytes:
    return msgspec.json.encode(message, enc_hook=to_plain) + b"\n"
