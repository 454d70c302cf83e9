"""Start-up of a node."""

import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agent_node.aggregators import Aggregators
from agent_node.connection import Connection
from agent_node.servicer import AgentServicer
from wocbots.access import AGGREGATOR
from wocbots.party.hosted_agents import HostedAgents
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.health_socket import serving_health
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving


@dataclass(frozen=True)
class NodeSetup:
    hosted: HostedAgents
    aggregators: Sequence[Address]  # each may be a DNS name with several addresses
    proxy: str | None  # an HTTP CONNECT proxy on the way there
    listen: Address | None
    advertise: Address | None
    health_socket: Path | None


async def serve_node(setup: NodeSetup, bundle: Bundle | None) -> None:
    servicer = AgentServicer(setup.hosted, bundle)

    def connect(address: Address) -> Connection:
        dial = partial(open_aio_channel, address, bundle, AGGREGATOR.host, setup.proxy)
        return Connection(setup.hosted, servicer, address, dial, bundle)

    async with AsyncExitStack() as stack:
        stack.callback(setup.hosted.close)
        if setup.listen:
            bound = await stack.enter_async_context(serving(servicer.service(), setup.listen, bundle))
            setup.hosted.address = str(setup.advertise or _reachable(bound))
        aggregators = Aggregators(setup.hosted, setup.aggregators, connect, resolves=not setup.proxy)
        if setup.health_socket:
            await stack.enter_async_context(serving_health(setup.health_socket, lambda: aggregators.trouble))
        await aggregators.stay_joined()


def _reachable(bound: Address) -> Address:
    """Return the address for others to dial, which has this machine's name in place of 0.0.0.0."""
    return replace(bound, host=socket.gethostname()) if bound.is_wildcard else bound
