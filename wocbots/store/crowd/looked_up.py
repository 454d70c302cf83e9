"""The tags of the ids that an aggregator has looked up."""

import json
from collections.abc import Collection, Iterable, Sequence

from wocbots.store.crowd.table import Table


class LookedUp(Table):
    """A `holder` names a party's node. Its `key` is the start of its public key, under which alone a tag is good."""

    def find(self, holder: str, key: bytes, ids: Sequence[str]) -> list[tuple[int, int]]:
        """Return the place in `ids`, and the tag, of each that is stored."""
        query = """SELECT wanted.key, looked_up.id, tag FROM json_each(?) AS wanted
            CROSS JOIN looked_up ON looked_up.id = wanted.value AND holder = ? AND looked_up.key = ?"""
        found = self._connection.execute(query, [json.dumps(ids), holder, key])
        return [
            (place, tag) for place, each, tag in found if each == ids[place]
        ]  # json_each may stop at a NUL

    def add(self, holder: str, key: bytes, tags: Iterable[tuple[str, int]]) -> None:
        insert = "INSERT OR REPLACE INTO looked_up VALUES (?, ?, ?, ?, datetime())"
        self._connection.executemany(insert, ((each, holder, key, tag) for each, tag in tags))

    def erase(self, ids: Collection[str]) -> set[str]:
        """Erase the tags of these ids, and return the ids that had any."""
        query = "DELETE FROM looked_up WHERE id = ?"
        return {each for each in ids if self._connection.execute(query, [each]).rowcount}

    def older_than(self, time: str, most: int) -> list[int]:
        query = "SELECT rowid FROM looked_up WHERE looked_up_at < ? LIMIT ?"
        return self._values(query, time, most)

    def erase_rows(self, numbers: Sequence[int]) -> None:
        query = "DELETE FROM looked_up WHERE rowid IN (SELECT value FROM json_each(?))"
        self._connection.execute(query, [json.dumps(numbers)])
