"""Starting the guard, the emulator, and the processes that run a user's I/O."""

import os
import site
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from marcnet import usercode
from marcnet.errors import RunError

T = TypeVar("T")

_HOST_PACKAGES = "MARCNET_HOST_PACKAGES"
# Our own libraries stay first, whatever the script puts on the path. It must not read our input.
_SOURCED = """
marcnet_script=$1 marcnet_path=$PYTHONPATH marcnet_command=("${@:2}")
set --
source "$marcnet_script" </dev/null
PYTHONPATH=$marcnet_path:$PYTHONPATH exec "${marcnet_command[@]}"
"""


def spawn(
    module: str, config: object, descriptors: Sequence[int], host_packages: bool | str = False
) -> subprocess.Popen[bytes]:
    """Run a module that inherits `descriptors` and reads `config`, as msgpack, on standard input.

    It is a new interpreter, since the caller may have threads and a ZeroMQ context, and it has a
    session of its own, so that Ctrl-C, a hang-up or a signal to the caller's group passes it by.
    With `host_packages` it also finds those of the system's Python, and of any script named there.
    """
    command = [sys.executable, "-P", "-m", module]
    if isinstance(host_packages, str):
        if not (script := Path(host_packages).expanduser()).is_file():
            raise RunError(f"car.host_packages: its host has no script {script}")
        command = ["bash", "-c", _SOURCED, "bash", str(script.absolute()), *command]
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=descriptors,
        start_new_session=True,
        env=os.environ | environment | {_HOST_PACKAGES: "1" if host_packages else ""},
    )
    assert process.stdin is not None
    with suppress(BrokenPipeError), process.stdin:  # the caller will find that it has ended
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
    if os.environ.get(_HOST_PACKAGES):
        for folder in (site.getusersitepackages(), *site.getsitepackages([sys.base_prefix])):
            site.addsitedir(folder)
    return msgspec.msgpack.decode(config, type=kind)
