"""The check before cars may move."""

import math
import select
import sys
import time
from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np

from marcnet.errors import RunError
from marcnet.vehicles.motion.limits import wall_distances
from marcnet.vehicles.protocol import Status
from marcnet.vehicles.settings import TICK, Car, Cars
from marcnet.vehicles.station.bridge import Bridge
from marcnet.vehicles.tracking.feed import Feed
from marcnet.vehicles.tracking.pose import Pose


def preflight(
    cars: Cars,
    fleet: Mapping[str, Car],
    bridge: Bridge,
    patience: float,
    aborted: Callable[[], bool],
) -> str:
    """Wait until every car is ready and describe the fleet, or raise RunError with all faults."""
    deadline = time.monotonic() + patience
    while True:
        if aborted():
            raise RunError("the run was stopped before its cars were armed")
        bridge.check()
        statuses, poses = bridge.statuses, bridge.poses
        if not (found := _problems(cars, fleet, bridge.tracker, statuses, poses)):
            break
        if time.monotonic() > deadline:
            raise RunError("the pre-flight check failed:\n  " + "\n  ".join(found))
        time.sleep(TICK)
    return describe(cars, fleet, statuses, poses)


def describe(
    cars: Cars, fleet: Mapping[str, Car], statuses: Mapping[str, Status], poses: Mapping[str, Pose]
) -> str:
    """What the operator compares with the floor before saying yes."""
    lines = []
    for name, car in fleet.items():
        pose, volts = poses[name], statuses[name].telemetry.volts
        battery = "battery not reported" if volts is None else f"{volts:.1f} V"
        lines.append(
            f"car {name}: {car.make}, {battery}, at ({pose.x:.2f}, {pose.y:.2f}) m, "
            f"facing {math.degrees(pose.yaw):.0f}°"
        )
    if cars.odometry:
        lines.append("Nothing sees these cars: each must stand at that place, facing that way.")
    wheels = "wheels RAISED" if cars.raised else "on the floor"
    return "\n".join([*lines, f"They will drive at {cars.speed} m/s, {wheels}."])


def _problems(
    cars: Cars,
    fleet: Mapping[str, Car],
    tracker: Feed,
    statuses: Mapping[str, Status],
    poses: Mapping[str, Pose],
) -> list[str]:
    bodies = tracker.bodies()
    found = [problem] if (problem := tracker.problem()) else []
    for name, car in fleet.items():
        status, pose = statuses.get(name), poses.get(name)
        if status is None:
            found.append(f"car {name}: its guard does not answer")
        elif status.stopped:
            found.append(f"car {name}: stopped; `marcnet stop --release` lets it go")
        elif pose is None and bodies and car.body not in bodies:
            known = ", ".join(sorted(bodies.values()))
            found.append(f"car {name}: the tracker has no rigid body {car.body!r}, only {known}")
        elif status.unready or pose is None:
            found.append(f"car {name}: {status.unready or 'not tracked'}")
        elif wall_distances(cars, np.array([[pose.x, pose.y]])).min() < cars.diameter / 2:
            found.append(f"car {name}: partly outside the arena, at ({pose.x:.2f}, {pose.y:.2f})")
    for (one, here), (other, there) in combinations(poses.items(), 2):
        if (apart := math.dist((here.x, here.y), (there.x, there.y))) < cars.diameter:
            found.append(f"cars {one} and {other} are only {apart:.2f} m apart; move one")
    return found


def ask_at_terminal(report: str, aborted: Callable[[], bool]) -> bool:
    """Only a person at a terminal can say yes: a pipe cannot see the floor."""
    if not sys.stdin.isatty():
        raise RunError("real cars move only once an operator confirms; run this in a terminal")
    print(f"{report}\nIs the arena clear? Type yes to drive: ", end="", file=sys.stderr, flush=True)
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        if aborted():
            return False
    return sys.stdin.readline().strip().lower() == "yes"
