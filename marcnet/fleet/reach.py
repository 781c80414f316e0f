"""Which machines can connect to which. `onhost/reach.py` is the other half."""

import asyncio
import json
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from typing import Any

from marcnet.fleet import ssh
from marcnet.fleet.onhost import reach as remote
from marcnet.transport.endpoints import own_address

Machine = str | None  # a host, or this machine
Route = tuple[Machine, Machine]  # the one that connects, and the one that listens


async def blocked(
    routes: Collection[Route], interfaces: Mapping[str, str]
) -> tuple[set[Route], set[Route]]:
    """The routes on which TCP fails, and those on which UDP does, given each host's address."""
    hosts = [host for host in interfaces if any(host in route for route in routes)]
    async with AsyncExitStack() as stack:
        lines = {}
        for host in hosts:
            talk = ssh.converse(host, "reach", {"interface": interfaces[host]})
            lines[host] = await stack.enter_async_context(talk)
        endpoints: dict[Machine, remote.Target] = {}
        for host in hosts:
            endpoints[host] = await _answer(host, lines[host][0])
        if visitors := [caller for caller, listener in routes if caller and listener is None]:
            here = own_address(interfaces[visitors[0]])
            endpoints[None] = stack.enter_context(remote.listening(here))

        tried = {machine: [r for r in routes if r[0] == machine] for machine in (*hosts, None)}
        for host in hosts:
            lines[host][1].write(
                json.dumps([endpoints[to] for _, to in tried[host]]).encode() + b"\n"
            )
        ours = await asyncio.to_thread(remote.try_each, [endpoints[to] for _, to in tried[None]])
        results = dict(zip(tried[None], ours, strict=True))
        for host in hosts:
            results |= zip(tried[host], await _answer(host, lines[host][0]), strict=True)
    tcp, udp = ({route for route in results if not results[route][kind]} for kind in (0, 1))
    return tcp, udp


async def _answer(host: str, reader: asyncio.StreamReader) -> Any:
    try:
        await reader.readuntil(remote.MARK.encode())
        return json.loads(await reader.readuntil())
    except asyncio.IncompleteReadError:
        raise ssh.Unreachable(host, "it broke off the test of its links") from None
