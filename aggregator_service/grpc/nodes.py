"""The calls by which nodes join and leave."""

from collections.abc import AsyncIterator

from aggregator_service.grpc.node_stream import NodeOnStream, NodeStream
from wocbots.aggregator.aggregator import Aggregator
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.nodes.heartbeats import unpack_heartbeat
from wocbots.rpc.nodes.node import NodeAtPort
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.rpc.security.tls import Bundle
from wocbots.v1 import aggregator_pb2 as pb


class NodesServicer:
    _aggregator: Aggregator
    bundle: Bundle | None = None  # with which a node's port is dialled

    async def Attach(self, request_iterator: AsyncIterator[pb.AttachRequest], context: Context) -> None:
        calls, caller = NodeOnStream(stream := NodeStream()), caller_of(context)

        async def join(request: pb.JoinRequest) -> pb.JoinResponse:
            heartbeat = unpack_heartbeat(request, stream.agents)
            stream.agents = heartbeat.agents
            return pb.JoinResponse(**vars(await self._aggregator.nodes.join(heartbeat, caller, calls)))

        await stream.run(context, join)

    async def Join(self, request: pb.JoinRequest, context: Context) -> pb.JoinResponse:
        """Take the heartbeat of a node with a port, or the renewed certificate of a node on a stream."""
        nodes, caller = self._aggregator.nodes, caller_of(context)
        if node := nodes.registry.renew(request.node, caller):
            heartbeat = unpack_heartbeat(request, node.agents)
            return pb.JoinResponse(**vars(await nodes.join(heartbeat, caller, node.calls)))
        heartbeat = unpack_heartbeat(request)
        channel = open_aio_channel(Address.parse(request.address), self.bundle, caller.host if caller else "")
        try:
            reply = await nodes.join(heartbeat, caller, NodeAtPort(channel, heartbeat.address))
        finally:
            if not nodes.registry.renew(request.node, caller):  # it was not admitted
                await channel.close(None)
        return pb.JoinResponse(**vars(reply))

    async def Leave(self, request: pb.LeaveRequest, context: Context) -> pb.LeaveResponse:
        self._aggregator.nodes.registry.leave(request.node, caller_of(context))
        return pb.LeaveResponse()
