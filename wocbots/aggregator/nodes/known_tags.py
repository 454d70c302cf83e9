"""What the aggregator knows, in memory, of who holds which id."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
from cachetools import LRUCache

from wocbots.data.arrays import Bools, Ints
from wocbots.data.ids.places import IdPlaces

UNKNOWN, LACKED, HELD = range(3)
KEYS_KEPT = 2  # for each party, since its nodes change over to a new key one by one


@dataclass(frozen=True, eq=False)
class Published:
    """The tags of the ids that a party holds."""

    edition: int
    public_key: bytes
    tags: Ints  # sorted

    @cached_property
    def digest(self) -> bytes:
        """Return what two nodes' lists have in common if they are the same. Each node numbers its own editions."""
        return sha256(self.tags.tobytes()).digest()

    def includes(self, tags: Ints) -> Bools:
        return np.searchsorted(self.tags, tags, "left") < np.searchsorted(self.tags, tags, "right")


class PartyTags:
    """The tags under one party's key, by each id's place in `KnownTags`."""

    def __init__(self, published: Published) -> None:
        self.published = published
        self._tags, self._states = np.zeros(0, np.int64), np.zeros(0, np.int8)

    def states(self, places: Ints) -> Ints:
        try:
            return self._states.take(places)
        except IndexError:
            self._make_room(places)
            return self._states.take(places)

    def tags(self, places: Ints) -> Ints:
        self._make_room(places)
        return self._tags[places]

    def put(self, places: Ints, tags: Ints) -> None:
        self._make_room(places)
        self._tags[places] = tags
        self._states[places] = np.where(self.published.includes(tags), HELD, LACKED)

    def follow(self, published: Published) -> None:
        """Take a new edition under the same key, which needs no look-up."""
        self.published, known = published, np.flatnonzero(self._states)
        self.put(known, self._tags[known])

    def _make_room(self, places: Ints) -> None:
        if (needed := places.max(initial=-1) + 1) > len(self._states):
            more = max(needed - len(self._states), len(self._states))
            self._tags, self._states = np.pad(self._tags, (0, more)), np.pad(self._states, (0, more))


class KnownTags:
    """An id has one place for all parties, so that a round looks for it once."""

    def __init__(self) -> None:
        self._places = IdPlaces()
        self._parties: dict[str, LRUCache[bytes, PartyTags]] = defaultdict(lambda: LRUCache(KEYS_KEPT))

    def __len__(self) -> int:
        return len(self._places.by_id)

    def places_of(self, ids: Sequence[str]) -> Ints:
        return self._places.find_or_add(ids)

    def of(self, holder: str, published: Published) -> PartyTags:
        if (known := self._parties[holder].get(published.public_key)) is None:
            known = self._parties[holder][published.public_key] = PartyTags(published)
        elif known.published.digest != published.digest:
            known.follow(published)
        return known
