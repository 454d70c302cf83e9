"""Finding which ids each party holds, without showing it any other. See docs/explanations/private-ids.md."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import suppress
from heapq import nsmallest
from itertools import compress
from typing import Any

import numpy as np

from wocbots.aggregator.nodes.known_tags import HELD, UNKNOWN, KnownTags, PartyTags
from wocbots.aggregator.nodes.look_ups import blind, list_tags, look_up
from wocbots.aggregator.nodes.node import Access, Node
from wocbots.cores import usable_cores
from wocbots.data.arrays import Bools, Ints
from wocbots.data.ids.near_misses import is_sampled, loosely
from wocbots.errors import AgentError, StateError
from wocbots.privacy.oprf import Blinded
from wocbots.store.store import Store

IDS_IN_MEMORY = 2_000_000  # past which it starts afresh, from the crowd file
IDS_PLACED_AT_ONCE = 100_000  # on the event loop, since `KnownTags` is not for threads
IDS_A_CALL = 1000
CALLS_AT_ONCE = 2  # so that the parties work on one while the aggregator works on the other
KEY_CHANGES = 3  # that one matching puts up with
KEY_PREFIX = 8  # bytes of a public key that are stored with each tag


def blind_nodes(nodes: Mapping[str, Node]) -> dict[Node, str]:
    """Return those of these agents' nodes that are matched blind, each with an agent to blame if it fails."""
    return {node: name for name, node in nodes.items() if node.access is not Access.IN_HOUSE}


class IdMatcher:
    def __init__(self, store: Store) -> None:
        self.known = KnownTags()
        self._store = store
        self._writes: set[asyncio.Task[None]] = set()

    def begin(self, agents: Mapping[Node, str], ids: Sequence[str], timeout: float) -> "Matching":
        if len(self.known) > IDS_IN_MEMORY:
            self.clear()
        return Matching(self, agents, ids, timeout)

    def clear(self) -> None:
        """Drop what is in memory. A matching that is under way stores nothing more."""
        self.known = KnownTags()

    async def stored(self, holder: str, key: bytes, ids: Sequence[str]) -> list[tuple[int, int]]:
        with suppress(StateError):  # health reports it, and a look-up will do instead
            return await self._store.parties.find_tags(holder, key[:KEY_PREFIX], ids)
        return []

    def store(self, holder: str, key: bytes, tags: Sequence[tuple[str, int]]) -> None:
        """Store tags in the background. A tag that is lost costs only another look-up."""

        async def write() -> None:
            with suppress(StateError):
                await self._store.parties.add_tags(holder, key[:KEY_PREFIX], tags)

        self._writes.add(task := asyncio.create_task(write()))
        task.add_done_callback(self._writes.discard)


