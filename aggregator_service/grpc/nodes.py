"""The calls by which nodes join and leave."""

from collections.abc import AsyncIterator
from functools import partial

from aggregator_service.grpc.node_stream import NodeStream
from wocbots.aggregator.aggregator import Aggregator
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.v1 import aggregator_pb2 as pb


class NodesServicer:
    _aggregator: Aggregator

    async def Attach(self, request_iterator: AsyncIterator[pb.AttachRequest], context: Context) -> None:
        stream = NodeStream()
        await stream.run(
            context, partial(self._aggregator.nodes.join, caller=caller_of(context), stream=stream)
        )

    async def Join(self, request: pb.JoinRequest, context: Context) -> pb.JoinResponse:
        return await self._aggregator.nodes.join(request, caller_of(context), None)

    async def Leave(self, request: pb.LeaveRequest, context: Context) -> pb.LeaveResponse:
        self._aggregator.nodes.registry.leave(request.node, caller_of(context))
        return pb.LeaveResponse()
