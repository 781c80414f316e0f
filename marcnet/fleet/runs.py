"""The runs that hosts hold, and the run folders on this machine to which they belong.

A run on hosts has a random name. Its folder holds that name in the file `id`, and a link under
~/.marcnet/runs leads back to the folder.
"""

import fcntl
import secrets
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from marcnet.errors import RunError
from marcnet.fleet import ssh
from marcnet.fleet.owner import request_for
from marcnet.fleet.paths import FOLDER, folder_name, laptop_folder
from marcnet.records import upgrades
from marcnet.records.folder import Manifest, read_json
from marcnet.records.log import writing
from marcnet.runtime.control import Alive, Bound, Failure, Reply, Report, read_reply
from marcnet.runtime.roster import ENDED, Roster
from marcnet.topology.document import Settings, Source
from marcnet.topology.resolved import Topology


class HostRun(msgspec.Struct, dict=True):
    """One host's part of a run, as `onhost/runs.py` describes it."""

    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9-]+\Z")]
    alive: bool
    manifest_text: str = msgspec.field(name="manifest")
    reply_text: str = msgspec.field(name="replies")
    bytes: int = 0
    host: str = ""
    fleet: str = ""  # as a folder's name
    own: bool = True  # whether it is this laptop's, and of the fleet that was asked for
    owner: str | None = None  # who deployed it, if another laptop did

    @cached_property
    def stages(self) -> dict[int, str]:
        roster = Roster(())
        for reply in self.replies:
            if isinstance(reply, Report):
                roster.note(reply)
        if not self.alive:
            roster.bury(list(roster.stages), None)
        return roster.stages

    @property
    def is_busy(self) -> bool:
        """Finished agents linger for a while, but are in nobody's way."""
        return self.alive and not (self.stages and {*self.stages.values()} <= {*ENDED})

    def is_rival_of(self, fleet: str) -> bool:
        """Whether another laptop runs a file of this name here, or has the host's devices."""
        drives = self.topology and {*self.topology.device_agents} & {
            self.topology.names[a] for a in self.stages
        }
        return bool(self.owner and self.is_busy and (drives or self.fleet == folder_name(fleet)))

    @cached_property
    def topology(self) -> Topology | None:
        """None if the run failed before it had one."""
        with suppress(msgspec.DecodeError):
            return upgrades.decode(self.manifest_text, Manifest).topology
        return None

    @cached_property
    def replies(self) -> list[Reply]:
        lines = self.reply_text.encode().split(b"\n")
        host = self.host if self.own else None  # another laptop has its own name for the host
        return list(trusted_replies(lines, self.topology, host)) if self.topology else []


async def all_runs_on(
    host: str, fleet: str, stop: bool = False, end: Sequence[str] = ()
) -> list[HostRun]:
    """This laptop's runs of the fleet, and every other that is alive on the host.

    With `stop`, the former are told to stop first. Those named in `end` are ended, whoever's.
    """
    request = request_for(fleet) | {"stop": stop, "end": list(end)}
    try:
        runs = msgspec.json.decode(await ssh.run_script(host, "runs", request), type=list[HostRun])
    except msgspec.DecodeError as error:
        raise RunError(f"host {host}: a run under ~/{FOLDER} is damaged: {error}") from None
    return [msgspec.structs.replace(run, host=host) for run in runs]


async def runs_on(host: str, fleet: str) -> list[HostRun]:
    """This laptop's runs of the fleet."""
    return [run for run in await all_runs_on(host, fleet) if run.own]


def trusted_replies(
    lines: Collection[bytes], topology: Topology, host: str | None
) -> Iterator[Reply]:
    """The replies in which a host speaks of its own agents alone; without a `host`, of any."""
    agents = set(topology.hosts.get(host, ()) if host else range(len(topology.names)))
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


def topology_of(target: Source, settings: Settings) -> Topology:
    """That of a file, or of a run folder, which is then known again if it was moved."""
    from marcnet.topology.experiment import Experiment

    if not (isinstance(target, str | Path) and Path(target).is_dir()):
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
