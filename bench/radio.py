"""How robots on three hosts drive and stop while every machine loses packets.

    sudo python bench/radio.py [--loss 0 20 30] [--seconds 30] [--repeats 10]

The hosts are network namespaces, nftables drops the packets, and the cars have default settings.
Every figure comes from the robots' true motion. Exits 1 if one misses its goal.
"""

import argparse
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import marcnet
from marcnet.vehicles.protocol import Order
from marcnet.vehicles.settings import Cars
from marcnet.vehicles.station import orders
from marcnet.vehicles.station.running import find_running
from tests.commands import Command
from tests.fleet.hosts import making_hosts
from tests.fleet.radio import losing
from tests.vehicles.robots import robots, saying_yes

DRIVING = {0: 0.99, 20: 0.99, 30: 0.97}  # the least share of the time, by loss in percent


def events(floor, up, folder):
    """What stops all the cars, and what undoes it."""
    guards, commands = find_running()[0][1].guards, []

    def release():
        while commands:
            assert commands.pop().wait().status == 0
        marcnet.stop(release=True)

    return {
        "The stop order alone": (lambda: orders.command(guards, Order("stop")), release),
        "`marcnet stop`, with its start-up": (
            lambda: commands.append(Command(["stop"], folder)),
            release,
        ),
        "The cars are untracked": (lambda: floor.hidden.update((1, 2, 3)), floor.hidden.clear),
        "The operator goes silent": (
            lambda: up.process.send_signal(signal.SIGSTOP),
            lambda: up.process.send_signal(signal.SIGCONT),
        ),
    }


def time_to_stand(floor, event):
    """Until the last robot has obeyed a zero."""
    time.sleep(random.uniform(0.4, 0.5))
    floor.wait_until_moving("abc")
    began = time.monotonic()
    event()
    floor.wait_until_moving("")
    return max(robot.speeds[-1][0] for robot in floor.robots.values()) - began


def measure(floor, up, folder, loss, arguments):
    """Prints the figures for one loss, and returns whether they meet their goals."""
    began = time.monotonic()
    time.sleep(arguments.seconds)
    standing = [r.seconds_standing(began, time.monotonic()) for r in floor.robots.values()]
    driving = 1 - max(standing) / arguments.seconds
    print(f"\n{loss}% loss, load {os.getloadavg()[0]:.1f}: the worst car drove {driving:.2%}")
    print("| Event | Median, ms | Worst, ms |\n|---|---|---|")
    met = driving >= DRIVING.get(loss, 0)
    for name, (begin, end) in events(floor, up, folder).items():
        times = []
        for _ in range(arguments.repeats):
            times.append(time_to_stand(floor, begin))
            end()
        print(f"| {name} | {1000 * statistics.median(times):.0f} | {1000 * max(times):.0f} |")
        met &= max(times) <= Cars().timeout
    once = time_to_stand(floor, lambda: up.process.send_signal(signal.SIGINT))
    print(f"| Ctrl-C, once | | {1000 * once:.0f} |")
    return met and once <= Cars().timeout


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--loss", type=int, nargs="+", default=list(DRIVING))
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--repeats", type=int, default=10)
    arguments, met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as name, chdir(name), making_hosts() as lab:
        folder = Path(name)
        os.environ["XDG_STATE_HOME"] = os.environ["MARCNET_HOME"] = name
        with (
            robots(3, lab.laptop.address) as floor,
            saying_yes(lambda *words, prefix: Command(words, folder, prefix)) as confirmed,
        ):
            file = floor.topology(folder, lab.add(3), cars="")
            marcnet.deploy(file)
            for loss in arguments.loss:
                up = confirmed("up", file)
                try:
                    floor.wait_until_moving("abc", up)
                    with losing(lab, loss, lab.hosts):
                        met &= measure(floor, up, folder, loss, arguments)
                except BaseException:
                    up.process.kill()
                    raise
                if up.wait().status != 130:
                    sys.exit(up.stderr)
    return not met


if __name__ == "__main__":
    sys.exit(main())
