"""What a party is told of itself when it calls with its own certificate: nothing of the others, and no label."""

import asyncio
from collections.abc import Collection

from cachetools import LRUCache

from wocbots.access import Identity
from wocbots.aggregator.agents import Agents
from wocbots.aggregator.nodes.node import Access
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.crowd import limits
from wocbots.crowd.answers import AgentStanding
from wocbots.crowd.crowd import Crowd
from wocbots.errors import InputError, StateError
from wocbots.store.store import Store


def party_calling(caller: Identity | None) -> str:
    if caller is None:
        raise InputError(
            "A party is known by its certificate, and this aggregator runs in plain text. "
            "Use `wocbots status` and `wocbots remove` there."
        )
    return caller.name


def crowds_with(party: str, store: Store) -> list[Crowd]:
    """Return the live releases in which the party has an agent."""
    return [crowd for crowd in store.all_live if any(agent.party == party for agent in crowd.agents)]


def require_dispensable(party: str, crowds: Collection[Crowd], required: Collection[str]) -> None:
    """Raise if the crowd can't go on without the party. The operator's error would name the others."""
    if crowds and (
        party in required or any({each.party for each in one.agents} == {party} for one in crowds)
    ):
        raise StateError(
            f"The crowd can give no verdict without {party}, so only its operator can take {party} out. "
            "Tell the operator. You can stop your nodes at any time."
        )


class Standings:
    def __init__(self, store: Store, agents: Agents, registry: NodeRegistry) -> None:
        self._store, self._agents, self._registry = store, agents, registry
        self._worths: LRUCache[tuple[str, str, bool], float | None] = LRUCache(limits.AGENTS)

    async def of(self, party: str) -> tuple[AgentStanding, ...]:
        """Return the party's agents in each question. Questions are only numbered, since a name tells of the labels."""
        found = []
        questions: list[tuple[int, Crowd | None]] = [*enumerate(crowds_with(party, self._store), 1)]
        for number, crowd in questions or [(0, None)]:
            worth = await self._worth(party, crowd) if crowd else None
            found += [
                AgentStanding(each.name, number, each.state, each.notes, each.version, worth)
                for each in self._agents.whereabouts(crowd)[0]
                if each.party == party
            ]
        return tuple(found)

    async def _worth(self, party: str, crowd: Crowd) -> float | None:
        nodes = [node for name in crowd.agents_of(party) for node in self._registry.nodes_of(name)]
        in_house = bool(nodes) and all(node.access is Access.IN_HOUSE for node in nodes)
        if (key := (party, crowd.agents_digest, in_house)) not in self._worths:
            rows = await self._store.training_rows(crowd)

            def estimate() -> float | None:
                from wocbots.training.hidden_labels.estimated_worth import (
                    estimated_worth,
                )  # which loads scipy

                return estimated_worth(crowd, rows.final.opinions, party, in_house)

            self._worths[key] = await asyncio.to_thread(estimate)
        return self._worths[key]
