"""Joining an aggregator, staying joined, and leaving."""

import asyncio
import logging
from contextlib import suppress
from uuid import uuid4

import grpc

from agent_node.hosted_agents import HostedAgents
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.identity import AGGREGATOR
from wocbots.rpc.limits import HEARTBEAT_SECONDS, PROTOCOL
from wocbots.rpc.messages import to_message
from wocbots.rpc.statuses import error_of
from wocbots.rpc.tls import Bundle
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc, crowd_pb2

log = logging.getLogger(__name__)

JOIN_SECONDS = 10
REFUSALS = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.UNIMPLEMENTED,
)


async def stay_joined(
    hosted: HostedAgents, aggregator: Address, advertised: Address, bundle: Bundle | None
) -> None:
    """Beat until cancelled or refused. An aggregator that is away is tried again, with the channel's back-off."""
    node, last_news = uuid4().hex, None
    agents = [to_message(agent, crowd_pb2.Agent) for agent in hosted.agents.values()]
    async with open_aio_channel(aggregator, bundle, AGGREGATOR.host) as channel:
        stub = aggregator_pb2_grpc.AggregatorServiceStub(channel)
        try:
            while True:
                offers = [pb.Offer(agent=agent, versions=hosted.versions(agent.name)) for agent in agents]
                beat = pb.JoinRequest(
                    node=node,
                    address=str(advertised),
                    offers=offers,
                    trouble=hosted.trouble,
                    protocol=PROTOCOL,
                )
                try:
                    answer = await stub.Join(beat, timeout=JOIN_SECONDS)
                    hosted.in_use(dict(answer.versions))
                    news = answer.trouble
                except grpc.aio.AioRpcError as failure:
                    if failure.code() in REFUSALS:
                        raise error_of(failure, "aggregator", aggregator) from None
                    news = str(error_of(failure, "aggregator", aggregator))
                if news != last_news:
                    _report(last_news := news, aggregator)
                await asyncio.sleep(HEARTBEAT_SECONDS)
        finally:
            with suppress(grpc.aio.AioRpcError):
                await stub.Leave(pb.LeaveRequest(node=node), timeout=1)


def _report(trouble: str, aggregator: Address) -> None:
    if trouble:
        log.warning("not joined", extra={"reason": trouble})
    else:
        log.info("joined", extra={"aggregator": str(aggregator)})
