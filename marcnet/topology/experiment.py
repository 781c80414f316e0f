"""A validated topology file, from which the topology of any trial follows."""

import math
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from marcnet import usercode
from marcnet.core.arrays import Array
from marcnet.core.context import Context
from marcnet.core.randomness import derive, trial_keys
from marcnet.core.settings import LinkEffects, Role, RunSettings
from marcnet.errors import InputError, check_utf8
from marcnet.topology import devices
from marcnet.topology.catalog import Catalog, as_table
from marcnet.topology.document import Settings, Source, as_mapping, path_of, read_document
from marcnet.topology.events import (
    agent_events,
    arc_indices,
    link_events,
    node_index,
    read_events,
    round_of,
)
from marcnet.topology.graph import Graph
from marcnet.topology.objects import plain
from marcnet.topology.placement import place_faults
from marcnet.topology.ranges import LinksTable, proximity_of
from marcnet.topology.resolved import Site, Start, Topology
from marcnet.topology.schema import (
    AgentTable,
    DrawnState,
    FileTable,
    GraphTable,
    LinkEnds,
    PlacementTable,
    Raw,
    validate,
    with_tables,
)
from marcnet.topology.sources import read_source
from marcnet.topology.tolerated_faults import with_tolerated_faults

DEFAULT_BEHAVIOR = "trust"
DEFAULT_RATE = 100.0
MAX_LAG = 10_000  # rounds that a message may be in flight


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except OSError as error:  # such as a path in it that is too long
        raise InputError(f"{path}: {str(error.filename)[:200]}: {error.strerror}") from None


