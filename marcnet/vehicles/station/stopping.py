"""Carries a stop or a release to one fleet's cars, and has the tracker confirm the stop."""

import asyncio
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Literal

from marcnet.errors import InputError, RunError
from marcnet.runtime.blocking import complete
from marcnet.vehicles.protocol import Order, Status
from marcnet.vehicles.settings import TICK, Car, Cars, settings_of
from marcnet.vehicles.station import orders
from marcnet.vehicles.station.running import RunningCars
from marcnet.vehicles.tracking.stillness import Stillness

if TYPE_CHECKING:
    from marcnet.topology.resolved import Topology

_DIRECT = 1.0  # seconds for a guard's answer, before its host is tried
_WATCH = 3.0  # seconds to wait for the tracker, beyond the time that a car needs to stand

Problems = dict[str, str | None]  # by car; None where all is well


def order_cars(
    action: Literal["stop", "release"],
    running: RunningCars | None,
    topology_of: Callable[[], "Topology"],
    whole_file: bool,
) -> Problems:
    """Straight to the guards that are known, and through its host to any other car.

    With `whole_file`, that includes real cars that take no part in the run.
    """
    order, problems = Order(action), Problems()
    statuses = orders.ask(running.guards, order, _DIRECT) if running else {}
    if running:
        cars, fleet = running.cars, running.fleet
        names = list(fleet if whole_file and running.real else running.guards)
    elif (topology := topology_of()).devices:
        cars, fleet = settings_of(topology)
        names = list(fleet)
    else:
        return {}
    if missed := [name for name in names if name not in statuses]:
        if running and action == "stop":
            news = f"no answer yet from car {', '.join(missed)}; if it is moving, switch it off"
            warnings.warn(news, stacklevel=1)
        more, problems = _through_hosts(topology_of, missed, action)
        statuses |= more
    if action == "release" or (cars.emulated and not running):  # only a guard's car is running
        names = [name for name in names if name in statuses or name in problems]
    for name, status in statuses.items():
        if not orders.is_obeyed(order, status):
            problems[name] = f"did not take the {action}; someone else may have stopped it"
    if action == "stop" and not cars.emulated:
        seen: dict[str, bool | None] = {}
        if not isinstance(cars.tracker, str):
            # Unlike Motive, it may serve the operator alone, who passes its poses to the guards.
            heard = {n: c for n, c in running.guards.items() if n not in missed} if running else {}
            patience = cars.stands_after + _WATCH
            statuses |= orders.ask(heard, Order("report"), patience, orders.is_at_rest)
            seen = {name: status.standing for name, status in statuses.items() if status.pose}
        seen |= _watch(cars, {name: fleet[name] for name in names if seen.get(name) is None})
        for name in names:
            if doubt := _doubt(seen[name], statuses.get(name), problems.get(name)):
                problems[name] = doubt
    return {name: problems.get(name) for name in names}


def _through_hosts(
    topology_of: Callable[[], "Topology"], names: list[str], action: Literal["stop", "release"]
) -> tuple[dict[str, Status], Problems]:
    from marcnet.vehicles.station.halt import Found, by_host, visit

    async def visit_all() -> dict[str, Found]:
        hosts = by_host(topology, names).items()
        visits = await asyncio.gather(*(visit(topology, *each, action) for each in hosts))
        return {name: found for each in visits for name, found in each.cars.items()}

    try:
        topology = topology_of()
        with suppress(OSError):
            topology.use_code()
        cars = complete(visit_all())
    except (InputError, RunError, KeyError) as error:
        cars = {name: Found(error=str(error)) for name in names}
    statuses = {name: found.status for name, found in cars.items() if found.status}
    unreached = f"gave no answer to {action!r}"
    return statuses, {name: f"{unreached}: {f.error}" for name, f in cars.items() if f.error}


def _watch(cars: Cars, fleet: Mapping[str, Car]) -> dict[str, bool | None]:
    """Whether the tracker sees each car stand, or None where it cannot tell."""
    from marcnet.vehicles.tracking.feeds import open_feed  # only once the order is out

    watches = {name: Stillness(cars) for name in fleet}
    standing: dict[str, bool | None] = dict.fromkeys(fleet)
    deadline = time.monotonic() + cars.stands_after + _WATCH
    if cars.odometry or not fleet:
        return standing
    with suppress(RunError), closing(open_feed(cars)) as tracker:
        while not all(standing.values()) and (now := time.monotonic()) < deadline:
            tracker.poll(now)
            for name, car in fleet.items():
                if car.body is not None and car.body in tracker.seen:
                    watches[name].see(*tracker.seen[car.body])
                verdict = watches[name].standing(now)
                if verdict is not None:  # one that drives out of sight was last seen moving
                    standing[name] = verdict
            time.sleep(TICK)
    return standing


def _doubt(standing: bool | None, status: Status | None, problem: str | None) -> str | None:
    if standing is None and status:
        standing = status.standing or None  # its guard hears the tracker through the operator
    if standing is False:
        return f"is STILL MOVING; switch it off{f' (it {problem})' if problem else ''}"
    if standing is None and not problem:
        return "was sent zero, but the tracker does not see it; if it is moving, switch it off"
    return None
