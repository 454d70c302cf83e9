"""All that the aggregator knows of its nodes, and their joining and leaving."""

from collections.abc import Collection

from aggregator_service.grpc.node_stream import NodeStream
from wocbots.access import Identity
from wocbots.aggregator.nodes.format_1 import fetch_hearings
from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.refusals import store_refusals
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.walks import Walks
from wocbots.rpc.security.tls import Bundle
from wocbots.store.store import Store
from wocbots.v1 import aggregator_pb2 as pb


class Nodes:
    def __init__(
        self,
        store: Store,
        in_house: Collection[str] = (),
        required: Collection[str] = (),
        walks: Walks | None = None,
        bundle: Bundle | None = None,
    ) -> None:
        self._store = store
        self.registry = NodeRegistry(bundle, store.shut_out, in_house, required)
        self.matcher = IdMatcher(store)
        self.walks = walks or Walks(None, 3)

    async def join(
        self, request: pb.JoinRequest, caller: Identity | None, stream: NodeStream | None
    ) -> pb.JoinResponse:
        crowd = self._store.live
        node = await self.registry.join(request, caller, crowd, stream)
        await store_refusals(node, self._store)
        if crowd and not node.lost:
            await fetch_hearings(node, self._store)
        versions = {
            each.name: each.version for each in (crowd.agents if crowd else ()) if each.name in node.agents
        }
        return pb.JoinResponse(
            versions=versions,
            trouble=node.lost and f"The aggregator says of this node: {node.lost}.",
            unknown_refused=self.registry.unknown_refused(node, crowd),
        )
