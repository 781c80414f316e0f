"""The runs that hosts hold, and the run folders on this machine to which they belong.

A run on hosts has a random name. Its folder holds that name in the file `id`, and a link under
~/.marcnet/runs leads back to the folder.
"""

import fcntl
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from marcnet.errors import RunError
from marcnet.fleet import ssh
from marcnet.fleet.paths import laptop_folder, runs_folder
from marcnet.records import upgrades
from marcnet.records.folder import Manifest, read_json
from marcnet.records.log import writing
from marcnet.runtime.control import Alive, Bound, Failure, Reply, read_reply
from marcnet.topology.document import Settings
from marcnet.topology.resolved import Topology


class HostRun(msgspec.Struct, dict=True):
    """One host's part of a run, as `onhost/runs.py` describes it."""

    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9-]+\Z")]
    alive: bool
    manifest_text: str = msgspec.field(name="manifest")
    reply_text: str = msgspec.field(name="replies")
    bytes: int = 0
    host: str = ""

    @cached_property
    def topology(self) -> Topology | None:
        """None if the run failed before it had one."""
        with suppress(msgspec.DecodeError):
            return upgrades.decode(self.manifest_text, Manifest).topology
        return None

    @cached_property
    def replies(self) -> list[Reply]:
        lines = self.reply_text.encode().split(b"\n")
        return list(trusted_replies(lines, self.topology, self.host)) if self.topology else []


async def runs_on(host: str, fleet: str, stop: bool = False) -> list[HostRun]:
    """With `stop`, each is told to stop first, whatever then becomes of its logs."""
    answer = await ssh.run_script(host, "runs", {"runs": runs_folder(fleet), "stop": stop})
    try:
        runs = msgspec.json.decode(answer, type=list[HostRun])
    except msgspec.DecodeError as error:
        raise RunError(f"host {host}: ~/{runs_folder(fleet)} is damaged: {error}") from None
    return [msgspec.structs.replace(run, host=host) for run in runs]


def trusted_replies(lines: Collection[bytes], topology: Topology, host: str) -> Iterator[Reply]:
    """The replies in which a host speaks of its own agents alone."""
    agents = set(topology.hosts.get(host, ()) if lines else ())
    names = {topology.names[agent] for agent in agents}
    for line in lines:
        try:
            reply = read_reply(line)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue  # a power cut can leave half a line
        if isinstance(reply, Failure):
            yield Failure(f"host {host}: {reply.error}")
        elif isinstance(reply, Bound):
            if names.issuperset([*reply.addresses, *reply.devices]):
                yield reply
        elif isinstance(reply, Alive) or reply.agent in agents:
            yield reply


def topology_of(target: str | Path, settings: Settings) -> Topology:
    """That of a file, or of a run folder, which is then known again if it was moved."""
    from marcnet.topology.experiment import Experiment

    if not Path(target).is_dir():
        return Experiment(target, settings).topology()
    if name := name_of(Path(target)):
        _link(name, Path(target))
    return read_json(Path(target, "run.json"), Manifest).topology


def new_name(kind: str) -> str:
    return f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"


def name_of(folder: Path) -> str | None:
    with suppress(OSError):
        return (folder / "id").read_text().strip()
    return None


def folder_of(name: str) -> Path | None:
    folder = (laptop_folder() / "runs" / name).resolve()
    return folder if name_of(folder) == name else None


def adopt(name: str, folder: Path) -> None:
    with writing(folder / "id"):
        (folder / "id").write_text(f"{name}\n")
    _link(name, folder)


def _link(name: str, folder: Path) -> None:
    link = laptop_folder() / "runs" / Path(name).name
    with writing(link):
        link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(folder.absolute())


@contextmanager
def in_charge(folder: Path) -> Iterator[bool]:
    """Whether it falls to this process to sum the run up: not while its coordinator lives."""
    with (folder / "id").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            first = True
        except BlockingIOError:
            first = False
        yield first
