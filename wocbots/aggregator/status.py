"""The crowd as it stands: what is stored about each agent, and what its node is doing."""

from collections.abc import Callable
from dataclasses import replace

from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.aggregator.required import no_verdict_notes
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Member, Status
from wocbots.crowd.crowd import Crowd
from wocbots.errors import StorageError
from wocbots.store.operations import queries
from wocbots.store.store import Store


async def status(store: Store, registry: NodeRegistry, release: int = 0) -> Status:
    crowd = await store.release(release) if release or store.live else None
    absent = registry.absent(crowd) if crowd else {}

    def whereabouts(agent: Agent) -> tuple[str, list[str]]:
        if crowd and agent.name in crowd.own:
            return "present", ["runs in the aggregator"]
        node, reason = registry.nodes.get(agent.name), absent.get(agent.name) or registry.why_absent(agent)
        notes = dict.fromkeys(
            [reason, node.trouble if node else "", registry.failed_pairs.trouble_of(agent.name)]
        )
        return "awaited" if reason else "present", [note for note in notes if note]

    trouble = store.health.trouble
    try:
        stored = await store.read(lambda file: queries.status(file, whereabouts, release))
    except StorageError as error:
        if release:
            raise
        stored, trouble = _from_memory(store.live, whereabouts), trouble or str(error)
    notes = trouble and f"No decision can be stored. {trouble}", *stored.notes, store.retention_note
    notes += tuple(no_verdict_notes(crowd, absent, registry.required) if crowd else ())
    members = {member.name for member in stored.members}
    newcomers = [
        Member(agent.name, agent.party, agent.columns, "untrained", tuple(whereabouts(agent)[1]))
        for agent in registry.newcomers(None)
        if agent.name not in members
    ]
    return replace(
        stored,
        members=tuple(_with_data(each, registry) for each in (*stored.members, *newcomers)),
        notes=tuple(filter(None, notes)),
    )


def _with_data(member: Member, registry: NodeRegistry) -> Member:
    if (node := registry.nodes.get(member.name)) is None:
        return member
    return replace(
        member, data_age=node.data_age, ids_listed=len(node.published.tags) if node.published else None
    )


def _from_memory(crowd: Crowd | None, whereabouts: Callable[[Agent], tuple[str, list[str]]]) -> Status:
    notes = ("The crowd file can't be read, so its decisions and outcomes are not counted.",)
    if crowd is None:
        return Status((), "", 0, 0, 0, notes=notes)
    return Status(
        queries.members_of(crowd, whereabouts), crowd.settings.rules, crowd.version, 0, 0, notes=notes
    )
