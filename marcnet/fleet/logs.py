"""`marcnet logs`: come back to a run, and fetch what its folder lacks."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from marcnet.errors import RunError
from marcnet.fleet import runs, ssh
from marcnet.fleet.install import Fleet
from marcnet.fleet.mirror import Mirror, replies_path
from marcnet.fleet.paths import fleet_name, folder_name
from marcnet.fleet.runs import HostRun
from marcnet.records.folder import (
    Outcome,
    ProcessInfo,
    create_folder,
    read_json,
    write_json,
    write_manifest,
)
from marcnet.records.formatting import for_terminal
from marcnet.records.outcome import conclude
from marcnet.records.run import Run
from marcnet.records.summary import measured_rate
from marcnet.runtime.blocking import complete
from marcnet.runtime.control import Failure, Report
from marcnet.runtime.roster import ABSENT, UNREACHABLE, Roster
from marcnet.topology.document import Settings, Source


def logs(target: Source, set: Settings = ()) -> dict[str, Any]:
    """Fetch what the hosts of a topology file or a run folder have logged, and leave them running.

    A host that fails is a RunError, once the others are done.
    """
    return complete(collect(Fleet.of(runs.topology_of(target, set)), stop=False))


async def collect(fleet: Fleet, stop: bool, force: bool = False) -> dict[str, Any]:
    folders: dict[str, Path] = {}  # by the run's name
    fetched: dict[Path, int] = defaultdict(int)
    going: set[Path] = set()
    ended: list[dict[str, str | None]] = []

    async def fetch(part: HostRun) -> None:
        if part.topology is None:  # it never got its orders, so there is nothing to keep
            if stop or not part.alive:
                await _discard(fleet, part)
            return
        if part.name not in folders:
            folders[part.name] = _folder_for(part)
        folder = folders[part.name]
        hosts = Run(folder).topology.hosts
        if part.host not in hosts:
            raise RunError(f"{folder} knows {part.host} by another name; give that folder for FILE")
        mirror = Mirror(part.host, fleet.name, part.name, folder, hosts[part.host])
        if stop:
            mirror.stop()
        if not await mirror.follow(to_the_end=stop):
            going.add(folder)
        fetched[folder] += mirror.fetched

    async def visit(host: str) -> None:
        errors, parts = [], await runs.all_runs_on(host, fleet.name, stop)
        rivals = [part for part in parts if stop and part.is_rival_of(fleet.name)]
        if rivals and force:
            await runs.all_runs_on(host, fleet.name, end=[part.name for part in rivals])
            ended.extend({"host": host, "owner": part.owner} for part in rivals)
        elif rivals:
            whose = for_terminal(f"host {host} is running the agents of {rivals[0].owner}")
            errors.append(RunError(f"{whose}; ask them, or end their run with --force"))
        for part in (part for part in parts if part.own):
            try:
                await fetch(part)
            except RunError as error:  # one run must not keep the others on the host
                errors.append(error)
        if errors:
            raise errors[0]

    _, failures = await ssh.on_each(fleet.hosts, visit)
    found = []
    for folder in folders.values():
        unheard = any(replies_path(folder, host).exists() for host in failures)
        state = "running" if folder in going else "incomplete" if unheard else "ended"
        if state == "ended":
            _sum_up(Run(folder))
        found.append({"run": str(folder), "state": state, "fetched_bytes": fetched[folder]})
    return ssh.insist({"runs": found} | ({"ended": ended} if ended else {}), failures)


async def _discard(fleet: Fleet, part: HostRun) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        mirror = Mirror(part.host, fleet.name, part.name, Path(scratch), ())
        mirror.stop()
        await mirror.follow()


def _folder_for(part: HostRun) -> Path:
    """A run that began at boot, or whose folder is gone, gets a new one."""
    folder, topology = runs.folder_of(part.name), part.topology
    if folder and (folder / "run.json").exists():
        return folder
    assert topology
    if folder is None:
        stem = f"{folder_name(fleet_name(topology.source))}-{folder_name(part.host)}"
        folder = create_folder(None, f"{stem}.toml")
        runs.adopt(part.name, folder)
    places = (topology.site(agent).host or "localhost" for agent in range(len(topology.names)))
    agents = {name: ProcessInfo(None, at) for name, at in zip(topology.names, places, strict=True)}
    write_manifest(folder, "up", topology, agents)
    return folder


def _sum_up(run: Run) -> None:
    """Write the outcome that a coordinator could not."""
    topology, path = run.topology, run.folder / "outcome.json"
    earlier = read_json(path, Outcome) if path.exists() else None
    if earlier and all(fate.status != UNREACHABLE for fate in earlier.fates.values()):
        return
    roster, errors = Roster(()), []
    for host, agents in topology.hosts.items():
        if not (replies := replies_path(run.folder, host)).exists():
            roster.mark(agents, ABSENT)
            continue
        roster.mark(agents, "forked")
        for reply in runs.trusted_replies(replies.read_bytes().split(b"\n"), topology, host):
            if isinstance(reply, Report):
                roster.note(reply)
            elif isinstance(reply, Failure):
                errors.append(reply.error)
        roster.bury(agents, f"host {host} lost it, as by a reboot")
    logged = {logs[0].header.agents[0] for logs in run.lives}
    unlogged = set(range(len(run.names))) - logged - roster.stages.keys()
    roster.mark((agent for agent in unlogged if not topology.site(agent).external), ABSENT)

    fates, far = roster.fates(run.names), {run.names[agent] for agent in roster.stages}
    fates |= {
        name: fate for name, fate in (earlier.fates if earlier else {}).items() if name not in far
    }
    error = "\n".join(dict.fromkeys(errors)) or None
    # A host may have named the code, so none of it is run.
    outcome = conclude(topology, run.lives, fates, folder=run.folder, error=error, own_code=False)
    outcome.rounds_per_second = measured_rate(run.lives)
    if earlier:
        outcome.boot_seconds = earlier.boot_seconds
        outcome.metrics = earlier.metrics | outcome.metrics
        outcome.measures, outcome.curves = earlier.measures, earlier.curves
    with runs.in_charge(run.folder) as alone:
        if alone:
            write_json(path, outcome)
