"""The lab computer's side of a run with cars, from start to end."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Self

import numpy as np

from marcnet.errors import RunError
from marcnet.transport.endpoints import private_folder
from marcnet.vehicles.boards import board_for
from marcnet.vehicles.emulation.launch import emulate
from marcnet.vehicles.motion.score import Score
from marcnet.vehicles.protocol import Contact, GuardEndpoint, Order, Plan, Status
from marcnet.vehicles.safety.rules import BOOT_SECONDS
from marcnet.vehicles.settings import Car, Cars, check_fleet
from marcnet.vehicles.station import orders
from marcnet.vehicles.station.bridge import Bridge
from marcnet.vehicles.station.preflight import ask_at_terminal, preflight


class Operator:
    """Enter it, boot each agent with its entry in `plans`, then `arm`. Leaving it disarms.

    It starts no thread and no ZeroMQ context before `arm`, so the caller may fork until then.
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
        for name, car in fleet.items():
            board_for(name, cars, car)
        self._cars, self._fleet, self._seed = cars, dict(fleet), seed
        self._real = not cars.emulated
        self._afar, self._worlds = afar or {}, worlds
        self._driven = [name for name in fleet if self._afar.get(name, True)]
        self._honest, self._tolerance = [name in honest for name in self._driven], tolerance
        self._undo = ExitStack()
        self._bridge: Bridge | None = None
        self._score: Score | None = None
        self._scored = 0.0
        self._armed = False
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
                self.plans[name] = Plan(name, self._cars, self._fleet[name], GuardEndpoint(address))
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def arm(
        self,
        confirm: Callable[[str], bool] | None = None,
        patience: float = BOOT_SECONDS,
        *,
        aborted: Callable[[], bool] = lambda: False,
    ) -> None:
        """Start the bridge, check the fleet, have real cars confirmed, and let them drive.

        `confirm` asks at the terminal by default. Once `aborted` is true, no car is armed.
        """
        driven = {name: self._fleet[name] for name in self._driven}
        self.disarm()
        self._bridge = bridge = Bridge(
            self._cars, self._fleet, dict(self.guards), self._observe, self.is_halted
        )
        self._undo.callback(bridge.close)
        try:
            warmup = max((car.warmup or 0.0 for car in driven.values()), default=0.0)
            report = preflight(self._cars, driven, bridge, patience + warmup, aborted)
            if self._real:
                if not (confirm(report) if confirm else ask_at_terminal(report, aborted)):
                    raise RunError("the operator did not confirm, so no car has moved")
                preflight(self._cars, driven, bridge, 2.0, aborted)  # that may have taken long
            answers = orders.command(self.guards, Order("arm", bridge.id), orders.PATIENCE)
            if refused := [name for name in answers if answers[name].armed_for != bridge.id]:
                raise RunError(f"car {', '.join(refused)} is being run by another operator")
        except BaseException:
            self.disarm()
            raise
        self._armed = True

    def disarm(self) -> None:
        """Hold every car now. Call it first on Ctrl-C, before waiting for the agents."""
        self._armed = False
        if self._bridge:
            self._bridge.close()

    def check(self) -> None:
        """Raise RunError if the bridge has failed, which holds every car."""
        if self._bridge:
            self._bridge.check()

    @property
    def statuses(self) -> dict[str, Status]:
        """The latest word from each guard that answers."""
        return self._bridge.statuses if self._bridge else {}

    def metrics(self) -> dict[str, float]:
        """The same figures as a simulation gives, from the tracker's poses."""
        figures = self._score.metrics() if self._score else {}
        return {name: float(figure) for name, figure in figures.items()}

    def _observe(self, bridge: Bridge, now: float) -> None:
        if not self._armed:
            return
        positions = np.array([(bridge.poses[n].x, bridge.poses[n].y) for n in self._driven])
        if self._score is None:
            self._score = Score(self._cars, self._honest, self._tolerance, positions)
        else:
            statuses = [bridge.statuses.get(name, Status(0.0)) for name in self._driven]
            headings = np.array([status.heading for status in statuses], dtype=float)
            limited = np.array([status.limited for status in statuses])
            self._score.update(positions, headings, limited, now - self._scored)
        self._scored = now
