"""The attack of Baruch, Baruch and Goldberg, "A Little Is Enough: Circumventing Defenses For
Distributed Learning"."""

from statistics import NormalDist

import numpy as np

from marcnet.core.arrays import Array, wrap
from marcnet.core.behavior import Fault
from marcnet.core.message import Message
from marcnet.core.settings import Finite


class ALIE(Fault):
    """Sends μ − zσ: the mean of this round's honest messages, less z standard deviations.

    Each component is taken by itself, and so is each field but bookkeeping. By default z is the
    largest at which the m faulty of n agents, with the s = ⌊n/2 + 1⌋ − m honest ones that lie
    beyond them, still make a majority: Φ(z) = (n − m − s) / (n − m).
    """

    batch_safe = addresses_receivers = omniscient = True

    z: Finite | None = None

    def setup(self, state: Array) -> None:
        self._fields: dict[str, Array] = {}  # kept for the rounds in which its law is silent
        honest, faulty = len(self.overheard.usable), self.overheard.faulty
        supporters = max(1, (honest + faulty) // 2 + 1 - faulty)
        if self.z is None:
            self.z = NormalDist().inv_cdf(1 - supporters / honest) if supporters < honest else 0.0

    def message(self, state: Array) -> Message:
        heard, values = self.overheard, self.overheard.values
        if self.circle and len(values):  # on the turn nearest to one honest heading
            first = np.take_along_axis(values, heard.usable.argmax(axis=0)[None, None], axis=0)
            values = first + wrap(values - first)
        honest = self.inner.message(state)
        if isinstance(honest, Message):
            self._fields = dict(honest.fields)
        for name in self._fields.keys() & heard.fields.keys() - {*self.inner.bookkeeping}:
            self._fields[name] = self._shifted(heard.fields[name])
        return Message(self._shifted(values), heard.count > 0, **self._fields)

    def _shifted(self, rows: Array) -> Array:
        usable = self.overheard.usable
        shares = usable / np.maximum(self.overheard.count, 1)
        shares = np.expand_dims(shares, tuple(range(1, 1 + rows.ndim - usable.ndim)))
        mean = np.add.reduce(shares * rows)
        shifted: Array = mean - self.z * np.sqrt(np.add.reduce(shares * (rows - mean) ** 2))
        return shifted
