"""The emergency stop. For a car whose operator is on this machine, it needs no SSH."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from marcnet.errors import RunError
from marcnet.vehicles.station.running import RunningCars, find_running

if TYPE_CHECKING:
    from marcnet.topology.document import Settings, Source
    from marcnet.topology.resolved import Topology


def stop(target: Source | None = None, release: bool = False, set: Settings = ()) -> list[str]:
    """Stop the cars of a topology file or a run folder, or all that this user runs, until released.

    Returns their names once the tracker has seen them stand. Raises RunError naming any other.
    """
    if target is None or isinstance(target, str | Path):
        path = None if target is None else Path(target)
    else:
        from marcnet.topology.document import path_of

        path = path_of(target)
    noted = find_running(path)
    for note, _ in noted:
        note.set_halted(not release)
    # Only now, since the heartbeats carry that mark to the cars while these load.
    from concurrent.futures import ThreadPoolExecutor

    from marcnet.vehicles.station.stopping import Problems, order_cars

    def order(running: RunningCars | None) -> Problems:
        @cache
        def topology() -> Topology:
            from marcnet.fleet.runs import topology_of

            source = running.names[-1] if running else target or ""
            is_run = isinstance(source, str | Path) and Path(source).is_dir()
            return topology_of(source, () if is_run else set)

        whole_file = path is not None and not path.is_dir()
        return order_cars("release" if release else "stop", running, topology, whole_file)

    fleets: list[RunningCars | None] = [running for _, running in noted]
    if not fleets and path and (isinstance(target, Mapping) or path.exists()):
        fleets = [None]  # started at boot or by someone else, or left behind by a lost run
    cars = Problems()
    with ThreadPoolExecutor(max(1, len(fleets))) as threads:
        for running, found in zip(fleets, threads.map(order, fleets), strict=True):
            for name, problem in found.items():
                cars[f"{name} of {running.names[-1]}" if running and name in cars else name] = (
                    problem
                )
    if not cars:
        others = "; `marcnet stop` alone stops every car" if target else ""
        advice = others or "; `marcnet stop FILE` reaches the boards of a file without a run"
        raise RunError(f"no cars are running{f' for {path}' if target else ''}{advice}")
    if problems := [f"car {name} {problem}" for name, problem in cars.items() if problem]:
        done = ", ".join(name for name, problem in cars.items() if not problem)
        verdict = f"only car {done} confirmed" if done else "no car confirmed"
        raise RunError("\n".join([f"{'' if release else 'ALARM: '}{verdict}:", *problems]))
    return list(cars)
