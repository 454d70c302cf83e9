"""Start-up of a node."""

import socket
from dataclasses import replace

from agent_node.heartbeat import stay_joined
from agent_node.hosted_agents import HostedAgents
from agent_node.servicer import AgentServicer
from wocbots.rpc.address import Address
from wocbots.rpc.server import serving
from wocbots.rpc.tls import Bundle


async def serve_node(
    hosted: HostedAgents,
    aggregator: Address,
    advertise: Address | None,
    listen: Address,
    bundle: Bundle | None,
) -> None:
    async with serving(AgentServicer(hosted, bundle).service(), listen, bundle) as bound:
        await stay_joined(hosted, aggregator, advertise or _reachable(bound), bundle)


def _reachable(bound: Address) -> Address:
    """Others can't dial 0.0.0.0, so a node that listens there gives this machine's name."""
    return replace(bound, host=socket.gethostname()) if bound.is_wildcard else bound
