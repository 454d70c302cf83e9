"""Whom each party keeps its opinions from. A newcomer learns from stored opinions, whose author may then be away."""

from contextlib import suppress

from wocbots.aggregator.nodes.node import Node
from wocbots.errors import StateError
from wocbots.store.crowd.refusals import read_refusals, write_refusals
from wocbots.store.store import Store


async def store_refusals(node: Node, store: Store) -> None:
    """If the crowd file can't be used now, the node's next heartbeat tries again."""
    if node.refusals_are_stored:
        return
    with suppress(StateError):
        stored = await stored_refusals(store)
        if changed := {name: node.refuses for name in node.agents if stored.get(name, ()) != node.refuses}:
            await store.write(lambda file: write_refusals(file.connection, changed))
        node.refusals_are_stored = True


async def stored_refusals(store: Store) -> dict[str, tuple[str, ...]]:
    return await store.read(lambda file: read_refusals(file.connection))
