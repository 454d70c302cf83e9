"""Carrying erasures to the parties, now or when they return. What is pending is in the store, for any aggregator."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from time import monotonic

import numpy as np

from wocbots.aggregator.nodes.known_tags import Published
from wocbots.aggregator.nodes.look_ups import blind, look_up
from wocbots.aggregator.nodes.node import LONGEST_NOTE, Access, Node
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.crowd.answers import ErasureReceipt
from wocbots.data.escaping import printable
from wocbots.errors import AgentError, StateError, WocbotsError, counted
from wocbots.store.store import Store

log = logging.getLogger(__name__)

LOOK_SECONDS = 1  # between looks for a party that has returned
REST_SECONDS = 30  # after a node has failed, before it is tried again
CALL_SECONDS = 3600  # since a party goes through all of its ids
DIGESTS_A_CALL = 1000


class Erasures:
    def __init__(self, store: Store, registry: NodeRegistry) -> None:
        self._store, self._registry = store, registry
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by party
        self._tasks: set[asyncio.Task[None]] = set()
        self._failures: dict[str, tuple[Node, str, float]] = {}  # by party: the node, why and when

    @property
    def joined_parties(self) -> set[str]:
        return {agent.party for agent in self._registry.newcomers(None)} - {""}

    async def keep_watch(self) -> None:
        try:
            while True:
                await asyncio.sleep(LOOK_SECONDS)
                with suppress(StateError):  # health reports a store that can't be read
                    due = [each for each in await self._store.erasures.awaited() if self._is_due(each)]
                    if due and not await self._store.erasures.is_busy():  # `forget` tells them at its end
                        self._start(due)
        finally:
            for task in self._tasks:
                task.cancel()

    async def deliver(self, parties: Collection[str], seconds: float) -> None:
        """Send what is pending to those of the parties that are present. After so many seconds it goes on unwatched."""
        if tasks := self._start(parties):
            await asyncio.wait(tasks, timeout=seconds)

    async def notes(self) -> list[str]:
        return [
            f"{party} has yet to confirm {counted(count, 'erasure')}. `wocbots erasures` lists the receipts."
            for party, count in (await self._store.erasures.awaited()).items()
        ]

    def explained(self, receipt: ErasureReceipt) -> ErasureReceipt:
        """Return the receipt with the reason for which each party has yet to confirm it."""
        parties = (
            each if each.confirmed_at else replace(each, note=self._why_pending(each.party))
            for each in receipt.parties
        )
        return replace(receipt, parties=tuple(parties))

    def _why_pending(self, party: str) -> str:
        if not (nodes := self._nodes_of(party)):
            return "not connected"
        node, reason, _ = self._failures.get(party, (None, "", 0))
        return reason if node in nodes else "it is being told"

    def _nodes_of(self, party: str) -> list[Node]:
        return [
            node
            for node in self._registry.every_node()
            if not node.why_away() and any(agent.party == party for agent in node.agents.values())
        ]

    def _is_due(self, party: str) -> bool:
        node, _, failed_at = self._failures.get(party, (None, "", 0))
        is_resting = node in self._nodes_of(party) and monotonic() - failed_at < REST_SECONDS
        return not (is_resting or self._turns[party].locked())

    def _start(self, parties: Collection[str]) -> list[asyncio.Task[None]]:
        tasks = [asyncio.create_task(self._deliver_to(each)) for each in parties if self._nodes_of(each)]
        for task in tasks:
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return tasks

    async def _deliver_to(self, party: str) -> None:
        """Tell each of the party's nodes, since each has the models in its memory too, and then confirm."""
        async with self._turns[party]:
            if not (nodes := self._nodes_of(party)):
                return
            node = nodes[0]
            try:
                pending = await self._store.erasures.pending(party)
                for salt in {each.salt for each in pending}:
                    digests = sorted({one for each in pending if each.salt == salt for one in each.digests})
                    digests = await _that_it_may_be_sent(node := nodes[0], party, salt, digests)
                    for node in nodes:
                        await asyncio.wait_for(node.calls.erasure.forget(salt, digests), CALL_SECONDS)
                if numbers := [each.number for each in pending]:
                    await self._store.erasures.confirm(party, numbers)
                    log.info("erasure confirmed", extra={"party": party, "erasures": numbers})
                self._failures.pop(party, None)
            except (ConnectionError, TimeoutError, WocbotsError) as error:
                text = error.reason if isinstance(error, AgentError) else str(error) or "no answer"
                self._failures[party] = node, (reason := printable(text[:LONGEST_NOTE])), monotonic()
                log.warning("erasure not confirmed", extra={"party": party, "reason": reason})


async def _that_it_may_be_sent(node: Node, party: str, salt: bytes, digests: Sequence[bytes]) -> list[bytes]:
    """Return the digests of the ids that the party knows already. It could find any other id by guessing."""
    if node.access is Access.IN_HOUSE:
        return list(digests)
    listed = await asyncio.wait_for(node.calls.erasure.list_kept(salt), CALL_SECONDS)
    kept, known = Published(listed.edition, listed.public_key, np.sort(listed.tags)), list[bytes]()
    for start in range(0, len(digests), DIGESTS_A_CALL):
        part = digests[start : start + DIGESTS_A_CALL]
        blinded = await blind([each.hex() for each in part])
        if (tags := await look_up(node, party, kept.public_key, blinded, CALL_SECONDS)) is None:
            raise AgentError(party, "its key for matching ids has just changed")
        known += compress(part, kept.includes(tags))
    return known
