"""Hardware that agents drive, and the one interface through which it joins a run.

A kind of device is an entry point of the group `marcnet.devices`. A kind named K takes the key `K`
in an agent's table, and the table `[Ks]` for what all have in common.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, ClassVar, Protocol

from msgspec import Struct

from marcnet.core.agent import Agent
from marcnet.core.arrays import Array
from marcnet.errors import InputError

ByAgent = dict[str, Any]  # plain data by agent name, which only the devices' own code reads


class DeviceTables(Struct, frozen=True):
    """The devices' settings, validated and as plain data."""

    kind: str
    shared: dict[str, Any]
    own: ByAgent


class DeviceError(Exception):
    """One device has failed. It ends its agent alone, where a RunError would end the run."""


class Simulated(Protocol):
    """All the devices of a population, in virtual time."""

    def advance(self, time: float) -> None: ...
    def follow(self, members: Array, agent: Agent | None) -> None: ...
    def readings(self, members: Array) -> Mapping[str, Any]: ...
    def metrics(self) -> Mapping[str, Array]: ...


class Attached(Protocol):
    """One real device, in its agent's process."""

    def follow(self, agent: Agent) -> None: ...
    def readings(self) -> Mapping[str, Any]: ...
    def hold(self) -> None: ...


class Operating(Protocol):
    """All the real devices of a run, as the coordinator sees them. These calls may block."""

    @property
    def plans(self) -> ByAgent:
        """What `attach` needs, for the devices on this machine."""

    def arm(self, *, aborted: Callable[[], bool]) -> None: ...
    def check(self) -> None: ...
    def disarm(self) -> None: ...
    def metrics(self) -> Mapping[str, float]: ...


class Devices(Protocol):
    """The devices of one topology, from which the class is made."""

    run_defaults: ClassVar[Mapping[str, Any]]  # for the `[run]` table
    sampled: ClassVar[tuple[str, ...]]  # readings that a view must not average
    labels: ClassVar[Mapping[str, str]]  # for the others, in figures

    @staticmethod
    def read(table: dict[str, Any], key: str, resolve: Callable[[str, str], str]) -> dict[str, Any]:
        """Validate the shared table or an agent's. `resolve` takes a reference to user's code."""

    def check(self) -> None:
        """Refuse devices that do not fit the rest of the topology."""

    def simulate(self, population: Any) -> Simulated: ...

    def operate(
        self, folder: Path, contacts: ByAgent, public: Mapping[str, str]
    ) -> AbstractContextManager[Operating]:
        """On the coordinator's machine. `contacts` are those that other hosts have reported."""

    def serve(
        self, names: list[str], interface: str, keys: Any
    ) -> AbstractContextManager[tuple[ByAgent, ByAgent]]:
        """On another host: gives these agents' contacts, and their plans."""

    def attach(self, plan: Any) -> AbstractContextManager[Attached]: ...

    def halt(self, names: list[str]) -> None:
        """Make these devices of this machine stand still, with no run."""

    def ports(self, names: list[str]) -> list[str]:
        """The device files that a host's user must be able to open."""

    def views(self) -> Any:
        """What they add to figures and to the page: a `views.devices.DeviceViews`."""


@cache
def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="marcnet.devices")}


def device_class(kind: str) -> Any:
    if kind not in installed():
        raise InputError(f"no installed package provides the device {kind!r}; reinstall marcnet")
    return installed()[kind].load()