class Matching:
    """The matching of one list of ids. Its methods raise an AgentError for a party that fails."""

    def __init__(
        self, matcher: IdMatcher, agents: Mapping[Node, str], ids: Sequence[str], timeout: float
    ) -> None:
        self._matcher = matcher
        self._agents = agents
        self._ids = ids
        self._timeout = timeout
        self._known = matcher.known
        self._places = self._known.places_of(ids[:IDS_PLACED_AT_ONCE])  # `progress` adds the rest
        self._states: Ints  # (nodes, ids), as `progress` last read them

    async def held(self) -> dict[Node, Bools]:
        """Return which of the ids each node holds."""
        async for _ in self.progress():
            pass
        return dict(zip(self._agents, self._states == HELD, strict=True))

    async def progress(self) -> AsyncIterator[int]:
        """Work through the ids whose tags are not in memory, saying before each step how many are left."""
        while (placed := len(self._places)) < len(self._ids):
            await asyncio.sleep(0)
            more = self._known.places_of(self._ids[placed : placed + IDS_PLACED_AT_ONCE])
            self._places = np.append(self._places, more)
        for _ in range(KEY_CHANGES):
            await self._follow_editions()
            if not len(rows := self._unknown_rows()):
                return
            # Each call is finalised on one core.
            at_once = IDS_A_CALL * (max(CALLS_AT_ONCE, usable_cores()) if len(rows) > IDS_A_CALL else 1)
            for start in range(0, len(rows), at_once):
                yield len(rows) - start
                step = rows[start : start + at_once]
                await _together(
                    [self._find(each) for each in np.array_split(step, -(-len(step) // IDS_A_CALL))]
                )
        await self._follow_editions()
        if len(self._unknown_rows()):
            unsettled = compress(self._agents.values(), (self._states == UNKNOWN).any(axis=1))
            raise AgentError(next(unsettled), "its key for matching ids keeps changing")

    async def catch_up(self) -> None:
        """Catch up with each party's table as it is now, of which its heartbeats may not have told yet."""
        await _together([self._follow(node, newest=True) for node in self._agents])

    async def near_misses(self, node: Node, held: Bools) -> int:
        """Return about how many more ids would match if spelled `loosely`. It is exact for small files."""
        if held.all():
            return 0
        loose, one_in = await list_tags(node, self._agents[node], self._timeout, loose=True)
        missed, sample = await asyncio.to_thread(self._missed, held, one_in)
        tags = self._tags(node).tags(np.array([missed[each] for each in sample], int))
        spellings = map(loosely, sample)
        if respelled := {place: each for place, each in enumerate(spellings) if each != sample[place]}:
            wanted = loose.public_key, await blind(list(respelled.values()))
            found = await look_up(node, self._agents[node], *wanted, self._timeout)
            tags[list(respelled)] = 0 if found is None else found
        hits = loose.includes(tags) | self._tags(node).published.includes(tags)
        return round(int(hits.sum()) * len(missed) / max(len(sample), 1))

    def _missed(self, held: Bools, one_in: int) -> tuple[dict[str, int], list[str]]:
        """Return the place of each id that is not held, and as many of the sampled ones as fit in a call."""
        missed = {self._ids[row]: self._places[row] for row in np.flatnonzero(~held).tolist()}
        return missed, nsmallest(IDS_A_CALL, (each for each in missed if is_sampled(loosely(each), one_in)))

    def _tags(self, node: Node) -> PartyTags:
        assert node.published is not None
        return self._known.of(min(node.agents), node.published)

    async def _follow_editions(self) -> None:
        if behind := [node for node in self._agents if node.has_newer_tags]:
            await _together([self._follow(node) for node in behind])

    async def _follow(self, node: Node, newest: bool = False) -> None:
        published, _ = await list_tags(node, self._agents[node], self._timeout, newest=newest)
        if not node.published or node.published.edition < published.edition:
            node.published = published

    def _unknown_rows(self) -> Ints:
        """Read the ids' states afresh, and return one row for each id that some party has yet to tag.

        The order is random, since a party that refuses some look-ups could later tell which ids were in them.
        """
        self._states = np.array([self._tags(node).states(self._places) for node in self._agents])
        if not np.count_nonzero(unknown := self._states == UNKNOWN):
            return self._places[:0]
        rows = np.flatnonzero(unknown.any(axis=0))
        if len(rows) < 2:
            return rows
        return np.random.default_rng().permutation(rows[np.unique(self._places[rows], return_index=True)[1]])

    async def _find(self, rows: Ints) -> None:
        """Find these rows' tags in the crowd file, or else by one exchange with all the parties."""
        ids, places = [self._ids[row] for row in rows.tolist()], self._places[rows]
        known = {node: self._tags(node) for node in self._agents}
        await _together([self._recall(node, tags, ids, places) for node, tags in known.items()])
        lacking = {node: tags.states(places) == UNKNOWN for node, tags in known.items()}
        wanted = {node: tuple(compress(ids, flags)) for node, flags in lacking.items() if flags.any()}
        # Parties mostly lack the same ids, which are then blinded once.
        blinded = {asked: await blind(asked) for asked in set(wanted.values())}
        found: list[tuple[str, bytes, list[tuple[str, int]]]] = []

        async def ask(node: Node, asked: Sequence[str], sent: Blinded) -> None:
            key = known[node].published.public_key
            if (tags := await look_up(node, self._agents[node], key, sent, self._timeout)) is None:
                return
            known[node].put(places[lacking[node]], tags)
            found.append((min(node.agents), key, list(zip(asked, tags.tolist(), strict=True))))

        try:
            await _together([ask(node, asked, blinded[asked]) for node, asked in wanted.items()])
        finally:  # An id's tags lie side by side on disk, so storing them together writes each page once.
            for each in found if self._known is self._matcher.known else ():
                self._matcher.store(*each)

    async def _recall(self, node: Node, known: PartyTags, ids: Sequence[str], places: Ints) -> None:
        if stored := await self._matcher.stored(min(node.agents), known.published.public_key, ids):
            found, tags = np.array(stored).T
            known.put(places[found], tags)


async def _together(steps: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Run the steps, and raise a failure only once all have ended. A cancelled look-up still counts against a cap."""
    for ending in await asyncio.gather(*steps, return_exceptions=True):
        if ending is not None:
            raise ending
