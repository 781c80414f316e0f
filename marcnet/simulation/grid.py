"""The cells of a sweep: every combination of its axes' values, and what each is called."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from marcnet.errors import InputError
from marcnet.topology.objects import is_network, plain
from marcnet.usercode import Snapshot

MAX_CELLS = 10_000

Cells = list[dict[str, Any]]


def grid(vary: Mapping[str, Iterable[Any] | None], code: Snapshot) -> tuple[Cells, Cells]:
    """Each cell's settings, and the same with its label in place of each value that has one."""
    axes = {key: _axis(key, values, code) for key, values in vary.items()}
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        raise InputError(f"--vary: the grid is over the limit of {MAX_CELLS:,} cells")
    cells = [dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values())]
    settings, labels = (
        [{key: pair[side] for key, pair in cell.items()} for cell in cells] for side in (0, 1)
    )
    return settings, labels


def _axis(key: str, values: Any, code: Snapshot) -> list[tuple[Any, Any]]:
    is_axis = isinstance(values, Iterable) and not (isinstance(values, str) or is_network(values))
    given = list(values.values() if isinstance(values, Mapping) else values) if is_axis else []
    if not given:
        raise InputError(f"--vary {key}: has no values; write --vary KEY=A,B, or give a list")
    settings = code.adopt(plain(given))
    if isinstance(values, Mapping):
        labels = [
            x if isinstance(x := plain(label), int | float) else str(label) for label in values
        ]
    else:  # all of a graph's edges would make a poor label
        names = [is_network(each) and str(each.name) for each in given]
        labels = [
            setting if name is False else name if names.count(name) == 1 and name else f"graph {n}"
            for n, (name, setting) in enumerate(zip(names, settings, strict=True), 1)
        ]
    return list(zip(settings, labels, strict=True))
