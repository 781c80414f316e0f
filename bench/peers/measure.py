"""One run of one contender, checked, as named figures."""

import json
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .contenders import MARCNET, Marcnet, Peer
from .process import LIMIT_SECONDS, Processes, RunFailed
from .workload import DEGREE, EARLY_ROUND, Job, Ring, initial_state

Figures = dict[str, float]


def expected_states(agents: int, rounds: int) -> NDArray[np.float64]:
    weights = np.mean([np.roll(np.eye(agents), -k, axis=1) for k in range(DEGREE + 1)], axis=0)
    initial = np.array([initial_state(index) for index in range(agents)])
    return np.asarray(np.linalg.matrix_power(weights, rounds) @ initial)


def verify(what: str, states: ArrayLike, expected: ArrayLike) -> None:
    error = np.max(np.abs(np.subtract(states, expected)))
    if not error < 1e-9:
        raise RunFailed(f"{what} differ from NumPy's by {error:.2g}")


def peer_ring(peer: Peer, ring: Ring, folder: Path) -> Figures:
    agents = ring.agents
    job = Job(agents, peer.rounds(agents), str(folder), LIMIT_SECONDS, size=ring.size)
    with Processes(peer.commands(job), folder) as run:
        run.wait_until(lambda: job.all_reached("finished"))
        pss = run.pss_mib(agents)
    results = [json.loads(job.result_file(index).read_text()) for index in range(agents)]
    for key, rounds in (("early_state", EARLY_ROUND), ("final_state", job.rounds)):
        states = [result[key] for result in results]
        verify(f"the states of round {rounds}", states, expected_states(agents, rounds))
    seconds = median(result["last_step"] - result["first_step"] for result in results)
    return {
        "rounds_per_second": (job.rounds - 1) / seconds,
        "boot_seconds": max(result["first_step"] for result in results) - run.started,
        "pss_mib": pss,
    }


def peer_round_trip(peer: Peer, folder: Path) -> dict[str, Figures]:
    job = Job(2, peer.trips, str(folder), LIMIT_SECONDS, round_trip=True)
    with Processes(peer.commands(job), folder) as run:
        run.wait_until(lambda: job.all_reached("finished"))
    result = json.loads(job.result_file(0).read_text())
    verify("the echoed values", result["final_state"], initial_state(0) + job.rounds)
    warm = result["seconds"][job.rounds // 10 :]
    p50, p99 = np.percentile(warm, [50, 99]) * 1e6
    return {peer.name: {"p50_us": float(p50), "p99_us": float(p99)}}


def marcnet_ring(row: Marcnet, ring: Ring, folder: Path) -> Figures:
    agents, rounds = ring.agents, row.rounds(ring.agents)
    with marcnet_up(row, ring, rounds, folder / "timed") as run:
        summary = json.loads(run.output())
    ended: dict[str, Any] = summary["agents"]
    if [agent["rounds"] for agent in ended.values()] != [rounds] * agents:
        raise RunFailed(f"not all of {agents} agents ran {rounds} rounds")
    figures = {key: float(summary[key]) for key in ("rounds_per_second", "boot_seconds")}
    if row.noise:
        return figures
    states = [ended[str(index)]["state"][0] for index in range(agents)]
    verify("the final states", states, expected_states(agents, rounds))
    if agents > 50 or ring.size > 1:
        return figures
    return figures | {"pss_mib": marcnet_memory(row, agents, folder / "weighed")}


def marcnet_memory(row: Marcnet, agents: int, folder: Path) -> float:
    """In a run of its own: marcnet's agents leave when done, and reading PSS slows them."""
    with marcnet_up(row, Ring(agents), 20 * row.rounds(agents), folder) as run:
        run.wait_until((folder / "run/run.json").exists)
        time.sleep(1)  # As long as a peer has run when it is weighed; forked pages get copied.
        return run.pss_mib(agents)


def marcnet_up(row: Marcnet, ring: Ring, rounds: int, folder: Path) -> Processes:
    folder.mkdir()
    agents, size = ring
    initial = "".join(
        f"[agents.{i}]\ninitial = {[initial_state(i)] * size}\n" for i in range(agents)
    )
    (folder / "ring.toml").write_text(row.topology(agents, rounds) + initial)
    return Processes([[str(MARCNET), "up", "ring.toml", "--json", "--out", "run"]], folder)


def marcnet_round_trip(folder: Path) -> dict[str, Figures]:
    with Processes([[str(MARCNET), "bench", "--json", "--only", "latency"]], folder) as run:
        rows = json.loads(run.output())["latency"]
    # ipc is what agents on one host use, so it stands for marcnet.
    names = {"ipc": "marcnet", "tcp": "marcnet-tcp", "curve": "marcnet-curve"}
    return {
        names[row["transport"]]: {key: float(row[key]) for key in ("p50_us", "p99_us")}
        for row in rows
        if row["bytes"] == 8
    }
