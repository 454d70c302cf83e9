"""Start-up of a node."""

import socket
from dataclasses import replace

from agent_node.heartbeat import stay_joined
from agent_node.hosted_agents import HostedAgents
from agent_node.servicer import agent_service
from wocbots.rpc.address import Address
from wocbots.rpc.server import serving
from wocbots.rpc.tls import Bundle


async def serve_node(
    troupe: HostedAgents,
    aggregator: Address,
    advertise: Address | None,
    listen: Address,
    bundle: Bundle | None,
) -> None:
    async with serving(agent_service(troupe, bundle), listen, bundle) as bound:
        await stay_joined(troupe, aggregator, advertise or _reachable(bound), bundle)


def _reachable(bound: Address) -> Address:
    """Others can't dial 0.0.0.0, so a node that listens there gives this machine's name."""
    return replace(bound, host=socket.gethostname()) if bound.is_wildcard else bound
