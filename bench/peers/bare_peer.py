"""The floor, bare: eight bytes a message, and a mean in plain Python."""

from struct import Struct

from .floor import Socket, fork_agents, receive, send
from .workload import DEGREE, Averager, Job


def loop(agent: Averager, publisher: Socket, subscribers: list[Socket]) -> None:
    pack, unpack = Struct("d").pack, Struct(f"{DEGREE}d").unpack
    for _ in range(agent.job.rounds):
        send(publisher, pack(agent.state))
        heard = unpack(b"".join(map(receive, subscribers)))
        agent.step((agent.state + sum(heard)) / (DEGREE + 1))


def run(job: Job) -> None:
    fork_agents(job, loop)
