"""What is kept of the parties: the tags of the ids that were looked up, and whom each refuses."""

import json
from collections.abc import Iterable, Mapping, Sequence

from wocbots.store.access.interface import Access


class StoredParties:
    def __init__(self, access: Access) -> None:
        self._access = access

    async def find_tags(self, holder: str, key: bytes, ids: Sequence[str]) -> list[tuple[int, int]]:
        """Return the place in `ids`, and the tag, of each id that has been looked up."""
        return await self._access.read(lambda file: file.looked_up.find(holder, key, ids))

    async def add_tags(self, holder: str, key: bytes, tags: Iterable[tuple[str, int]]) -> None:
        listed = list(tags)
        await self._access.write(lambda file: file.looked_up.add(holder, key, listed))

    async def refusals(self) -> dict[str, tuple[str, ...]]:
        """Return, by agent, the parties that may not hear it, for a training that takes place while it is away."""
        found = await self._access.read(lambda file: file.sql.rows("SELECT agent, parties FROM refusals"))
        return {agent: tuple(json.loads(text)) for agent, text in found}

    async def set_refusals(self, refusals: Mapping[str, Sequence[str]]) -> None:
        columns, rows = ("agent", "parties"), [(agent, json.dumps(each)) for agent, each in refusals.items()]
        await self._access.write(lambda file: file.sql.insert_many("refusals", columns, rows, "replace"))