class Experiment:
    def __init__(
        self, file: Source, settings: Settings = (), code: usercode.Snapshot | None = None
    ) -> None:
        """Several experiments share one snapshot of the user's code if they are given it."""
        self.path = path_of(file)
        check_utf8(self.path.absolute(), Path.cwd())
        self.code = code or usercode.Snapshot.beside(self.path)
        usercode.use(self.code)
        with _naming(self.path):
            source = self.code.adopt(plain(file)) if isinstance(file, Mapping) else file
            self.document = read_document(source, self.code.adopt(as_mapping(settings)))
            shared = (f"{kind}s" for kind in devices.installed())
            self.file = validate(self.document.tables, with_tables(FileTable, *shared), "")
            self.seed = secrets.randbelow(2**31) if self.file.seed is None else self.file.seed
            self._device = kind = _device_kind(self.file)
            usual = devices.device_class(kind).run_defaults if kind and not self._drives() else {}
            self.run = _run_settings({**usual, **self.file.run})
            self._graph_table = validate(self.file.graph, GraphTable, "graph")
            self._events = read_events(self.file.events, self.run)
            self._catalog = Catalog(self.document, self.run.context(str(self.path)))
            if self.run.measure is not None:
                if self.run.record == "metrics":
                    raise InputError('run.record: a measure needs the states; set it to "states"')
                measure = self._catalog.measure(self.run.measure, "run.measure")
                self.run = replace(self.run, measure=measure)
            self._read_agents()
            self._read_links()

    @property
    def redrawn(self) -> bool:
        """Whether each trial has a graph and a placement of faults of its own."""
        return self._graph_table.redraw

    def _drives(self) -> bool:
        """Whether some behavior has its own `drive`. Their context depends on the answer."""
        catalog = Catalog(self.document, Context())
        tables = (
            t for t in (self.file.defaults, *self.file.agents.values()) if isinstance(t, dict)
        )
        return any(catalog.has_hook(table.get("behavior"), "drive") for table in tables)

    def _read_agents(self) -> None:
        """Entry 0 of `_roles`, `_starts` and `_sites` is the default; then one for each table."""
        file, schema = self.file, with_tables(AgentTable, *devices.installed())
        validate(file.defaults, schema, "defaults")
        own: dict[str, Raw] = {"defaults": {}}
        own |= {f"agents.{name}": table for name, table in file.agents.items()}
        for key, table in own.items():
            validate(table, schema, key)
        tables = {key: validate(file.defaults | t, schema, key) for key, t in own.items()}
        self._roles = [self._role(tables[key], own[key], key) for key in own]
        self._starts = _starts(tables, self._roles, self._catalog.state_sizes, self.run)
        self._sites = [self._site(table, key) for key, table in tables.items()]
        self._read_devices(own)
        many = isinstance(file.faults, list)
        self._placements = []
        for i, raw in enumerate(file.faults if isinstance(file.faults, list) else [file.faults]):
            key = f"faults[{i}]" if many else "faults"
            rule = validate(raw, PlacementTable, key)
            self._placements.append((rule, self._catalog.phases(rule.fault, f"{key}.fault"), key))

    def _role(self, table: AgentTable, own: Raw, key: str) -> Role:
        run = self.run
        inherited = as_table(self.file.defaults.get("behavior", {}))
        inherited = (
            {"kind": "reference"} if table.pinned else {"kind": DEFAULT_BEHAVIOR} | inherited
        )
        if table.pinned and key == "defaults":
            raise InputError("defaults.pinned: pin single agents, each in its own table")
        behavior = as_table(own.get("behavior", {}))
        rate = table.rate or run.rate
        clock = run.rate if run.lockstep else rate
        timed = run.duration and clock and max(1, math.floor(run.duration * clock + 1e-9))
        return Role(
            self._catalog.plugin(
                behavior if "kind" in behavior else inherited | behavior,
                "behavior",
                f"{key}.behavior",
            ),
            self._catalog.phases(table.fault, f"{key}.fault"),
            rate,
            run.rounds or int(timed or 0) or None,
            table.process_noise,
            table.pinned,
            table.restarts,
        )

    def _site(self, table: AgentTable, key: str) -> Site:
        if table.address and key == "defaults":
            raise InputError("defaults.address: each agent needs its own; move it to their tables")
        if table.external and not table.address:
            raise InputError(f"{key}.external: needs the `address` at which that agent publishes")
        return Site(table.host, table.address, table.external, table.key)

    def _read_devices(self, own: dict[str, Raw]) -> None:
        """An agent's device takes each key from its own table, or else from that of `defaults`."""
        if kind := self._device:
            read, catalog = devices.device_class(kind).read, self._catalog
            self._shared_device = read(getattr(self.file, f"{kind}s") or {}, f"{kind}s", catalog)
            usual = self.file.defaults.get(kind)
            self._own_devices = [
                read(devices.inherit(usual or {}, table.get(kind, {})), f"{key}.{kind}", catalog)
                if usual is not None or kind in table
                else None
                for key, table in own.items()
            ]

    def _devices_of(self, graph: Graph, table_of: Array) -> devices.DeviceTables | None:
        if not self._device:
            return None
        tables = zip(graph.names, (self._own_devices[number] for number in table_of), strict=True)
        own = {name: table for name, table in tables if table is not None}
        return devices.DeviceTables(self._device, self._shared_device, own)

    def _read_links(self) -> None:
        """Entry 0 of `_effects` is the default; then one for each override."""
        shared = dict(self.file.links)
        overrides = shared.pop("override", [])
        self._links = validate(shared, LinksTable, "links")
        shared = {key: shared[key] for key in LinkEffects.__struct_fields__ if key in shared}
        if not isinstance(overrides, list) or not all(isinstance(o, dict) for o in overrides):
            raise InputError("links.override: write each as a [[links.override]] table")
        self._effects = [self._effect(shared, "links")]
        self._overridden = []
        for i, override in enumerate(overrides):
            key, table = f"links.override[{i}]", dict(override)
            ends = {end: table.pop(end) for end in ("from", "to") if end in table}
            self._overridden.append((validate(ends, LinkEnds, key), key))
            self._effects.append(self._effect(shared | table, key))

    def _effect(self, table: Raw, key: str) -> LinkEffects:
        effects = validate(table, LinkEffects, key)
        seconds = effects.delay + effects.jitter
        name = "delay" if effects.delay else "jitter"
        if seconds and self.run.rate is None:
            raise InputError(f"{key}.{name}: lockstep counts a delay in rounds; set run.rate")
        if seconds * max(role.rate or 0 for role in self._roles) > MAX_LAG:
            raise InputError(f"{key}.{name}: is in seconds, and over the limit of {MAX_LAG} rounds")
        return effects

    def topology(self, trial: int = 0) -> Topology:
        usercode.use(self.code)
        with _naming(self.path):
            return self._resolve(trial) if self.redrawn else replace(self._fixed, trial=trial)

    @cached_property
    def _fixed(self) -> Topology:
        return self._resolve(0)

    def _resolve(self, trial: int) -> Topology:
        key = trial_keys(self.seed, np.array(trial))
        graph = read_source(self._graph_table, self.document, int(derive(key, "graph")) % 2**32)
        table_of = np.zeros(len(graph), np.intp)
        for number, name in enumerate(self.file.agents, 1):
            table_of[node_index(graph, name, f"agents.{name}")] = number
        roles, role_of = self._cast(graph, table_of, key)
        graph = with_added_links(graph, roles, role_of)
        both = self._graph_table.directed is False
        effect_of = np.zeros(len(graph.senders), np.intp)
        for mirrored in (both, False):  # a direction that is named outranks one that is implied
            for number, (ends, place) in enumerate(self._overridden, 1):
                link = [(ends.sender, ends.receiver)]
                effect_of[arc_indices(graph, link, mirrored, place)] = number
        placed = np.flatnonzero(np.array([site != Site() for site in self._sites])[table_of])
        run = self.run
        if "tolerance" not in self.file.run:
            counted = np.array(
                [not r.faulty and r.is_present_between(0, r.rounds or math.inf) for r in roles]
            )
            starts = [self._starts[number] for number in {*table_of[counted[role_of]].tolist()}]
            run = replace(run, tolerance=_default_tolerance(starts, run))
        topology = Topology(
            str(self.path.absolute()),
            self.seed,
            trial,
            run,
            graph,
            roles,
            role_of,
            self._starts,
            table_of,
            tuple(self._effects),
            effect_of,
            link_events(self._events, graph, both),
            {graph.names[agent]: self._sites[table_of[agent]] for agent in placed},
            self._devices_of(graph, table_of),
            code=self.code,
        )
        if opened := topology.open_devices():
            opened.check()
        files = {*map(str, self._catalog.files), *self.code.sources}
        proximity = proximity_of(self._links, topology)
        topology = replace(topology, files=tuple(sorted(files)), proximity=proximity)
        return with_tolerated_faults(topology)

    def _cast(self, graph: Graph, table_of: Array, key: Array) -> tuple[tuple[Role, ...], Array]:
        """Each agent's role: that of its table, with placed faults and its schedule added."""
        roles, role_of = list(self._roles), table_of.copy()

        def recast(agents: Array, **changes: Any) -> None:
            before, which = np.unique(role_of[agents], return_inverse=True)
            role_of[agents] = len(roles) + which
            roles.extend([replace(roles[number], **changes) for number in before])

        for table, phases, place in self._placements:
            faulty = np.array([role.faulty for role in roles])[role_of]
            free = ~faulty & ~np.array([role.pinned for role in roles])[role_of]
            chosen = place_faults(table, graph, faulty, free, derive(key, place), place)
            recast(chosen, phases=phases)
        for agent, changes in agent_events(self._events, graph).items():
            rate = self.run.rate if self.run.lockstep else roles[role_of[agent]].rate
            schedule = [(round_of(event, rate), change) for event, change in changes]
            recast(np.array([agent]), schedule=tuple(sorted(schedule, key=lambda entry: entry[0])))
        used = np.flatnonzero(np.bincount(role_of)).tolist()
        texts = [msgspec.msgpack.encode(roles[number]) for number in used]
        distinct = {text: roles[number] for text, number in zip(texts, used, strict=True)}
        numbers = {text: number for number, text in enumerate(distinct)}
        renumbered = np.zeros(len(roles), np.intp)
        renumbered[used] = [numbers[text] for text in texts]
        return tuple(distinct.values()), renumbered[role_of]


