"""An agent and an operator, each as small as a process can be. The rig runs this file."""

import math
import signal
import sys
import threading
import time

import msgspec

from marcnet.vehicles.protocol import Plan
from marcnet.vehicles.safety.driver import Driver
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.station.operator import Operator


def agent(plan):
    """Drives east. The last line on standard input says how its behavior is to go wrong."""
    moods = ["well"]
    threading.Thread(target=lambda: moods.extend(map(str.strip, sys.stdin)), daemon=True).start()
    # As an emulated car, which drives on after a hold of any length.
    with Driver(
        msgspec.structs.replace(msgspec.json.decode(plan, type=Plan), real=False)
    ) as driver:
        print(driver.guard.pid, flush=True)
        while moods[-1] != "end":
            if moods[-1] == "raise":
                raise ZeroDivisionError
            while moods[-1] == "hang":
                pass
            driver.drive(math.nan if moods[-1] == "nan" else 0.0)
            time.sleep(0.02)


def operator(settings):
    cars, fleet = msgspec.json.decode(settings, type=tuple[Cars, dict[str, Car]])
    with Operator(cars, fleet, honest=fleet, tolerance=0.1, seed=0) as station:
        print(msgspec.json.encode(station.plans["a"]).decode(), flush=True)
        station.arm(confirm=lambda report: True)
        sys.stdin.read()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    {"agent": agent, "operator": operator}[sys.argv[1]](sys.argv[2])
