"""What the coordinator and a host process say to each other: one JSON object a line."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from marcnet.topology.resolved import Topology, from_plain, to_plain

_CROWD = 100  # agents that one machine carries before its time-outs are stretched


class Timing(Struct, frozen=True):
    pulse: float  # between keep-alives, and between looks at who is alive
    deadline: float  # of silence, after which a neighbor is given up

    @classmethod
    def for_run(cls, deadline: float | None, agents_per_host: int) -> "Timing":
        stretch = max(1.0, agents_per_host / _CROWD)
        deadline = deadline or stretch
        return cls(min(0.1 * stretch, deadline / 5), deadline)

    @property
    def redial(self) -> float:
        return 4 * self.pulse

    @property
    def patience(self) -> float:
        """How long a live neighbor may take over one round."""
        return 10 * self.deadline

    @property
    def absence(self) -> float:
        """How long the coordinator waits for a machine that is out of touch."""
        return 30 * self.deadline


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
    cars: dict[str, dict[str, Any]] = {}  # each a `vehicles.wire.Plan`


class Go(Struct, tag=True):
    pass


class Bound(Struct, tag=True):
    addresses: dict[str, str]


class CarsBound(Struct, tag=True):
    """From another machine, before `Bound`: where its guards listen, and its emulator if any."""

    guards: dict[str, str]
    world: str | None = None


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
Reply = Bound | CarsBound | Report | Failure

read_order = msgspec.json.Decoder(Order, dec_hook=from_plain).decode
read_reply = msgspec.json.Decoder(Reply).decode


def as_line(message: Order | Reply) -> bytes:
    return msgspec.json.encode(message, enc_hook=to_plain) + b"\n"
