"""The lab computer's side of a run with cars, from start to end."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Self

from marcnet.errors import RunError
from marcnet.records.devices import DeviceReport
from marcnet.transport.endpoints import private_folder
from marcnet.vehicles.boards import Board
from marcnet.vehicles.checks import check_fleet
from marcnet.vehicles.contact import Contact
from marcnet.vehicles.emulation.launch import emulate
from marcnet.vehicles.protocol import GuardEndpoint, Order, Plan
from marcnet.vehicles.settings import Car, Cars
from marcnet.vehicles.station import orders
from marcnet.vehicles.station.bridge import Bridge
from marcnet.vehicles.station.monitor import Monitor
from marcnet.vehicles.station.preflight import ask_at_terminal, preflight
from marcnet.vehicles.station.running import RunningCars


class Operator:
    """Enter it, boot each agent with its entry in `plans`, then `arm`. Leaving it disarms.

    It starts no thread and no ZeroMQ context before `watch`, so the caller may fork until then.
    """

    def __init__(
        self,
        cars: Cars,
        fleet: Mapping[str, Car],
        *,
        honest: Collection[str],
        tolerance: float,
        seed: int,
        afar: Mapping[str, Contact | None] | None = None,
        worlds: Sequence[Contact] = (),
    ) -> None:
        """`afar` has the guard of each car on another machine, or None for a car that takes no
        part, which the others still keep clear of. `worlds` are those machines' emulators.
        """
        check_fleet(cars, fleet)
        self._cars, self._fleet, self._seed = cars, dict(fleet), seed
        self._real = not cars.emulated
        self._afar, self._worlds = afar or {}, worlds
        self._driven = [name for name in fleet if self._afar.get(name, True)]
        self._honest, self._tolerance = {name: name in honest for name in self._driven}, tolerance
        self._undo = ExitStack()
        self._bridge: Bridge | None = None
        self._monitor: Monitor | None = None
        self.is_halted: Callable[[], bool] = lambda: False  # whether a stop is in force
        self.plans: dict[str, Plan] = {}
        self.guards = {name: contact for name, contact in self._afar.items() if contact}

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            private = undo.enter_context(private_folder())
            here = [name for name in self._fleet if name not in self._afar]
            if not self._real:
                emulated = emulate(self._cars, self._fleet, self._seed, here, self._worlds)
                self._cars, self._fleet = undo.enter_context(emulated)
            for index, name in enumerate(here):
                address = f"ipc://{private}/guard-{index}"
                self.guards[name] = Contact(address)
                car, endpoint = self._fleet[name], GuardEndpoint(address)
                self.plans[name] = Plan(name, self._cars, car, endpoint, self._real)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def watch(self) -> Bridge:
        """Start the bridge, unless it runs. The cars then have their poses, but stay disarmed."""
        if not self._bridge or self._bridge.disarmed or self._monitor:
            if self._bridge:
                self._bridge.close()
            self._monitor = None
            self._bridge = Bridge(
                self._cars, self._fleet, dict(self.guards), self._observe, self.is_halted
            )
            self._undo.callback(self._bridge.close)
        return self._bridge

    def arm(
        self,
        confirm: Callable[[str], bool] | None = None,
        patience: float = Board.boot_seconds,
        *,
        aborted: Callable[[], bool] = lambda: False,
    ) -> None:
        """Check the fleet, have real cars confirmed, and let them drive.

        `confirm` asks at the terminal by default. Once `aborted` is true, no car is armed.
        """
        driven = {name: self._fleet[name] for name in self._driven}
        bridge = self.watch()
        try:
            warmup = max((car.warmup or 0.0 for car in driven.values()), default=0.0)
            report = preflight(self._cars, driven, bridge, patience + warmup, aborted)
            if self._real:
                if not (confirm(report) if confirm else ask_at_terminal(report, aborted)):
                    raise RunError("the operator did not confirm, so no car has moved")
                preflight(self._cars, driven, bridge, 2.0, aborted)  # that may have taken long
            answers = orders.command(bridge.guards, Order("arm", bridge.id))
            if refused := [name for name in answers if answers[name].armed_for != bridge.id]:
                raise RunError(f"car {', '.join(refused)} is being run by another operator")
        except BaseException:
            bridge.close()
            raise
        self._monitor = Monitor(self._cars, self._honest, self._tolerance, bridge)

    def disarm(self) -> None:
        """Hold every car now. Call it first on Ctrl-C, before waiting for the agents."""
        if self._bridge:
            self._bridge.disarm()

    def check(self) -> None:
        """Raise RunError if the bridge has failed or the run must end. Every car is then held."""
        if self._bridge:
            self._bridge.check()
        if self._monitor and self._monitor.failure:
            raise RunError(self._monitor.failure)

    def report(self) -> DeviceReport | None:
        """Holds, alarms and the same metrics as a simulation gives. None until it has armed."""
        return self._monitor.report() if self._monitor else None

    @property
    def silent(self) -> list[str]:
        """The armed cars whose guards do not answer."""
        heard = self._bridge.statuses if self._bridge and self._monitor else self._driven
        return [name for name in self._driven if name not in heard]

    def move(self, name: str, interface: str) -> None:
        """This car's host has been found at this address."""
        if self._bridge:
            self._bridge.move(name, interface)

    def running(self, names: list[str]) -> RunningCars:
        """What `marcnet stop` needs to know now, filed under these names."""
        guards = self._bridge.guards if self._bridge else self.guards
        return RunningCars(names, guards, self._cars, self._fleet, self._real)

    def _observe(self, bridge: Bridge, now: float) -> None:
        if self._monitor:
            self._monitor.observe(bridge, now)
