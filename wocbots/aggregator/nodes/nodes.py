"""All that the aggregator knows of its nodes, and their joining."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from time import monotonic

from wocbots.access import Identity
from wocbots.aggregator.nodes.format_1 import complete_migration
from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.node import Node
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.walks import Walks
from wocbots.calls.node import HEARTBEAT_SECONDS, Heartbeat, HeartbeatReply, LocalNode, NodeCalls
from wocbots.crowd.crowd import Crowd
from wocbots.errors import StateError
from wocbots.party.hosted_agents import HostedAgents
from wocbots.store.store import Store

log = logging.getLogger(__name__)


class Nodes:
    """Takes nodes in. `own_identity` gives the aggregator's, if it has one. `clock` measures lapses and rests."""

    def __init__(
        self,
        store: Store,
        in_house: Collection[str] = (),
        required: Collection[str] = (),
        walks: Walks | None = None,
        own_identity: Callable[[], Identity] | None = None,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self._store = store
        self.registry = NodeRegistry(own_identity, store.shut_out, in_house, required, clock)
        self.matcher = IdMatcher(store)
        self.walks = walks or Walks(None, 3)

    async def join(self, heartbeat: Heartbeat, caller: Identity | None, calls: NodeCalls) -> HeartbeatReply:
        """Take a heartbeat. A node that gives the same `calls` again has stayed joined; other calls join it afresh."""
        members = [agent for crowd in self._store.all_live for agent in crowd.agents]
        node = await self.registry.join(heartbeat, caller, members, calls)
        if node.is_due_a_try:
            node.lost = await calls.why_unreachable() or await complete_migration(node, self._store)
            log.info("node unreachable" if node.lost else "node present", extra={"agents": list(node.agents)})
        if not node.refusals_are_stored:
            await self._store_refusals(node)
        served = [each for each in members if each.name in node.agents]
        return HeartbeatReply(
            {each.name: each.version for each in reversed(served)},
            node.lost and f"The aggregator says of this node: {node.lost}.",
            self.registry.unknown_refused(node, members),
            sorted({each.version for each in served}),
        )

    @asynccontextmanager
    async def joined(self, node: LocalNode, caller: Identity | None = None) -> AsyncIterator[None]:
        """Keep a node of this process, such as a Party, joined and beating while the block runs."""

        async def keep_beating() -> None:
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                node.hear(await self.join(node.heartbeat(), caller, node))

        node.hear(await self.join(first := node.heartbeat(), caller, node))
        beating = asyncio.create_task(keep_beating())
        try:
            yield
        finally:
            beating.cancel()
            self.registry.leave(first.node, caller)
            with suppress(asyncio.CancelledError):
                await beating  # which raises any refusal

    async def settle(self, crowd: Crowd, seconds: float) -> Crowd:
        """Wait for nodes that are on their way, and return the release as their joining has left it."""
        await self._start_own_nodes(crowd)
        if not await self.registry.settle(crowd, seconds):
            return crowd
        live = self._store.about(crowd.question).live
        return live if live and live.version == crowd.version else await self._store.release(crowd.version)

    async def _start_own_nodes(self, crowd: Crowd) -> None:
        """Start a node for each agent of the release that runs in the aggregator, and has none yet."""
        for agent in crowd.agents:
            if agent.in_aggregator and not self.registry.node_of(agent):
                key, models = (agent.name, agent.version), await self._store.models(crowd)
                host = HostedAgents([agent], {key: models[agent.name]})
                self.registry.own_nodes.setdefault(
                    key, Node(host.id, "", None, host, host.agents, lost="", is_own=True)
                )

    async def _store_refusals(self, node: Node) -> None:
        """Store whom it refuses, since a newcomer learns from stored opinions whose author may then be away."""
        with suppress(StateError):  # its next heartbeat tries again
            stored = await self._store.refusals()
            if changed := {
                name: node.refuses for name in node.agents if stored.get(name, ()) != node.refuses
            }:
                await self._store.set_refusals(changed)
            node.refusals_are_stored = True
