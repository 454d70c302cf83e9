"""The calls by which the aggregator matches ids blind. docs/explanations/private-ids.md has the protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from wocbots.data.arrays import Ints


@dataclass(frozen=True)
class TagList:
    """The tags of the ids that a party holds."""

    edition: int  # 0 if no tags are ready yet
    public_key: bytes
    tags: Ints
    one_in: int = 1  # loose spellings may be a sample
    # Only while it has ids to tag: how many it has tagged, and of how many.
    tagged: int = 0
    ids: int = 0


class MatchingCalls(Protocol):
    """A party's part in blind matching."""

    async def list_tags(self, loose: bool = False) -> TagList:
        """Return the tags of the party's ids, or of their `loose` spellings."""

    async def look_up(self, public_key: bytes, blinded: bytes) -> tuple[int, Sequence[bytes]]:
        """Return the edition of its tags and the evaluated ids. None are evaluated if its key has changed."""
