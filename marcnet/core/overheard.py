"""What an omniscient fault knows before it speaks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from marcnet.core.arrays import Array, frozen


@dataclass(frozen=True)
class Overheard:
    """The message of each honest agent in this round, before any link has touched it.

    senders  the names of all honest agents
    values   (honest, d); zero where `usable` is false
    usable   (honest,), false for one that sent nothing, or nothing finite
    count    how many rows are usable
    fields   each named field, with the honest agents on axis 0
    faulty   how many agents have a fault
    """

    senders: Any
    faulty: int
    values: Array
    usable: Array
    fields: dict[str, Array]

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            frozen(array)

    @property
    def count(self) -> Any:
        return np.add.reduce(self.usable)

    def arrays(self) -> dict[str, Array]:
        """What a log holds of it."""
        fields = {f"fields.{name}": array for name, array in self.fields.items()}
        return {"values": self.values, "usable": self.usable, **fields}

    @classmethod
    def from_arrays(cls, senders: Any, faulty: int, arrays: Mapping[str, Array]) -> Self:
        fields = {key[7:]: array for key, array in arrays.items() if key.startswith("fields.")}
        return cls(senders, faulty, arrays["values"], arrays["usable"], fields)

    def of_member(self, column: int) -> Self:
        """What one agent of a batch sees."""
        arrays = {name: array[..., column] for name, array in self.arrays().items()}
        return self.from_arrays(tuple(self.senders[:, column]), self.faulty, arrays)


Overhear = Callable[[], Overheard]
