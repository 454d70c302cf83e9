"""The crowd as it stands: what is stored about each agent, and what its node is doing."""

from dataclasses import replace

from aggregator_service.registry import NodeRegistry
from aggregator_service.store import Store
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Member, Status
from wocbots.store import queries


async def status(store: Store, registry: NodeRegistry, release: int = 0) -> Status:
    absent = registry.absent(await store.release(release)) if release or store.live else {}

    def whereabouts(agent: Agent) -> tuple[str, list[str]]:
        node, reason = registry.nodes.get(agent.name), absent.get(agent.name) or registry.why_absent(agent)
        notes = dict.fromkeys(
            [reason, node.trouble if node else "", registry.failed_pairs.trouble_of(agent.name)]
        )
        return "awaited" if reason else "present", [note for note in notes if note]

    stored = await store.read(lambda file: queries.status(file, whereabouts, release))
    members = {member.name for member in stored.members}
    newcomers = [
        Member(agent.name, agent.party, agent.columns, "untrained", tuple(whereabouts(agent)[1]))
        for agent in registry.newcomers(None)
        if agent.name not in members
    ]
    return replace(stored, members=(*stored.members, *newcomers))
