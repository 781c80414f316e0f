"""Hardware that agents drive, and the one interface through which it joins a run.

A kind of device is an entry point of the group `marcnet.devices`. A kind named K takes the key `K`
in an agent's table, and the table `[Ks]` for what all have in common.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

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


class DeviceEvent(NamedTuple):
    """A device was held still, by its own rules or by the user's stop, or that hold has ended."""

    kind: Literal["hold", "stop", "release"]
    clock: float  # this machine's monotonic one
    reason: str


class Resolver(Protocol):
    """Finds the user's code and files that a device's table names, so that they go to hosts."""

    def reference(self, text: str, key: str) -> str: ...
    def parameters(self, cls: type, given: dict[str, Any], key: str) -> dict[str, Any]: ...


class Simulated(Protocol):
    """All the devices of a population, in virtual time."""

    def advance(self, time: float) -> None: ...
    def follow(self, members: Array, agent: Agent | None) -> None: ...
    def readings(self, members: Array) -> Mapping[str, Any]: ...
    def metrics(self) -> Mapping[str, Array]: ...

    def report(self, members: Array) -> Mapping[str, Array]:
        """What a law may read: `pose`, the `speed` of the default drive, each `telemetry.NAME`."""


class Attached(Protocol):
    """One real device, in its agent's process."""

    def follow(self, agent: Agent) -> None: ...
    def readings(self) -> Mapping[str, Any]: ...
    def hold(self) -> None: ...

    def report(self) -> Mapping[str, Array] | None:
        """As in simulation, or None until the first is known."""

    def wait_for(self, hook: str | None) -> None:
        """The agent waits for this hook, which is then the cause if its commands go stale."""

    def events(self) -> list[DeviceEvent]:
        """Those since the last call, for the agent's log."""


class Operating(Protocol):
    """All the real devices of a run, as the coordinator sees them. These calls may block.

    It keeps a `records.devices.DeviceReport` in the run's folder, with its metrics and alarms.
    """

    @property
    def plans(self) -> ByAgent:
        """What `attach` needs, for the devices on this machine."""

    def arm(self, *, aborted: Callable[[], bool]) -> None: ...
    def check(self) -> None: ...
    def disarm(self) -> None: ...


class Devices(Protocol):
    """The devices of one topology, from which the class is made."""

    run_defaults: ClassVar[Mapping[str, Any]]  # for `[run]`, unless a behavior has its own `drive`
    sampled: ClassVar[tuple[str, ...]]  # readings that a view must not average
    labels: ClassVar[Mapping[str, str]]  # for the others, in figures

    @staticmethod
    def read(table: dict[str, Any], key: str, resolver: Resolver) -> dict[str, Any]:
        """Validate the shared table or an agent's."""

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


def inherit(usual: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """An agent's table over that of `defaults`. Parameters without a `kind` add to the usual."""
    merged = {**usual, **own}
    for key in usual.keys() & own.keys():
        if isinstance(own[key], dict) and "kind" not in own[key]:
            plugin = usual[key] if isinstance(usual[key], dict) else {"kind": usual[key]}
            merged[key] = plugin | own[key]
    return merged


@cache
def installed() -> dict[str, Any]:
    from importlib.metadata import entry_points  # slow, and a host without devices can spare it

    return {point.name: point for point in entry_points(group="marcnet.devices")}


def device_class(kind: str) -> Any:
    if kind not in installed():
        raise InputError(f"no installed package provides the device {kind!r}; reinstall marcnet")
    return installed()[kind].load()
