"""The few array operations that laws share. Each works with or without the batch axis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_sum = np.add.reduce  # not `dot`, whose rounding would differ between one agent and a batch


def length(offsets: Array) -> Array:
    """The Euclidean length of each neighbor's row: (neighbors, d) becomes (neighbors,)."""
    lengths: Array
    if offsets.shape[1] == 1:
        lengths = np.abs(offsets[:, 0])
    else:
        lengths = np.sqrt(np.einsum("nd...,nd...->n...", offsets, offsets))
    return lengths


def combine(weights: Array, rows: Array) -> Array:
    """The weighted sum of the neighbors' rows: (neighbors,) and (neighbors, d) become (d,)."""
    total: Array = _sum(weights[:, None] * rows)
    return total


def wrap(angles: Array) -> Array:
    """The same angles within ±π."""
    wrapped: Array = angles - np.rint(angles / (2 * np.pi)) * (2 * np.pi)
    return wrapped


def frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array
