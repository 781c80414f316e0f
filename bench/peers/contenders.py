"""The rows of the comparison, and how each is started."""

import json
import math
import shutil
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from .workload import DEGREE, Job, Ring

ROOT = Path(__file__).resolve().parents[2]
MARCNET = ROOT / ".venv/bin/marcnet"
PEERS_ENVIRONMENT = ROOT / ".venv-peers"


@dataclass(frozen=True)
class Contender:
    name: str
    steps: int  # Of all agents together: about a second's work on two cores.

    def rounds(self, agents: int) -> int:
        return max(100, self.steps // agents)

    def runs(self, ring: Ring | None) -> bool:
        """None is the round trip."""
        raise NotImplementedError


@dataclass(frozen=True)
class Marcnet(Contender):
    behavior: str
    noise: float = 0.0

    def runs(self, ring: Ring | None) -> bool:
        return not self.noise or bool(ring and ring.agents <= 50 and ring.size == 1)

    def topology(self, agents: int, rounds: int) -> str:
        return (
            f'seed = 1\n[run]\nmode = "lockstep"\nrounds = {rounds}\n'
            f'[graph]\ngenerator = {{ kind = "ring", n = {agents}, k = {DEGREE} }}\n'
            f"[links]\nnoise = {self.noise}\n"
            f'[defaults]\nbehavior = "{self.behavior}"\nprocess_noise = {self.noise}\n'
        )


@dataclass(frozen=True)
class Peer(Contender):
    """A peer without a launcher: each agent is a fresh interpreter, and all start at once."""

    module: str
    package: str
    trips: int = 3000
    most_repeated_agents: float = math.inf  # A larger ring runs only once.
    most_agents: int = 200

    def runs(self, ring: Ring | None) -> bool:
        return not ring or (ring.agents <= self.most_agents and ring.size == 1)

    def version(self) -> str | None:
        folders = [str(path) for path in PEERS_ENVIRONMENT.glob("lib/python*/site-packages")]
        return next((d.version for d in distributions(name=self.package, path=folders)), None)

    def missing(self) -> str | None:
        return None if self.version() else self.package

    def program(self, job: Job) -> list[str]:
        python = PEERS_ENVIRONMENT / "bin/python"
        return [str(python), "-m", "peers", self.module, json.dumps(job._asdict())]

    def commands(self, job: Job) -> list[list[str]]:
        return [[*self.program(job), str(index)] for index in range(job.agents)]


class ForkingPeer(Peer):
    def commands(self, job: Job) -> list[list[str]]:
        return [self.program(job)]


class Floor(ForkingPeer):
    def runs(self, ring: Ring | None) -> bool:
        return bool(ring and (ring.size == 1 or self.name == "lean"))


@dataclass(frozen=True)
class MpiPeer(Peer):
    transport: str = "vader"  # Open MPI's name for shared memory.

    def missing(self) -> str | None:
        return super().missing() if shutil.which("mpirun") else "Open MPI"

    def commands(self, job: Job) -> list[list[str]]:
        settings = {
            "pml": "ob1",
            "btl": f"{self.transport},self",
            "btl_tcp_if_include": "lo",
            "oob_tcp_if_include": "lo",
            "btl_vader_backing_directory": job.folder,  # Removed with the run.
        }
        options = [word for pair in settings.items() for word in ("--mca", *pair)]
        # Everyone is root in the namespace. Oversubscribed ranks yield the core while they wait.
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(job.agents)]
        return [[*mpirun, *options, *self.program(job)]]


CONTENDERS: list[Marcnet | Peer] = [
    Marcnet("marcnet", 40_000, "average"),
    Floor("lean", 40_000, "lean_peer", "msgspec"),
    Floor("bare", 40_000, "bare_peer", "pyzmq"),
    Peer("zenoh", 20_000, "zenoh_peer", "eclipse-zenoh"),
    Peer("zmq.asyncio", 10_000, "zmq_asyncio_peer", "pyzmq"),
    Marcnet("q-consensus", 20_000, "q-consensus", noise=0.01),
    Peer("cyclone", 15_000, "cyclone_peer", "cyclonedds"),
    ForkingPeer("osbrain", 20_000, "osbrain_peer", "osbrain"),
    Marcnet("trust", 15_000, "trust", noise=0.01),
    # Its imports take 20 s at 50 agents, too long to repeat, and 200 would need 13 GB.
    MpiPeer("disropt", 8_000, "disropt_peer", "disropt", most_repeated_agents=10, most_agents=50),
    MpiPeer("mpi-tcp", 40_000, "mpi_peer", "mpi4py", trips=10_000, transport="tcp", most_agents=50),
    MpiPeer("mpi-shm", 150_000, "mpi_peer", "mpi4py", trips=10_000, most_agents=50),
    Peer("iceoryx2", 60_000, "iceoryx_peer", "iceoryx2", most_agents=50),
]
