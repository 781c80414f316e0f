"""The floor, lean: it also decodes and checks each frame, averages in NumPy and logs each round."""

import time
from pathlib import Path
from struct import Struct

import msgspec
import numpy as np

from .floor import Socket, fork_agents, receive, send
from .workload import DEGREE, EARLY_ROUND, Averager, Job


class Frame(msgspec.Struct, array_like=True, gc=False):
    version: int
    epoch: int
    round: int
    flags: int
    value: bytes


encode, decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Frame).decode


def loop(agent: Averager, publisher: Socket, subscribers: list[Socket]) -> None:
    job, rows = agent.job, []
    state, weights = np.full(job.size, agent.state), np.full(DEGREE, 1 / (DEGREE + 1))
    size, weight_bytes = state.nbytes, weights.tobytes()
    buffer = bytearray(DEGREE * size)
    values = np.ndarray((DEGREE, job.size), np.float64, buffer)
    few, reported = Struct(f"{values.size}d").unpack, {0, EARLY_ROUND - 1, job.rounds - 1}
    with Path(job.folder, f"{agent.index}.log").open("wb") as log:
        for round in range(job.rounds):
            own, parts = state.tobytes(), []
            send(publisher, encode(Frame(1, 7, round, 0, own)))
            for subscriber in subscribers:
                frame = decode(receive(subscriber))
                if frame.round != round or frame.epoch != 7 or len(frame.value) != size:
                    raise ValueError(frame)
                parts.append(frame.value)
            buffer[:] = heard = b"".join(parts)
            if not (sum(map(abs, few(heard))) if size < 99 else np.vdot(values, values)) <= 1e100:
                raise ValueError(values)
            state = state + weights.dot(values - state)
            rows.append((round, time.monotonic(), own, weight_bytes, heard))
            if len(rows) == 512 or len(rows) * size > 2**18:
                log.write(encode(rows))
                rows.clear()
            if round in reported:
                agent.round = round
                agent.step(float(state[0]))


def run(job: Job) -> None:
    fork_agents(job, loop)
