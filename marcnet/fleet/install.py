"""Install a fleet on its hosts, and tell which of them are out of date.

`onhost/store.py` is the other half, and describes the layout on a host.
"""

import asyncio
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from itertools import chain
from pathlib import Path, PurePosixPath

import msgspec

from marcnet import usercode
from marcnet.errors import InputError, RunError
from marcnet.fleet import bundle, ssh, wheels
from marcnet.fleet.facts import Facts, read_facts
from marcnet.fleet.keys import fleet_keys
from marcnet.fleet.paths import FOLDER, fleet_name, folder_name
from marcnet.topology.resolved import Topology
from marcnet.transport.keys import Keyring

PARTS = ("libraries", "code", "files", "keys")


@dataclass(frozen=True)
class Fleet:
    name: str
    hosts: Mapping[str, Sequence[str]]  # each host, as ssh takes it, with its agents
    local_agents: Sequence[str] = ()  # they need keys too
    files: Sequence[Path] = ()  # files and folders, for every host
    requirements: Sequence[str] = ()  # beyond what every host needs
    ports: Mapping[str, Sequence[str]] = field(default_factory=dict)  # serial ports, by host

    @classmethod
    def of(cls, topology: Topology) -> "Fleet":
        placed, devices = topology.hosts, topology.open_devices()
        if not placed:
            raise InputError(
                f'{topology.source}: no agent has a host; add one, as in host = "pi@car3.local"'
            )
        hosts = {host: [topology.names[a] for a in agents] for host, agents in placed.items()}
        far = {agent for agents in placed.values() for agent in agents}
        used = {plugin.reference for agent in far for plugin in topology.role(agent).plugins}
        # A stored run has no code with it, and none of the user's is loaded for that.
        topology.use_code()
        known = (each for each in used if topology.code or usercode.is_ours(each))
        needs = {need for each in known for need in usercode.load(each).requirements}
        return cls(
            fleet_name(topology.source),
            hosts,
            [name for agent, name in enumerate(topology.names) if agent not in far],
            [Path(file) for file in topology.files],
            sorted({*topology.run.requirements, *needs}),
            {host: devices.ports(names) for host, names in hosts.items() if devices},
        )

    def keys(self) -> Keyring:
        """Every key, for the coordinator. The first call makes them."""
        homes: dict[str, str | None] = {}
        for host, agents in (*self.hosts.items(), (None, self.local_agents)):
            for agent in agents:
                if homes.setdefault(agent, host) != host:
                    raise InputError(f"agent {agent!r} is on two hosts; give it one")
        return fleet_keys(self.name, homes)


@dataclass(frozen=True)
class Install:
    """Absolute paths on a host. A later deploy leaves them be while a process runs from them."""

    folder: PurePosixPath  # the fleet's, which outlasts releases: a place for logs
    release: PurePosixPath

    def python(self, *arguments: str) -> list[str]:
        """A command for `ssh.spawn`. Isolated, lest a checkout in the user's home be imported."""
        return [str(self.release / "venv/bin/python"), "-I", *arguments]


@dataclass(frozen=True)
class HostState:
    facts: Facts
    install: Install | None  # None before the first deploy
    outdated: tuple[str, ...]  # which of PARTS differ from this machine's
    lacking: tuple[str, ...]  # those of them that keep this fleet from running as it is
    at_boot: bool
    updated: tuple[str, ...] = ()  # which of PARTS this deploy replaced
    sent_bytes: int = 0

    def warnings(self) -> list[str]:
        warnings = self.facts.warnings()
        if self.at_boot and not self.facts.lingering:
            warnings.append(
                "its agents will start at login, not at boot; "
                f"run `sudo loginctl enable-linger {self.facts.user}`"
            )
        return warnings


Outcome = tuple[dict[str, HostState], dict[str, RunError]]


async def survey(fleet: Fleet) -> Outcome:
    """The state of each host that answers, and the errors of the others. Changes no host."""
    deployment = await asyncio.to_thread(_Deployment, fleet)  # it reads and hashes every file
    return await ssh.on_each(fleet.hosts, deployment.look)


async def deploy(
    fleet: Fleet,
    *,
    progress: Callable[[str, str], None] = lambda host, news: None,
) -> Outcome:
    """Bring every host up to date, at once. One that fails does not hold back the others."""
    deployment = _Deployment(fleet)
    before, failures = await ssh.on_each(fleet.hosts, deployment.look)
    _refuse_twins(before)
    after, more = await ssh.on_each(
        before, lambda host: deployment.update(host, before[host], progress)
    )
    return after, failures | more


async def set_boot(fleet: Fleet, host: str, state: HostState, startup: bytes | None) -> HostState:
    """Install the unit that starts these agents at boot; with None, remove it."""
    unit = files("marcnet.fleet").joinpath("marcnet.service").read_text("utf-8")
    order = {"unit": startup and unit, "startup": (startup or b"").decode()}
    await ssh.run_script(host, "store", order | {"root": FOLDER, "fleet": folder_name(fleet.name)})
    facts = await read_facts(host, fleet.ports.get(host, ()))  # it may linger now
    return replace(state, facts=facts, at_boot=startup is not None)


