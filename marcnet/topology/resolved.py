"""A topology with every choice made. It is what `run.json` stores and what hosts are sent."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from marcnet import usercode
from marcnet.core.arrays import Array
from marcnet.core.behavior import Behavior
from marcnet.core.context import Context
from marcnet.core.proximity import Proximity
from marcnet.core.settings import LinkEffects, Role, RunSettings
from marcnet.topology.devices import Devices, DeviceTables, device_class
from marcnet.topology.graph import Graph


class Start(Struct, frozen=True):
    """The corners between which an initial state is drawn; equal where it is given."""

    low: tuple[float, ...]
    high: tuple[float, ...]


class Site(Struct, frozen=True):
    """Where an agent runs."""

    host: str | None = None
    address: str | None = None
    external: bool = False
    key: str | None = None  # an external agent's public one


class LinkEvent(Struct, frozen=True):
    round: int | None
    time: float | None
    arcs: Array
    down: bool


class Topology(Struct, frozen=True, eq=False):
    """Agents and arcs point into short tables: agent i has `roles[role_of[i]]`, and so on."""

    source: str
    seed: int
    trial: int  # picks the draws
    run: RunSettings
    graph: Graph
    roles: tuple[Role, ...]
    role_of: Array
    starts: tuple[Start, ...]
    start_of: Array
    effects: tuple[LinkEffects, ...]
    effect_of: Array
    link_events: tuple[LinkEvent, ...] = ()
    sites: dict[str, Site] = {}
    devices: DeviceTables | None = None
    files: tuple[str, ...] = ()  # plug-ins and data that the agents read
    code: usercode.Snapshot | None = None  # not stored with a run
    proximity: Proximity | None = None
    tolerated_faults: int = 0  # faulty neighbors; worked out only if a class asks for it
    setup: tuple[str, ...] = ()  # lines on how its files were read and its classes are set up

    @classmethod
    def of_like_agents(
        cls, source: str, graph: Graph, run: RunSettings, role: Role, size: int = 1
    ) -> "Topology":
        """Without a file: one role, states drawn from (0, 1), and perfect links."""
        agents, arcs = np.zeros(len(graph), np.intp), np.zeros(len(graph.senders), np.intp)
        starts = (Start((0.0,) * size, (1.0,) * size),)
        return cls(
            source, 0, 0, run, graph, (role,), agents, starts, agents, (LinkEffects(),), arcs
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.graph.names

    @property
    def size(self) -> int:
        return len(self.starts[0].low)

    @property
    def faulty(self) -> Array:
        return self.per_agent([role.faulty for role in self.roles])

    @property
    def pinned(self) -> Array:
        return self.per_agent([role.pinned for role in self.roles])

    @property
    def external(self) -> Array:
        external = np.zeros(len(self.graph), bool)
        external[[self.graph.index[name] for name, s in self.sites.items() if s.external]] = True
        return external

    @property
    def local(self) -> Array:
        """The agents that marcnet runs on this machine."""
        local = ~self.external
        local[[agent for agents in self.hosts.values() for agent in agents]] = False
        return local

    @property
    def ranged(self) -> Proximity | None:
        """The proximity, if links depend on it."""
        return self.proximity if self.proximity and self.proximity.range else None

    def open_devices(self) -> Devices | None:
        return device_class(self.devices.kind)(self) if self.devices else None

    @property
    def device_agents(self) -> list[str]:
        return list(self.devices.own) if self.devices else []

    @property
    def hosts(self) -> dict[str, list[int]]:
        """The agents that marcnet runs on each other machine."""
        hosts: dict[str, list[int]] = {}
        for name, site in self.sites.items():
            if site.host and not site.external:
                hosts.setdefault(site.host, []).append(self.graph.index[name])
        return hosts

    @property
    def honest_names(self) -> list[str]:
        return [self.names[agent] for agent in np.flatnonzero(~self.faulty)]

    @property
    def main_role(self) -> Role:
        """The role of most honest agents, whose behavior sums up a run."""
        followers = self.role_of[~self.faulty & ~self.pinned]
        return self.roles[np.bincount(followers if len(followers) else self.role_of).argmax()]

    @property
    def main_class(self) -> type[Behavior]:
        self.use_code()
        cls: type[Behavior] = usercode.load(self.main_role.behavior.reference)
        return cls

    @property
    def seeks_agreement(self) -> bool:
        return self.main_class.seeks_agreement

    @property
    def is_judged(self) -> bool:
        """Whether agreement is followed. Opening a run loads no user's class, so theirs all are."""
        return not usercode.is_ours(self.main_role.behavior.reference) or self.seeks_agreement

    def context(self, role: Role, **more: Any) -> Context:
        known = {"shape": (self.size,), "rounds": role.rounds, "always_faulty": role.always_faulty}
        graph = {"tolerated_faults": self.tolerated_faults, "agents": self.names}
        return self.run.context(self.source, **known | graph | more)

    def per_agent(self, by_role: list[Any]) -> Array:
        values: Array = np.array(by_role)[self.role_of]
        return values

    def role(self, agent: int) -> Role:
        return self.roles[int(self.role_of[agent])]

    def site(self, agent: int) -> Site:
        return self.sites.get(self.names[agent], Site())

    def use_code(self) -> None:
        """Have plug-ins loaded from this topology's snapshot."""
        if self.code:
            usercode.use(self.code)

    def moved(self, move: Callable[[str], str]) -> "Topology":
        """The same topology on a machine where each of its paths lies elsewhere."""
        places = {path: move(path) for path in (self.source, *self.files)}

        def changed(item: Any) -> Any:
            if isinstance(item, dict):
                return {key: changed(value) for key, value in item.items()}
            if isinstance(item, list | tuple):
                return [changed(value) for value in item]
            if isinstance(item, str):
                source, _, name = item.rpartition(":")
                return f"{places[source]}:{name}" if source in places else places.get(item, item)
            return item

        changes = {
            each.name: msgspec.convert(
                changed(msgspec.to_builtins(getattr(self, each.name))), each.type
            )
            for each in msgspec.structs.fields(self)
            if each.name in ("source", "run", "roles", "devices", "files")
        }
        code = (self.code or usercode.Snapshot.beside(self.source)).moved(move)
        return msgspec.structs.replace(self, **changes, code=code)


def to_plain(value: Any) -> Any:
    """The `enc_hook` for anything that holds a topology or NumPy values."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    raise NotImplementedError(f"cannot store a {type(value).__name__}")


def from_plain(_: Any, value: Any) -> Array:
    """The matching `dec_hook`. The numbers give the type, since NumPy's annotations vary."""
    array = np.array(value)  # a float is stored with its point, and NaN as null
    return array.astype(np.float64 if array.size and array.dtype.kind in "fO" else np.intp)
