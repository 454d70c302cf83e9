"""What a crowd keeps about its parties: their tags, and whom they refuse."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence

from wocbots.store.crowd.table import Table


class LookedUp(Table):
    """The tags of the ids that have been looked up.

    A `holder` names a party's node. Its `key` is the start of its public key, under which alone a tag is good.
    """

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


class Refusals(Table):
    """Whom each party last said that it refuses, for a training that takes place while it is away."""

    def by_agent(self) -> dict[str, tuple[str, ...]]:
        found = self._connection.execute("SELECT * FROM refusals")
        return {agent: tuple(json.loads(text)) for agent, text in found}

    def put(self, refusals: Mapping[str, Sequence[str]]) -> None:
        rows = ((agent, json.dumps(parties)) for agent, parties in refusals.items())
        self._connection.executemany("INSERT OR REPLACE INTO refusals VALUES (?, ?)", rows)
