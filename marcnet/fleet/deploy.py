"""`marcnet deploy`."""

from collections.abc import Callable
from typing import Any

from marcnet.errors import RunError
from marcnet.fleet import install, ssh
from marcnet.fleet.install import Fleet, Outcome
from marcnet.fleet.startup import check_bootable, startups
from marcnet.runtime.blocking import complete
from marcnet.runtime.checks import check_runnable
from marcnet.topology.document import Settings, Source
from marcnet.topology.experiment import Experiment
from marcnet.topology.resolved import Topology

Progress = Callable[[str, str], None]  # gets a host, and what is being done for it


def deploy(
    file: Source,
    set: Settings = (),
    *,
    boot: bool | None = None,
    force: bool = False,
    progress: Progress = lambda host, news: None,
) -> dict[str, Any]:
    """Install on a topology's hosts, and say what changed on each.

    `boot` installs or removes the unit that starts the agents at boot; None keeps it up to date
    where it is, and `force` lets it replace another laptop's. A host that fails is a RunError,
    once the others are done.
    """
    topology = Experiment(file, set).topology()
    fleet = Fleet.of(topology)
    check_runnable(topology)
    if boot:
        check_bootable(topology)
    states, failures = complete(_deploy(topology, fleet, boot, force, progress))
    hosts = {
        host: {
            "agents": list(fleet.hosts[host]),
            "updated": list(state.updated),
            "sent_bytes": state.sent_bytes,
            "at_boot": state.at_boot,
            "warnings": state.warnings(),
        }
        for host, state in states.items()
    }
    return ssh.insist({"hosts": hosts}, failures)


async def _deploy(
    topology: Topology, fleet: Fleet, boot: bool | None, force: bool, progress: Progress
) -> Outcome:
    states, failures = await install.deploy(fleet, progress=progress)
    hosts = [host for host, state in states.items() if boot or state.at_boot]
    documents: dict[str, bytes] = {}
    if hosts and boot is not False:
        if failures:
            problem = "what starts at boot was left as it was: it needs every host's address"
            return states, failures | {host: RunError(f"host {host}: {problem}") for host in hosts}
        interfaces = {host: state.facts.address for host, state in states.items()}
        documents = startups(topology, interfaces, fleet.keys().public)
    changed, more = await ssh.on_each(
        hosts, lambda host: install.set_boot(fleet, host, states[host], documents.get(host), force)
    )
    return states | changed, failures | more
