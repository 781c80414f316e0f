"""The agents of one or many trials side by side, and the config of any group of like agents."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from marcnet import usercode
from marcnet.core.arrays import Array
from marcnet.core.plugins import build, is_batch_safe
from marcnet.core.randomness import derive, signed, text_keys, trial_keys
from marcnet.core.settings import AgentConfig, LinkEffects, Role
from marcnet.topology.edge_data import edges_of
from marcnet.topology.events import round_of
from marcnet.topology.resolved import Topology

LOCKSTEP_EXPIRY = 50  # rounds
ASYNC_EXPIRY_SECONDS = 1.0
ASYNC_EXPIRY_MESSAGES = 10


class Population:
    """A member is one agent in one trial. Members are numbered trial by trial, and so are arcs."""

    def __init__(
        self, topologies: Sequence[Topology], batched: Callable[[Role], bool] = is_batch_safe
    ) -> None:
        """`batched` says which roles' agents may be stepped together."""
        self.topologies, self.batched = topologies, batched
        first = topologies[0]
        first.use_code()
        self.run = first.run
        sizes = [len(each.graph) for each in topologies]
        arcs = [len(each.graph.senders) for each in topologies]
        self.first_member = np.cumsum([0, *sizes])
        self.first_arc_of_trial = np.cumsum([0, *arcs])
        self.trial_of = np.repeat(np.arange(len(topologies)), sizes)

        numbers: dict[bytes, int] = {}
        self.roles: list[Role] = []
        known: dict[int, tuple[Array, Array, Array]] = {}  # trials often share one graph
        for each in topologies:
            if id(each.graph) not in known:
                renumbered = [self._number(role, numbers) for role in each.roles]
                names = np.array(each.names, object)
                known[id(each.graph)] = each.per_agent(renumbered), names, text_keys(each.names)
        parts = zip(*(known[id(each.graph)] for each in topologies), strict=True)
        self.role_of, self.names, name_keys = map(np.concatenate, parts)

        offsets = np.repeat(self.first_member[:-1], arcs)
        self.senders = np.concatenate([each.graph.senders for each in topologies]) + offsets
        self.receivers = np.concatenate([each.graph.receivers for each in topologies]) + offsets
        self.degree = np.bincount(self.receivers, minlength=len(self))
        self.audience = np.bincount(self.senders, minlength=len(self))
        self._first_arc = np.cumsum(self.degree) - self.degree
        self._first_outgoing = np.cumsum(self.audience) - self.audience
        self._outgoing: Array | None = None
        self._attributes = {
            name: np.concatenate([each.graph.attributes[name] for each in topologies])
            for name in first.graph.attributes
        }

        self._trial_keys = trial_keys(first.seed, np.array([each.trial for each in topologies]))
        self._name_keys = name_keys
        self.keys = derive(self._trial_keys[self.trial_of], name_keys)
        self._start_of = np.concatenate([each.start_of for each in topologies])
        self._effect_of = np.concatenate([each.effect_of for each in topologies])
        self._lows = np.array([start.low for start in first.starts]).T
        self._highs = np.array([start.high for start in first.starts]).T
        self.rates = self._per_member([role.rate or 0.0 for role in self.roles])
        self.faulty = self._per_member([role.faulty for role in self.roles])
        self.pinned = self._per_member([role.pinned for role in self.roles])
        self._led = any(map(self._leads, self.roles)) or bool((first.pinned & first.external).any())
        self._tolerated_faults = np.array([each.tolerated_faults for each in topologies])
        # Where in its period each member ticks, between 0 and 1.
        self.phases = 0.5 + 0.5 * signed(derive(self.keys, "phase"), np.zeros(1))

    def _number(self, role: Role, numbers: dict[bytes, int]) -> int:
        text = msgspec.msgpack.encode(role)
        if text not in numbers:
            numbers[text] = len(self.roles)
            self.roles.append(role)
        return numbers[text]

    def _leads(self, role: Role) -> bool:
        """Whether the role is pinned and may move, unlike an anchor."""
        if not role.pinned:
            return False
        behavior = build(role.behavior, self.topologies[0].context(role))
        return role.process_noise > 0 or not behavior.holds_still()

    def addresses_receivers(self, role: Role) -> bool:
        classes = [usercode.load(plugin.reference) for plugin in role.plugins]
        return not self.batched(role) or any(cls.addresses_receivers for cls in classes)

    @cached_property
    def has_device(self) -> Array:
        if not (devices := self.topologies[0].devices):
            return np.zeros(len(self), bool)
        # Trials differ in their agents only if their graph is redrawn, and then each runs alone.
        return np.array([name in devices.own for name in self.names])

    def _per_member(self, by_role: list[Any]) -> Array:
        values: Array = np.array(by_role)[self.role_of]
        return values

    def __len__(self) -> int:
        return len(self.role_of)

    def arcs_into(self, members: Array) -> Array:
        """(neighbors,) for one member; (neighbors, batch) for members of equal degree."""
        degree = self.degree[members.flat[0]]
        arcs: Array = np.add.outer(np.arange(degree), self._first_arc[members])
        return arcs

    def arcs_out_of(self, members: Array) -> Array:
        if self._outgoing is None:
            self._outgoing = np.argsort(self.senders, kind="stable")
        audience = self.audience[members.flat[0]]
        arcs: Array = self._outgoing[
            np.add.outer(np.arange(audience), self._first_outgoing[members])
        ]
        return arcs

    def honest_beside(self, members: Array) -> tuple[Array, Any, int]:
        """The honest members of each one's trial, their names, and how many of it are faulty."""
        trials, counts = self.trial_of[members], self.honest_counts
        firsts, trial = np.cumsum(counts) - counts, int(trials.flat[0])
        honest = np.flatnonzero(~self.faulty)[
            np.add.outer(np.arange(counts[trial]), firsts[trials])
        ]
        names = self.names[honest] if members.ndim else tuple(self.names[honest])
        return honest, names, len(self.topologies[trial].graph) - len(honest)

    @cached_property
    def honest_counts(self) -> Array:
        """For each trial."""
        return np.bincount(self.trial_of[~self.faulty], minlength=len(self.topologies))

    def config(self, members: Array) -> AgentConfig:
        """`members` is one number, as an array without axes, or a batch of like members."""
        run, role = self.run, self.roles[self.role_of[members.flat[0]]]
        arcs = self.arcs_into(members)
        senders = self.senders[arcs]
        addressed = not members.ndim or self.addresses_receivers(role)
        receivers = self.receivers[self.arcs_out_of(members)] if addressed else senders[:0]
        names = np.asarray if members.ndim else tuple
        keys = np.asarray(self.keys[members])
        effects = self.topologies[0].effects
        effect_of = self._effect_of[arcs] if len(effects) > 1 else 0
        pace = 1.0 if run.lockstep else _uniform((role.rate or 0.0) / self.rates[senders])
        tolerated = self._tolerated_faults[self.trial_of[members]]
        context = self.topologies[0].context(
            role,
            batch=members.shape,
            name=self.names[members],
            senders=names(self.names[senders]),
            receivers=names(self.names[receivers]),
            edges=edges_of(role, self._attributes, arcs, self.names[senders]),
            pinned=self.pinned[senders],
            truly_faulty=self.faulty[senders],
            pace=pace,
            led=self._led,
            tolerated_faults=tolerated if np.ptp(tolerated) else int(tolerated.flat[0]),
        )
        return AgentConfig(
            run,
            role,
            context,
            keys,
            np.asarray(self._trial_keys[self.trial_of[members]]),
            derive(keys, self._name_keys[senders]),
            self._lows[:, self._start_of[members]],
            self._highs[:, self._start_of[members]],
            {
                name: _uniform(np.array([getattr(each, name) for each in effects])[effect_of])
                for name in LinkEffects.__struct_fields__
            },
            self._outages(arcs, run.rate if run.lockstep else role.rate),
            self._expiry(role, pace),
            self.topologies[0].ranged,
        )

    def _expiry(self, role: Role, pace: Any) -> Any:
        if usercode.load(role.behavior.reference).silence_means_unchanged:
            return np.iinfo(np.int32).max
        if self.run.expiry or self.run.lockstep:
            return self.run.expiry or LOCKSTEP_EXPIRY
        steps = np.maximum(ASYNC_EXPIRY_SECONDS * (role.rate or 0), ASYNC_EXPIRY_MESSAGES * pace)
        return np.ceil(steps).astype(np.int32)

    def _outages(self, arcs: Array, rate: float | None) -> list[tuple[int, Array, bool]]:
        changed: dict[tuple[int, bool], list[Array]] = {}
        for offset, each in zip(self.first_arc_of_trial, self.topologies, strict=False):
            for event in each.link_events:
                when = (round_of(event, rate), event.down)
                changed.setdefault(when, []).append(event.arcs + offset)
        outages, down_now = [], np.zeros(arcs.shape, bool)
        for (round, down), parts in sorted(changed.items(), key=lambda item: item[0]):
            links = np.isin(arcs, np.concatenate(parts)) & (down_now != down)
            if links.any():
                down_now = down_now ^ links
                outages.append((round, links, down))
        return outages


def _uniform(values: Any) -> Any:
    """One number where all links have the same, which keeps the hot path cheap."""
    values = np.asarray(values)
    if not values.size:
        return 0.0
    return float(values.flat[0]) if (values == values.flat[0]).all() else values
