"""iceoryx2, a ceiling for one machine: shared memory, polled by agents that yield their core."""

import ctypes
import os
import time
from pathlib import Path
from typing import Any

import iceoryx2

from .workload import POLL_SECONDS, Job, Message


class State(ctypes.Structure):
    _fields_ = (("sender", ctypes.c_int32), ("round", ctypes.c_int32), ("value", ctypes.c_double))


def run(job: Job, index: int) -> None:
    agent, config = job.agent(index), iceoryx2.config.default()
    iceoryx2.set_log_level(iceoryx2.LogLevel.Error)
    config.global_cfg.root_path = iceoryx2.Path.new(job.folder)
    config.global_cfg.prefix = iceoryx2.FileName.new(Path(job.folder).name)
    builder = iceoryx2.NodeBuilder.new().config(config)
    node = builder.signal_handling_mode(iceoryx2.SignalHandlingMode.Disabled).create(
        iceoryx2.ServiceType.Ipc
    )

    def topic(sender: int) -> Any:
        service = node.service_builder(iceoryx2.ServiceName.new(f"state{sender}"))
        # On this ring a sender can get a third of its length ahead.
        return service.publish_subscribe(State).subscriber_max_buffer_size(job.agents + 16)

    publisher = topic(index).create().publisher_builder().create()
    job.meet("offered")
    subscribers = [topic(source).open().subscriber_builder().create() for source in agent.sources]

    def publish(messages: list[Message]) -> None:
        for message in messages:
            publisher.send_copy(State(*message))

    def read() -> None:
        for subscriber in subscribers:
            while (sample := subscriber.receive()) is not None:
                state = sample.payload().contents
                publish(agent.hear(state.sender, state.round, state.value))

    for greeting in agent.greetings():
        publish([greeting])
        time.sleep(POLL_SECONDS)
        read()
    publish(agent.start())
    while agent.round < job.rounds:
        read()
        os.sched_yield()
    job.meet("done")  # Returning would take away what late neighbors have yet to read.
