"""All that the aggregator knows of its nodes, and their joining."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from time import monotonic

from wocbots.access import Identity
from wocbots.aggregator.nodes.format_1 import complete_migration
from wocbots.aggregator.nodes.id_matching import IdMatcher
from wocbots.aggregator.nodes.node import Node
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.nodes.replicas import STILL_TAGGING
from wocbots.aggregator.nodes.walks import Walks
from wocbots.calls.node import HEARTBEAT_SECONDS, Heartbeat, HeartbeatReply, LocalNode, NodeCalls
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.errors import StateError, WocbotsError
from wocbots.party.hosted_agents import HostedAgents
from wocbots.store.store import Store

log = logging.getLogger(__name__)

LOAD_SECONDS = 10  # for which a node is given to load new models from its party's state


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
        self._store, self.in_house = store, in_house
        self.registry = NodeRegistry(own_identity, store.shut_out, in_house, required, clock)
        self.matcher = IdMatcher(store)
        self.walks = walks or Walks(None, 3)
        self._own_releases: dict[tuple[str, str], Crowd] = {}  # a release of each of the own nodes
        self._stored_refusals: dict[str, tuple[str, ...]] = {}

    async def join(self, heartbeat: Heartbeat, caller: Identity | None, calls: NodeCalls) -> HeartbeatReply:
        """Take a heartbeat. A node that gives the same `calls` again has stayed joined."""
        members = [agent for crowd in self._store.all_live for agent in crowd.agents]
        node = await self.registry.join(heartbeat, caller, members, calls)
        if node.is_due_a_try:
            node.lost = await node.calls.why_unreachable() or await complete_migration(node, self._store)
            facts = {"agents": list(node.agents), "node": node.name}
            log.info("node unreachable" if node.lost else "node present", extra=facts)
        if self._stored_refusals != self.registry.refusals():
            await self._store_refusals()
        served = [each for each in members if each.name in node.agents]
        parties = {each.party for each in node.agents.values()} - {""}
        return HeartbeatReply(
            {each.name: each.version for each in reversed(served)},
            node.lost and f"The aggregator says of this node: {node.lost}.",
            self.registry.unknown_refused(node, members),
            sorted({each.version for each in members if each.name in node.agents or each.party in parties}),
            self._why_unready(node, served),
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
        # Another aggregator may have made the release, before the nodes' heartbeats could tell of its models.
        if unserved := [each for each in crowd.agents if not self._has_model(each)]:
            await self.load_models(unserved, seconds)
        if not await self.registry.settle(crowd, seconds):
            return crowd
        live = self._store.about(crowd.question).live
        return live if live and live.version == crowd.version else await self._store.release(crowd.version)

    async def load_models(self, agents: Sequence[Agent], seconds: float = LOAD_SECONDS) -> list[str]:
        """Have these agents' nodes load their models from their party's state. Return a note on each that can't."""
        lacking = [
            (node, agent)
            for agent in agents
            for node in self.registry.nodes_of(agent.name)
            if agent.party and not (node.why_away() or node.has_model(agent))
        ]
        for node, agent in lacking:
            if agent.version not in node.loads:
                node.loads[agent.version] = asyncio.create_task(_load_models(node))
        if loads := {load for node, agent in lacking if not (load := node.loads[agent.version]).done()}:
            await asyncio.wait(loads, timeout=min(seconds, LOAD_SECONDS))
        failed = {node: agent.party for node, agent in lacking if not node.has_model(agent)}
        return [
            f"The node {node.name} of {party} has not loaded the new models, and can't stand in until it has."
            for node, party in failed.items()
        ]

    async def drop_erased(self) -> None:
        """Keep nothing in memory that an erasure takes from the store: ids, and names in the own agents' models."""
        self.matcher.clear()
        for (name, _), crowd in list(self._own_releases.items()):
            await self._start_own_node(crowd.agent(name), crowd)

    def _has_model(self, agent: Agent) -> bool:
        return any(
            each.has_model(agent) and not each.disconnected for each in self.registry.nodes_of(agent.name)
        )

    def _why_unready(self, node: Node, served: Sequence[Agent]) -> str:
        """Return why the node can't answer for the live releases, if it can't.

        A model that no node has is no reason. Only a training brings it back, and the node must be kept up for that.
        """
        reasons = [self.registry.absences(agent).get(node) for agent in served if self._has_model(agent)]
        reason = next(filter(None, reasons), STILL_TAGGING if node.is_tagging else "")
        return reason and f"The aggregator says of this node: {reason}."

    async def _start_own_nodes(self, crowd: Crowd) -> None:
        """Start a node for each agent of the release that runs in the aggregator, and has none yet."""
        for agent in crowd.agents:
            if agent.in_aggregator and not self.registry.absences(agent):
                await self._start_own_node(agent, crowd)

    async def _start_own_node(self, agent: Agent, crowd: Crowd) -> None:
        """Start a node with the agent's stored model, in place of any earlier one. A pruned model gets none."""
        self._own_releases[key := (agent.name, agent.version)] = crowd
        if model := (await self._store.models(crowd)).get(agent.name):
            host = HostedAgents([agent], {key: model})
            self.registry.own_nodes[key] = Node(host.id, "", None, host, host.agents, lost="", is_own=True)
        else:
            self.registry.own_nodes.pop(key, None)

    async def _store_refusals(self) -> None:
        """Store who refuses whom, since a newcomer learns from stored opinions whose author may then be away."""
        with suppress(StateError):  # the next heartbeat tries again
            stored, refusals = await self._store.parties.refusals(), self.registry.refusals()
            if changed := {name: now for name, now in refusals.items() if stored.get(name, ()) != now}:
                await self._store.parties.set_refusals(changed)
            self._stored_refusals = refusals


async def _load_models(node: Node) -> None:
    """Ask once. If that fails, the node goes on trying by itself, and its heartbeats will tell."""
    with suppress(ConnectionError, TimeoutError, WocbotsError):
        loaded = await asyncio.wait_for(node.calls.load_models(), LOAD_SECONDS)
        node.versions |= {(name, each) for name, versions in loaded.items() for each in versions}
