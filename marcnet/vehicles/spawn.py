"""Starting the guard and the emulator."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from marcnet import usercode

T = TypeVar("T")


def spawn(module: str, config: object, descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
    """Run a module that inherits `descriptors` and reads `config`, as msgpack, on standard input.

    It is a new interpreter, since the caller may have threads and a ZeroMQ context, and it has a
    session of its own, so that Ctrl-C, a hang-up or a signal to the caller's group passes it by.
    """
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=descriptors,
        start_new_session=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
    )
    assert process.stdin is not None
    with process.stdin:
        process.stdin.write(pack_config(config))
    return process


def pack_config(config: object) -> bytes:
    return msgspec.msgpack.encode((usercode.current(), config))


def read_config(kind: type[T], packed: bytes | None = None) -> T:
    """In the spawned process, which then loads a user's board from the same text as its parent."""
    code, config = msgspec.msgpack.decode(
        packed or sys.stdin.buffer.read(), type=tuple[usercode.Snapshot, msgspec.Raw]
    )
    usercode.use(code)
    return msgspec.msgpack.decode(config, type=kind)