class _Stored(msgspec.Struct):
    """The answer of `onhost/store.py`."""

    folder: str
    release: str | None
    fingerprint: dict[str, str]
    files: dict[str, str | None]
    agents: dict[str, str]  # the public key of each whose secret is there
    requirements: list[str]
    objects: set[str]
    at_boot: bool


class _Deployment:
    """One reading of this machine's files, to compare with every host and to send."""

    def __init__(self, fleet: Fleet) -> None:
        wheels.requirements(fleet.requirements)  # bad input is refused before any host is asked
        self.fleet = fleet
        self.keys = fleet.keys()
        self.trees = {"code": bundle.code(), "files": bundle.files(fleet.files)}
        self.objects: dict[str, set[str]] = {}  # what each host already has
        self.gathering: dict[wheels.Target, asyncio.Task[bundle.Tree]] = {}

    async def look(self, host: str) -> HostState:
        facts = await read_facts(host, self.fleet.ports.get(host, ()))
        return await self._ask(host, facts, {})

    async def update(
        self, host: str, old: HostState, progress: Callable[[str, str], None]
    ) -> HostState:
        state = old
        if old.outdated:
            if "libraries" in old.outdated:
                progress(host, "gathering wheels")
            trees = self.trees | {"wheels": await self._wheels(host, old.facts.target)}
            blobs = {blob.digest: blob for tree in trees.values() for blob in tree.values() if blob}
            missing = [blob for digest, blob in blobs.items() if digest not in self.objects[host]]
            size = sum(blob.size for blob in missing)
            progress(host, f"installing {', '.join(old.outdated)} ({size / 1e6:.1f} MB to send)")
            release = {
                "manifest": {name: bundle.digests(tree) for name, tree in trees.items()}
                | {"fingerprint": self._fingerprint(host, old.facts)}
                | {"agents": self.keys.admitting(self.fleet.hosts[host])}
                | {"requirements": list(self.fleet.requirements)},
                "keys": self._keyring(host).decode(),
                "trial": "import " + ", ".join(["marcnet", *wheels.HOST_LIBRARIES.values()]),
            }
            state = await self._ask(host, old.facts, {"release": release}, missing)
            state = replace(state, updated=old.outdated, sent_bytes=size)
        return state

    async def _ask(
        self, host: str, facts: Facts, order: dict[str, object], blobs: Sequence[bundle.Blob] = ()
    ) -> HostState:
        request = order | {
            "root": FOLDER,
            "fleet": folder_name(self.fleet.name),
            "sending": [(blob.digest, blob.size) for blob in blobs],
        }
        payload = chain.from_iterable(blob.chunks() for blob in blobs)
        # An install takes as long as its files need; ssh's keep-alives notice a dead host.
        answer = await ssh.run_script(host, "store", request, payload, None if order else 60)
        stored = msgspec.json.decode(answer, type=_Stored)
        self.objects[host] = stored.objects
        install = None
        if stored.release is not None:
            install = Install(PurePosixPath(stored.folder), PurePosixPath(stored.release))
        wanted = self._fingerprint(host, facts)
        outdated = tuple(part for part in PARTS if stored.fingerprint.get(part) != wanted[part])
        lacking = tuple(part for part in outdated if not self._serves(part, host, facts, stored))
        return HostState(facts, install, outdated, lacking, stored.at_boot)

    def _serves(self, part: str, host: str, facts: Facts, stored: _Stored) -> bool:
        """Whether a part that was deployed for a larger topology holds all that this one needs."""
        if part not in stored.fingerprint or part == "code":
            return False
        if part == "files":
            return bundle.digests(self.trees[part]).items() <= stored.files.items()
        if part == "keys":
            return self.keys.admitting(self.fleet.hosts[host]).items() <= stored.agents.items()
        is_current = stored.fingerprint[part] == wheels.identity(facts.target, stored.requirements)
        return is_current and set(self.fleet.requirements) <= set(stored.requirements)

    def _keyring(self, host: str) -> bytes:
        return self.keys.only(self.fleet.hosts[host]).encode()

    def _fingerprint(self, host: str, facts: Facts) -> dict[str, str]:
        contents = {part: ascii(bundle.digests(tree)).encode() for part, tree in self.trees.items()}
        contents["keys"] = self._keyring(host)
        digests = {part: hashlib.sha256(content).hexdigest() for part, content in contents.items()}
        return digests | {"libraries": wheels.identity(facts.target, self.fleet.requirements)}

    async def _wheels(self, host: str, target: wheels.Target) -> bundle.Tree:
        """Gathered once for all the hosts of a kind."""

        def gather() -> bundle.Tree:
            paths = wheels.gather(target, self.fleet.requirements)
            return {path.name: bundle.Blob.of(path) for path in paths}

        if target not in self.gathering:
            self.gathering[target] = asyncio.create_task(asyncio.to_thread(gather))
        try:
            return await self.gathering[target]
        except (RunError, OSError) as error:
            raise RunError(f"host {host}: {error}") from None


def _refuse_twins(states: Mapping[str, HostState]) -> None:
    """Two names for one account would each replace the other's keys."""
    names: dict[tuple[str, str], str] = {}
    for host, state in states.items():
        first = names.setdefault((state.facts.instance, state.facts.home), host)
        if first != host:
            raise InputError(f"hosts {first} and {host} are the same machine; use one name for it")
