"""The runtime at its edges: many seeds, a million rounds, a thousand agents, and sudden ends.

python bench/endurance.py [seeds] [million] [thousand] [endings] [ticks] [awaited]
"""

import asyncio
import json
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from timing import TOPOLOGIES, marcnet

from marcnet import load

FIG1 = TOPOLOGIES / "fig1.toml"
STUCK = """
import marcnet
class Stuck(marcnet.Behavior):
    def step(self, state, inbox):
        while True: pass
"""


def ring(agents: int, rounds: int) -> str:
    return (
        f'run = {{ mode = "lockstep", rounds = {rounds} }}\ndefaults.behavior = "average"\n'
        f'graph.generator = {{ kind = "ring", n = {agents}, k = 3 }}'
    )


@contextmanager
def up(topology: str, **settings: object) -> Iterator[tuple[psutil.Popen, Path]]:
    """Yields the coordinator and the run folder, once the agents have booted."""
    with TemporaryDirectory() as folder:
        Path(folder, "topology.toml").write_text(topology)
        Path(folder, "stuck.py").write_text(STUCK)
        command = marcnet("up", "topology.toml", "--out=run", **settings)
        with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as coordinator:
            try:
                while not Path(folder, "run/run.json").exists() and coordinator.poll() is None:
                    time.sleep(0.01)
                yield coordinator, Path(folder, "run")
            finally:
                if coordinator.poll() is None:
                    coordinator.kill()


def seeds() -> None:
    summaries = []
    for seed in range(1, 21):
        with up(FIG1.read_text(), seed=seed) as (coordinator, run):
            coordinator.wait()
            summaries.append(load(run).summary)
    honest = [a for summary in summaries for a in summary["agents"].values() if not a["faulty"]]
    given = sorted(w for agent in honest for name, w in agent["weights"].items() if name in "01")
    print(
        f"fig1 agreed in {sum(each['agreed'] for each in summaries)} of 20 seeds; weight from "
        f"a random agent: median {given[len(given) // 2]:.3f}, largest {given[-1]:.3f}"
    )


def million() -> None:
    with up(ring(4, 1_000_000)) as (coordinator, run):
        agent = psutil.Process(json.loads((run / "run.json").read_text())["agents"]["0"]["pid"])
        samples = []
        while time.sleep(1) or agent.is_running():
            samples.append([each.memory_info().rss / 2**20 for each in (agent, coordinator)])
        coordinator.wait()
        summary = load(run).summary
    (early, early_lead), (late, late_lead) = samples[1], samples[-2]
    print(
        f"{summary['agents']['0']['rounds']:,} rounds in {len(samples)} s. Resident MiB, early and "
        f"late: agent {early:.1f}, {late:.1f}; coordinator {early_lead:.1f}, {late_lead:.1f}"
    )


def thousand() -> None:
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with up(ring(1000, 100)) as (coordinator, run):
        status = coordinator.wait()
        summary = load(run).summary
    finished = sum(agent["rounds"] == 100 for agent in summary["agents"].values())
    print(
        f"{finished} of 1,000 agents finished (status {status}), {summary['deadlines_fired']} "
        f"deadlines: boot {summary['boot_seconds']:.1f} s, {summary['rounds_per_second']:.1f} Hz"
    )


def endings() -> None:
    stuck = {"run__rounds": 100_000, "agents__9__behavior": "stuck.py:Stuck"}
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
        with up(FIG1.read_text(), **stuck) as (coordinator, run):
            time.sleep(1.5)
            family, began = coordinator.children(recursive=True), time.monotonic()
            coordinator.send_signal(ending)
            coordinator.wait()
            while any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family):
                time.sleep(0.005)
            seconds, rounds = time.monotonic() - began, load(run).agent(3).round[-1]
        print(
            f"{ending.name}, one agent stuck: all gone in {seconds:.2f} s; {rounds} rounds logged"
        )


def ticks() -> None:
    """The processor time of an async step, in all of an agent's threads."""
    with up(ring(50, 1000), run__mode="async", run__rate=200) as (coordinator, run):
        agents = json.loads((run / "run.json").read_text())["agents"].values()
        threads = [t for each in agents for t in Path(f"/proc/{each['pid']}/task").iterdir()]
        spent = []
        for seconds in (1, 3):
            time.sleep(seconds)
            spent.append(sum(int((t / "schedstat").read_text().split()[0]) for t in threads))
        coordinator.wait()
        rate = load(run).summary["rounds_per_second"]
    step = (spent[1] - spent[0]) / 1000 / (3 * 50 * rate)
    print(f"50 agents at {rate:.1f} Hz: {step:.1f} µs of processor time for each step")


def awaited() -> None:
    """Two runs in the caller's loop: its longest stall, and how soon a cancel ends them."""
    from marcnet import start

    async def run(folder: Path, under_way: asyncio.Barrier) -> None:
        async with start(FIG1, {"run.rounds": 100_000}, folder) as live:
            await asyncio.sleep(2)
            await under_way.wait()
            await live.wait()

    async def main(folder: str) -> None:
        stalls, under_way = [], asyncio.Barrier(3)

        async def tick() -> None:
            while True:
                before = time.monotonic()
                await asyncio.sleep(0.001)
                stalls.append(time.monotonic() - before)

        ticking = asyncio.create_task(tick())
        runs = [asyncio.create_task(run(Path(folder, name), under_way)) for name in "ab"]
        await under_way.wait()
        began = time.monotonic()
        for each in runs:
            each.cancel()
        await asyncio.wait(runs)
        ticking.cancel()
        print(
            f"longest stall {max(stalls) * 1000:.0f} ms; {time.monotonic() - began:.2f} s after "
            f"a cancel, {len(psutil.Process().children(recursive=True))} processes were left"
        )

    with TemporaryDirectory() as folder:
        asyncio.run(main(folder))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (seeds, million, thousand, endings, ticks, awaited)}
    for name in sys.argv[1:] or parts:
        parts[name]()
