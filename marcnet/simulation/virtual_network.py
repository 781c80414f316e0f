"""The simulator's network: every cohort posts its message, and receivers gather by index."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.core.inbox import Layout
from marcnet.core.mailbox import Mailbox
from marcnet.core.message import Message
from marcnet.simulation.cohorts import Cohort
from marcnet.topology.population import Population

_MOST_ROUNDS = 512  # kept for a receiver that is slower than its sender


@dataclass(eq=False)
class _Port:
    """One cohort's place on the network. The link arrays are (neighbors, batch)."""

    layout: Layout
    values: Array  # (rounds kept, rows, width, batch), a view of the network
    speaks: Array  # (rounds kept, rows, batch)
    cells: Array  # where each number of an inbox lies
    voices: Array  # where each link's `speaks` lies
    sources: Array  # the cohort of each sender
    seen: Array  # each sender's last round that was delivered
    periods: Array  # each sender's
    leads: Array  # the step's exact time, less its turn's time and less the sender's phase
    finishes_seen: int = 0

    @cached_property
    def places(self) -> list[tuple[Array, list[tuple[str, Array]]]]:
        """For each round kept: where the value lies, and each field, in its own shape."""
        layout, (_, rows, _, *batch) = self.layout, self.values.shape
        return [
            (
                kept[:, : layout.size],
                [
                    (name, kept[:, span].reshape(rows, *layout.fields[name], *batch))
                    for name, span in layout.slices.items()
                ],
            )
            for kept in self.values
        ]


class VirtualNetwork:
    def __init__(self, population: Population, cohorts: list[Cohort]) -> None:
        self._lockstep = population.run.lockstep
        rates = population.rates
        ratio = 1 if self._lockstep else rates.max() / rates.min()
        self._depth = 1 if ratio == 1 else min(_MOST_ROUNDS, math.ceil(ratio) + 1)
        self._rounds = np.zeros(len(cohorts), np.int64)
        self._finished = np.zeros(len(cohorts), bool)
        self._finishes = 0
        self._anyone_silent = False

        size = population.topologies[0].size
        layouts = [each.agent.layout if each.agent else Layout(size, {}) for each in cohorts]
        addressed = np.array([population.addresses_receivers(each.role) for each in cohorts])
        rows = np.where(addressed, [population.audience[c.members.flat[0]] for c in cohorts], 1)
        batches = np.array([each.members.size for each in cohorts])
        widths = np.array([layout.width for layout in layouts])
        # Cell 0 stays zero: it stands for the fields that a sender does not have.
        first_cell = np.cumsum([1, *(rows * widths * batches)])
        first_voice = np.cumsum([0, *(rows * batches)])
        self._values = np.zeros((self._depth, first_cell[-1]))
        self._speaks = np.ones((self._depth, first_voice[-1]), bool)

        cohort_of, column_of = np.empty((2, len(population)), np.intp)
        row_of = np.zeros(len(population.senders), np.intp)
        for number, cohort in enumerate(cohorts):
            cohort_of[cohort.members] = number
            column_of[cohort.members.reshape(-1)] = np.arange(cohort.members.size)
            if addressed[number]:
                row_of[population.arcs_out_of(cohort.members).T] = np.arange(rows[number])
        kinds = {repr(layout.fields): layout for layout in layouts}
        kind_of = np.array([list(kinds).index(repr(layout.fields)) for layout in layouts])

        self._ports = []
        for number, (cohort, layout) in enumerate(zip(cohorts, layouts, strict=True)):
            arcs = population.arcs_into(cohort.members)
            senders, row = population.senders[arcs], row_of[arcs]
            source, column = cohort_of[senders], column_of[senders]
            positions = np.array([layout.positions_in(other) for other in kinds.values()])
            position = np.moveaxis(positions[kind_of[source]], -1, 1)
            start = first_cell[source] + row * widths[source] * batches[source] + column
            cells = np.where(position < 0, 0, start[:, None] + position * batches[source][:, None])
            periods = 1 / rates[senders] if not self._lockstep else np.zeros(0)
            leads = np.zeros(0)
            if not self._lockstep:
                early = (population.phases[cohort.members] - cohort.turn) / (cohort.role.rate or 1)
                leads = early + (1 - population.phases[senders]) * periods
            shape, batch = (self._depth, rows[number]), cohort.members.shape
            own_cells = slice(first_cell[number], first_cell[number + 1])
            own_voices = slice(first_voice[number], first_voice[number + 1])
            port = _Port(
                layout,
                self._values[:, own_cells].reshape(*shape, layout.width, *batch),
                self._speaks[:, own_voices].reshape(*shape, *batch),
                np.ascontiguousarray(cells),
                first_voice[source] + row * batches[source] + column,
                source,
                np.zeros(arcs.shape, np.int64),
                periods,
                leads,
            )
            self._ports.append(port)

    def post(self, number: int, round: int, message: Array | Message | None) -> None:
        port, slot = self._ports[number], round % self._depth
        self._rounds[number] = round
        to: Array | bool = message is not None
        value, fields = port.places[slot]
        if isinstance(message, Message):
            value[...] = message.value
            for name, place in fields:
                place[...] = message.fields.get(name, 0)
            to = True if message.to is None else message.to
        elif message is not None:
            value[...] = message
            for _, place in fields:
                place[...] = 0
        if to is not True or self._anyone_silent:
            self._anyone_silent = True
            port.speaks[slot] = to

    def finish(self, number: int) -> None:
        self._finished[number] = True
        self._finishes += 1

    def deliver_round(self, number: int, round: int, mailbox: Mailbox, waited: Any = 0.0) -> None:
        """Every sender's message of one round: all that lockstep needs, and async's round 0."""
        port, sent = self._ports[number], None
        if self._anyone_silent:
            sent = self._speaks.take(port.voices)
        if self._finishes:
            current = self._rounds.take(port.sources) == round
            sent = current if sent is None else sent & current
        if sent is not None and sent.all():
            sent = None
        mailbox.receive(self._values.take(port.cells), round, sent, waited)
        if port.finishes_seen != self._finishes:
            self._keep_final_values(port, mailbox)

    def deliver_new(self, number: int, time: float, mailbox: Mailbox) -> None:
        """All that was posted since this cohort's last step, oldest first."""
        port, depth = self._ports[number], self._depth
        latest = self._rounds.take(port.sources)
        if depth == _MOST_ROUNDS:
            port.seen = np.maximum(port.seen, latest - depth)
        for _ in range(depth):
            sent = port.seen < latest
            count = np.count_nonzero(sent)
            if not count:
                break
            port.seen = rounds = latest if depth == 1 else port.seen + sent
            cells, voices = port.cells, port.voices
            if depth > 1:
                slots = rounds % depth
                cells = cells + (slots * self._values.shape[1])[:, None]
                voices = voices + slots * self._speaks.shape[1]
            if self._anyone_silent:
                sent &= self._speaks.take(voices)
                count = np.count_nonzero(sent)
            waited = time + port.leads - rounds * port.periods if mailbox.delays else 0.0
            payload = self._values.take(cells)
            mailbox.receive(payload, rounds, None if count == sent.size else sent, waited)
        if port.finishes_seen != self._finishes:
            self._keep_final_values(port, mailbox)

    def _keep_final_values(self, port: _Port, mailbox: Mailbox) -> None:
        port.finishes_seen = self._finishes
        slots = self._rounds[port.sources] % self._depth
        mailbox.keep_forever(self._finished[port.sources] & self._speaks[slots, port.voices])