def _device_kind(file: FileTable) -> str | None:
    tables = [each for each in (file.defaults, *file.agents.values()) if isinstance(each, dict)]
    kinds = [
        kind
        for kind in devices.installed()
        if getattr(file, f"{kind}s") is not None or any(kind in table for table in tables)
    ]
    if len(kinds) > 1:
        raise InputError(f"a run has one kind of device, not {' and '.join(kinds)}")
    return kinds[0] if kinds else None


def _run_settings(table: Raw) -> RunSettings:
    run = validate(table, RunSettings, "run")
    if run.rounds and run.duration:
        raise InputError("run: give `rounds` or `duration`, not both")
    return run if run.lockstep or run.rate else replace(run, rate=DEFAULT_RATE)


def _default_tolerance(starts: list[Start], run: RunSettings) -> float:
    """A tenth of the range that the file gives these initial states, in its widest component."""
    usual = RunSettings().tolerance
    if not starts:
        return usual
    sides = np.max([each.high for each in starts], 0) - np.min([each.low for each in starts], 0)
    tenth = float(f"{sides.max() / 10:.12g}") or usual
    return min(tenth, usual) if run.circle else tenth  # a tenth of a turn is no agreement


def _starts(
    tables: dict[str, AgentTable], roles: list[Role], sizes: dict[int, str], run: RunSettings
) -> tuple[Start, ...]:
    # One number fills a state whose size a behavior decides; otherwise it is a state of size 1.
    sizes, fills = dict(sizes), bool(sizes)
    span, corners = run.span, []
    for (key, table), role in zip(tables.items(), roles, strict=True):
        initial, key = table.initial, f"{key}.initial"
        if (
            initial is None
            and (own := usercode.load(role.behavior.reference).default_initial) is not None
        ):
            initial = {"low": own, "high": own}
        corner: tuple[Any, Any] = (initial, initial)
        if initial is None or isinstance(initial, dict):
            drawn = validate(initial or {}, DrawnState, key)
            low = span[0] if drawn.low is None else drawn.low
            high = span[1] if drawn.high is None else drawn.high
            if low > high:
                raise InputError(f"{key}: low ({low}) must not be above high ({high})")
            corner = (low, high)
            if drawn.size:
                sizes.setdefault(drawn.size, key)
        elif isinstance(initial, list) or not fills:
            sizes.setdefault(np.size(initial), key)
        corners.append(corner)
    if len(sizes) > 1:
        (first, first_key), (second, second_key), *_ = sizes.items()
        raise InputError(
            f"{second_key}: makes a state of size {second}, but {first_key} one of size {first}; "
            "give all states the same size"
        )
    size = next(iter(sizes), 1)
    return tuple(
        Start(*(tuple(np.broadcast_to(end, size).tolist()) for end in corner)) for corner in corners
    )


def with_added_links(graph: Graph, roles: tuple[Role, ...], role_of: Array) -> Graph:
    """Some faults must hear agents that the graph does not give them."""
    senders, receivers = [], []
    for number, role in enumerate(roles):
        hears = {usercode.load(plugin.reference).hears for plugin in role.plugins}
        if "receivers" in hears:
            arcs = role_of[graph.senders] == number
            senders.append(graph.receivers[arcs])
            receivers.append(graph.senders[arcs])
        if "honest" in hears:
            honest = np.flatnonzero(~np.array([each.faulty for each in roles])[role_of])
            listeners = np.flatnonzero(role_of == number)
            senders.append(np.tile(honest, len(listeners)))
            receivers.append(np.repeat(listeners, len(honest)))
    if not senders:
        return graph
    return graph.with_arcs(np.concatenate(senders), np.concatenate(receivers))
