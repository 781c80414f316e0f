"""Arrays that are set aside while a large run or sweep is read: in memory, and then on disk."""

import math
import tempfile
import threading
import weakref
from dataclasses import dataclass
from functools import cached_property
from io import FileIO
from typing import Any

import numpy as np

from marcnet.core.arrays import Array
from marcnet.errors import RunError

_ROOM = 8 * 2**20  # bytes that stay in memory


class Scratch:
    """Its file has no name, and is gone with the last array that was kept in it."""

    def __init__(self) -> None:
        self._room, self._end = _ROOM, 0

    def keep(self, array: Array) -> "Kept":
        """What is returned gives the array back when it is sliced along its first axis."""
        self._room -= array.nbytes
        if self._room >= 0 or not array.size:
            return array
        spilled = _Spilled(self, self._end, array.dtype, array.shape)
        try:
            self._file.seek(self._end)
            unwritten = np.ascontiguousarray(array).data.cast("B")
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise RunError(
                f"cannot write a temporary file: {error.strerror}; "
                "set TMPDIR to a folder with more room"
            ) from None
        self._end += array.nbytes
        return spilled

    def read(self, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
        unread = (array := np.empty(shape, dtype)).data.cast("B")
        with self._reading:
            self._file.seek(start)
            while unread:
                unread = unread[self._file.readinto(unread) :]
        return array

    @cached_property
    def _file(self) -> FileIO:
        file = tempfile.TemporaryFile(buffering=0, prefix="marcnet-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        self._reading = threading.Lock()  # threads share the file's position
        return file


@dataclass(frozen=True, slots=True)
class _Spilled:
    scratch: Scratch
    start: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice) -> Array:
        count, *inner = self.shape
        first, stop, _ = rows.indices(count)
        start = self.start + first * math.prod(inner) * self.dtype.itemsize
        return self.scratch.read(start, self.dtype, (stop - first, *inner))


Kept = Array | _Spilled
