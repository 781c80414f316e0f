"""What a car needs in memory, what encryption costs, and how soon a link recovers.

    python bench/fleet.py [--only memory encryption recovery] [--repeats 5]

`memory` and `recovery` make hosts in network namespaces, as the tests do, and so need root.
Exits 1 if a figure misses its target.
"""

import argparse
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

import marcnet
from tests.fleet.clocks import first_news, heard, partition, start_clocks
from tests.fleet.hosts import making_hosts

AGENT_MIB, ENCRYPTION_COST, RECOVERY_SECONDS = 50, 0.15, 0.5
CARS = Path(__file__).parents[1] / "topologies" / "cars.toml"


def memory(folder, repeats):
    """One car of the six-car example on a host of its own, five seconds into a run."""
    settings, found, began = {"agents.2.host": "car1", "run.duration": 7}, {}, []

    def watch(progress):
        if progress.stages["2"] == "running" and not found:
            began.append(time.monotonic())
            if began[-1] - began[0] > 5:
                found.update(measure(host))

    with making_hosts() as lab:
        (host,) = lab.add(1)
        marcnet.deploy(CARS, settings)
        marcnet.up(CARS, settings, folder / "memory", watch=watch)
    print("| Process on the car | RSS, MiB | PSS, MiB |\n|---|---|---|")
    for name, (rss, pss) in found.items():
        print(f"| {name} | {rss:.1f} | {pss:.1f} |")
    print(f"| all together | | {sum(pss for _, pss in found.values()):.1f} |")
    return found["agent"][0] < AGENT_MIB


def measure(host):
    """The emulator is left out: a real car has a board in its place."""
    lines = host.processes()
    for pid, line in lines.items():
        process, name = psutil.Process(pid), None
        if "fleet.resident" in line:
            name = "agent" if "fleet.resident" in lines.get(process.ppid(), "") else "resident"
        elif "safety.guard" in line:
            name = "guard"
        elif line.startswith("python3 -I -c"):
            name = "log sender"
        if name:
            usage = process.memory_full_info()
            yield name, (usage.rss / 2**20, usage.pss / 2**20)


def encryption(folder, repeats, agents=10, rounds=4000):
    """Lockstep averaging, flat out, each agent hearing the three before it on a ring."""
    edges = [[(agent - back) % agents, agent] for agent in range(agents) for back in (1, 2, 3)]
    file = folder / "ring.toml"
    file.write_text(
        f'run = {{ mode = "lockstep", rounds = {rounds} }}\n'
        f'graph.edges = {edges}\ndefaults.behavior = "average"\n'
    )
    rates, costs = {"tcp": [], "curve": []}, {"tcp": [], "curve": []}
    for repeat in range(repeats):
        for transport in sorted(rates, reverse=repeat % 2 == 1):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            run = marcnet.up(file, {"run.transport": transport}, folder / f"{transport}{repeat}")
            costs[transport].append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
            rates[transport].append(run.outcome.rounds_per_second)
    print("| Loopback | Rounds/s | CPU s |\n|---|---|---|")
    for name in rates:
        rate, cpu = statistics.median(rates[name]), statistics.median(costs[name])
        print(f"| {name} | {rate:,.0f} | {cpu:.2f} |")
    losses = [1 - curve / tcp for tcp, curve in zip(*rates.values(), strict=True)]
    cost = statistics.median(losses)
    print(
        f"Encryption costs {cost:.1%} of the round rate ({min(losses):.1%} to {max(losses):.1%})."
    )
    return cost < ENCRYPTION_COST


def recovery(folder, repeats):
    """From the healing of a 10 s partition until each side steps on a value sent after it."""
    delays, stale = [], 0
    with making_hosts() as lab:
        hosts = lab.add(2)
        start_clocks(lab, folder)
        for _ in range(repeats):
            began, healed = partition(lab, 10 + random.random())  # at any phase of the redialing
            delays.append(max(first_news(host, healed) for host in hosts) - healed)
            for sent_at in (heard(host)[1] for host in hosts):
                stale += ((began < sent_at) & (sent_at < healed - RECOVERY_SECONDS)).sum()
    print(
        f"Recovery from a 10 s partition: median {statistics.median(delays):.2f} s, "
        f"worst {max(delays):.2f} s; {stale} steps on its backlog."
    )
    return max(delays) < RECOVERY_SECONDS and not stale


def main():
    parts = {part.__name__: part for part in (memory, encryption, recovery)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--repeats", type=int, default=5)
    arguments, missed = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            if not parts[name](Path(folder), arguments.repeats):
                missed.append(name)
            print()
    return f"Missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
