"""The emergency stop. For a car that can move, it imports little and needs no SSH."""

from pathlib import Path

from marcnet.errors import RunError
from marcnet.topology.document import Settings
from marcnet.vehicles.station import orders
from marcnet.vehicles.station.running import tell_operators


def stop(target: str | Path | None = None, release: bool = False, set: Settings = ()) -> list[str]:
    """Stop the cars of a topology file or a run folder, or all that this user runs, until released.

    Returns their names.
    """
    guards, failures = tell_operators(target, halted=not release), dict[str, RunError]()
    if not guards and target and Path(target).exists():
        from marcnet.fleet.runs import topology_of
        from marcnet.vehicles.arm import find_cars

        if (topology := topology_of(target, set)).hosts and topology.devices:
            far, _, failures = find_cars(topology)  # started at boot, or left by a lost operator
            guards = far.guards
    answers = (orders.release if release else orders.stop)(guards)
    if failures:
        done = f"only car {', '.join(answers)} confirmed" if answers else "no car confirmed"
        raise RunError("\n".join([f"{done}:", *map(str, failures.values())]))
    if not guards:
        others = "; `marcnet stop` alone stops every car" if target else ""
        raise RunError(f"no cars are running{f' for {target}' if target else ''}{others}")
    return list(answers)
