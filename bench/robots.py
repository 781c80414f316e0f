"""The figures of docs/robots.md: python bench/robots.py [examples] [stops]

examples  200 simulated trials of each case of the two car examples, and an emulated run of each
          beside its simulation. It takes about five minutes.
stops     How soon the robot of examples/udp_rover.py gets zero, on a host that is a network
          namespace. It takes root.

Exits 1 if a figure misses its goal.
"""

import argparse
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import marcnet
from marcnet.vehicles.settings import Cars
from tests.commands import ROOT, Command, wait_until
from tests.fleet.hosts import making_hosts
from tests.vehicles.robots import robots, saying_yes
from tests.vehicles.rovers import FATAL, FINAL, PASSING, RoverFloor


def examples(arguments):
    print("| Example | Case | Success | Collisions | Exits | Closest | Honest cars | Faulty car |")
    print("|---" * 8 + "|")
    met = True
    for name in ("car_rendezvous", "car_formation"):
        file = ROOT / "examples" / f"{name}.toml"
        sweep = marcnet.sweep(file, 200, {"case": None}, workers=1)
        for number, cell in enumerate(sweep.cells):
            case, trials = cell["settings"], sweep.trials(number)
            collisions, exits = (sum(trials[f"metrics.{k}"]) for k in ("collisions", "arena_exits"))
            simulated, emulated = marcnet.sim(file, case), marcnet.up(file, case)
            apart = np.linalg.norm(simulated.states[-1] - emulated.states[-1], axis=1)
            success = cell["measures"]["success"]
            print(
                f"| `{name}` | `{case['case']}` | {success:.1%} | {collisions:g} | {exits:g} "
                f"| {min(trials['metrics.closest']):.2f} | {apart[emulated.honest].max():.3f} "
                f"| {apart[~emulated.honest].max():.3f} |",
                flush=True,
            )
            met &= success >= 0.95 and not (collisions or exits) and apart.max() <= Cars().diameter
    return met


def time_to_zero(floor, up, event):
    """From just before the event until the robot has obeyed a zero."""
    set_off = event(floor, up, "a")
    floor.wait_until_moving("a", up)
    time.sleep(random.uniform(0.3, 0.4))
    began = time.monotonic()
    set_off()
    floor.wait_until_moving("")
    return floor.robots["a"].stopped_at - began


def one_run(lab, folder, seconds, last_event, passing):
    moods = Path(tempfile.mkdtemp(dir=lab.folder))
    moods.chmod(0o755)
    with (
        robots(1, lab.laptop.address, RoverFloor) as floor,
        saying_yes(lambda *words, prefix: Command(words, folder, prefix)) as confirmed,
    ):
        marcnet.deploy(file := floor.topology(folder, lab.hosts, cars="", moods=moods))
        floor.run_folder = Path(tempfile.mkdtemp(dir=folder), "run")
        up = confirmed("up", file, "--out", floor.run_folder)
        try:
            floor.wait_until_moving("a", up)
            for name, (begin, end, _) in passing.items():
                seconds[name].append(time_to_zero(floor, up, begin))
                end(floor, up, "a")()
                wait_until(lambda: floor.moving() and not floor.hold_of("a"))
            seconds[last_event].append(time_to_zero(floor, up, (FINAL | FATAL)[last_event][0]))
        finally:
            up.process.send_signal(signal.SIGINT)
            up.wait()
            marcnet.down(file)


def stops(arguments):
    seconds = defaultdict(list)
    with making_hosts() as lab:
        lab.add(1)
        for _ in range(arguments.repeats):
            for number, event in enumerate(FINAL | FATAL):
                one_run(lab, Path.cwd(), seconds, event, {} if number else PASSING)
    print(f"Load {os.getloadavg()[0]:.1f}\n\n| Event | Median, ms | Worst, ms |\n|---|---|---|")
    for name, times in seconds.items():
        print(f"| {name} | {1000 * statistics.median(times):.0f} | {1000 * max(times):.0f} |")
    return max(map(max, seconds.values())) <= Cars().timeout


def main():
    parts = {"examples": examples, "stops": stops}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := {*arguments.parts} - {*parts}:
        parser.error(f"there is no part {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as name, chdir(name):
        os.environ["XDG_STATE_HOME"] = os.environ["MARCNET_HOME"] = name
        met = [parts[part](arguments) for part in arguments.parts or parts]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
