"""What ZeroMQ allows: forked, pinned processes on marcnet's sockets, which survive no fault."""

import os
import signal
from collections.abc import Callable

import zmq

from .workload import Averager, Job

Socket = zmq.Socket[bytes]
Loop = Callable[[Averager, Socket, list[Socket]], None]

send, receive = zmq.backend.Socket.send, zmq.backend.Socket.recv


def fork_agents(job: Job, loop: Loop) -> None:
    for index in range(job.agents):
        if not os.fork():
            job.limit_this_process()
            _take_part(Averager(job, index), loop)


def _take_part(agent: Averager, loop: Loop) -> None:
    job, cores = agent.job, sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[agent.index * len(cores) // job.agents]])
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    context = zmq.Context()
    publisher = context.socket(zmq.XPUB)
    publisher.setsockopt(zmq.XPUB_VERBOSE, 1)
    publisher.bind(f"ipc://{job.folder}/{agent.index}")
    subscribers = [context.socket(zmq.SUB) for _ in agent.sources]
    for source, subscriber in zip(agent.sources, subscribers, strict=True):
        subscriber.subscribe(b"")
        subscriber.connect(f"ipc://{job.folder}/{source}")
    for _ in agent.targets:
        while not publisher.poll(10):
            for subscriber in subscribers:
                subscriber.poll(0)  # It sends its subscription only when it is used.
        publisher.recv()
    job.meet("linked")
    loop(agent, publisher, subscribers)
    signal.pause()
