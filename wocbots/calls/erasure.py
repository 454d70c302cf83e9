"""The calls by which an erasure reaches a party. An id travels only as its `salted_digest`."""

from collections.abc import Sequence
from typing import Protocol

from wocbots.calls.matching import TagList


class ErasureCalls(Protocol):
    """A party's part in an erasure."""

    async def list_kept(self, salt: bytes) -> TagList:
        """Return a tag for the digest, in hexadecimal, of each id in the party's table or in its log.

        The aggregator looks its own digests up blind, and so finds those that it may send.
        """

    async def forget(self, salt: bytes, digests: Sequence[bytes]) -> None:
        """Erase what the party keeps of these ids on the aggregator's behalf. It is off the disk on return."""
