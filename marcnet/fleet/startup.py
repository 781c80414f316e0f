"""What a host needs in order to start its agents at boot, with no coordinator to ask."""

from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from marcnet.errors import InputError
from marcnet.records import upgrades
from marcnet.runtime.control import Launch, Prepare
from marcnet.topology.resolved import Topology, to_plain
from marcnet.transport.endpoints import ANYWHERE, Endpoints, advertised
from marcnet.transport.timing import Timing

FIRST_PORT = 24600  # below those that Linux hands out by itself


class Startup(msgspec.Struct):
    """The orders that a coordinator would give."""

    format: Literal[1, 2]
    prepare: Prepare
    launch: Launch


def read_startup(text: bytes) -> Startup:
    return upgrades.decode(text, Startup)


def check_bootable(topology: Topology) -> None:
    if topology.run.lockstep:
        raise InputError(
            f"{topology.source}: run.mode: hosts boot at different times, so their agents cannot "
            'keep in lockstep; use "async", or deploy with --no-boot'
        )


def startups(
    topology: Topology, interfaces: Mapping[str, str], public: dict[str, str]
) -> dict[str, bytes]:
    """Each host's `Startup`, given each host's address. The agents run until they are stopped."""
    check_bootable(topology)
    heard_afar, sites = Endpoints(topology).heard_afar, dict(topology.sites)
    addresses = {name: s.address for name, s in sites.items() if s.address and s.external}
    for host, agents in topology.hosts.items():
        for port, agent in enumerate(agents, FIRST_PORT):
            if heard_afar[agent]:
                # On every interface, since Wi-Fi may come up later.
                name, site = topology.names[agent], topology.site(agent)
                address = site.address or f"tcp://{ANYWHERE}:{port}"
                sites[name] = replace(site, address=address)
                addresses[name] = advertised(address, interfaces[host])
    endless = replace(
        topology,
        run=replace(topology.run, rounds=None, duration=None, measure=None),
        roles=tuple(replace(role, rounds=None) for role in topology.roles),
        sites=sites,
        code=topology.code and replace(topology.code, pickled={}),
    )
    public = public | {name: site.key for name, site in sites.items() if site.key}
    timing = Timing.for_run(topology.run.deadline, max(map(len, topology.hosts.values())))
    documents = {}
    for host, agents in topology.hosts.items():
        prepare = Prepare(endless, agents, "", timing, interface=interfaces[host], public=public)
        startup = Startup(2, prepare, Launch(addresses))
        documents[host] = msgspec.json.encode(startup, enc_hook=to_plain)
    return documents
