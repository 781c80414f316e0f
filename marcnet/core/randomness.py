"""Random numbers that depend on a key and a count alone.

A key is a hash of the seed, the trial, the agent or link, and a purpose. The n-th number of a key
is SplitMix64's, computed directly, so no draw depends on the batch, the worker or arrival order.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from marcnet.core.arrays import Array

Size = int | tuple[int, ...] | None

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = (
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
)
_BLOCK = 2048  # numbers computed ahead, so that one agent does not pay NumPy's overhead each step


def _scramble(bits: Array) -> Array:
    for shift, multiplier in _ROUNDS:
        bits ^= bits >> shift
        bits *= multiplier
    return bits


def text_keys(texts: Iterable[str]) -> Array:
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")


def derive(keys: Array, part: Array | str) -> Array:
    """New keys for a purpose, or for each of an array of numbers."""
    salt = text_keys([part])[0] if isinstance(part, str) else part.astype(np.uint64)
    bits = _scramble(np.atleast_1d(keys) * _STRIDE + salt)
    bits ^= bits >> np.uint64(31)
    return bits.reshape(np.broadcast_shapes(np.shape(keys), np.shape(salt)))


def trial_keys(seed: int, trials: Array) -> Array:
    return derive(text_keys([str(seed)])[0], trials)


def signed(keys: Array, counts: Array) -> Array:
    """The numbers at `counts` in each key's sequence, uniform between -1 and 1."""
    bits = _scramble(keys + counts.astype(np.uint64) * _STRIDE)
    numbers: Array = bits.view(np.int64).astype(np.float64)
    numbers *= 2.0**-63
    return numbers


def _leading(start: int, count: int, ndim: int) -> Array:
    return np.arange(start, start + count).reshape(-1, *[1] * ndim)


class Draws:
    """One number within ±`bound` for each key and round."""

    def __init__(self, keys: Array, purpose: str, bound: float | Array = 1.0) -> None:
        self._source, self._bound = (keys, purpose), bound
        self._depth = min(256, _BLOCK * 4 // max(1, keys.size) + 1)
        self._start, self._block = 0, np.empty(0)

    @cached_property
    def _keys(self) -> Array:  # on demand: most agents never draw for most purposes
        return derive(*self._source)

    def at(self, rounds: int | Array) -> Array:
        if not isinstance(rounds, int):
            return signed(self._keys, rounds) * self._bound
        if not 0 <= rounds - self._start < len(self._block):
            self._start = rounds
            self._block = signed(self._keys, _leading(rounds, self._depth, self._keys.ndim))
            self._block *= self._bound
        numbers: Array = self._block[rounds - self._start]
        return numbers


def per_component(keys: Array, size: int, axis: int) -> Array:
    """A key for each of `size` components, on a new axis."""
    return derive(np.expand_dims(keys, axis), _leading(0, size, keys.ndim - axis))


class Generator:
    """A behavior's `rng`, with the methods of `numpy.random.Generator`.

    `size` never includes the batch axis: in a batch, that axis is appended to the result.
    `random`, `uniform`, `integers`, `normal` and `standard_normal` work in a batch.
    """

    def __init__(self, keys: Array, purpose: str) -> None:
        self._source = keys, purpose
        self._ahead = min(256, _BLOCK * 4 // keys.size)
        self._drawn = 0
        self._uniforms = self._normals = np.empty((0, *keys.shape))

    @cached_property
    def _keys(self) -> Array:
        return derive(*self._source)

    def _shaped(self, numbers: Array, size: Size) -> Any:
        if size is None:
            return numbers[0]
        return numbers.reshape(size + self._keys.shape) if isinstance(size, tuple) else numbers

    def random(self, size: Size = None) -> Any:
        count = _count(size)
        if count > len(self._uniforms):
            counts = _leading(self._drawn, max(count, self._ahead), self._keys.ndim)
            self._uniforms = signed(self._keys, counts) * 0.5 + 0.5
        numbers, self._uniforms = self._uniforms[:count], self._uniforms[count:]
        self._drawn += count
        return self._shaped(numbers, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None) -> Any:
        return low + (high - low) * self.random(self._implied(size, low, high))

    def integers(self, low: Any, high: Any = None, size: Size = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return np.minimum(np.floor(self.uniform(low, high, size)), high - 1).astype(np.int64)

    def standard_normal(self, size: Size = None) -> Any:
        count, left = _count(size), len(self._normals)
        if count > left:
            # NumPy's ziggurat outruns any transform of uniform numbers, so each key gets one.
            fresh = np.empty((self._keys.size, max(count, left + 64)))
            fresh[:, :left] = self._normals.reshape(left, self._keys.size).T
            for row, generator in zip(fresh, self._generators, strict=True):
                generator.standard_normal(out=row[left:])
            self._normals = fresh.T.reshape(-1, *self._keys.shape)
        numbers, self._normals = self._normals[:count], self._normals[count:]
        return self._shaped(numbers, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None) -> Any:
        return loc + scale * self.standard_normal(self._implied(size, loc, scale))

    def _implied(self, size: Size, first: Any, second: Any) -> Size:
        """As in NumPy, array parameters without a size get a number for each element."""
        if size is not None or (np.isscalar(first) and np.isscalar(second)):
            return size
        shape = np.broadcast_shapes(np.shape(first), np.shape(second))
        return shape[: len(shape) - self._keys.ndim] or None

    @cached_property
    def _generators(self) -> "list[np.random.Generator]":
        return [np.random.Generator(np.random.SFC64(int(key))) for key in self._keys.flat]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._keys.ndim:
            raise AttributeError(f"rng.{name} is not available to a batch-safe behavior")
        return getattr(self._generators[0], name)


def _count(size: Size) -> int:
    return 1 if size is None else math.prod(size) if isinstance(size, tuple) else size
