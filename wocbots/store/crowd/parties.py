"""The tags of the ids that have been looked up at the parties."""

from collections.abc import Collection, Iterable, Sequence

from wocbots.store import steady_clock
from wocbots.store.crowd.table import Table


class LookedUp(Table):
    """A `holder` names a party's node. Its `key` is the start of its public key, under which alone a tag is good."""

    def find(self, holder: str, key: bytes, ids: Sequence[str]) -> list[tuple[int, int]]:
        """Return the place in `ids`, and the tag, of each that is stored."""
        query = """SELECT place, tag FROM :ids AS wanted CROSS JOIN looked_up
            WHERE id = value AND holder = :holder AND key = :key"""
        return self._sql.rows(query, ids=ids, holder=holder, key=key)

    def add(self, holder: str, key: bytes, tags: Iterable[tuple[str, int]]) -> None:
        now = steady_clock.now()
        rows = ((each, holder, key, tag, now) for each, tag in tags)
        self._sql.insert_many("looked_up", ("id", "holder", "key", "tag", "looked_up_at"), rows, "replace")

    def erase(self, ids: Collection[str]) -> set[str]:
        """Erase the tags of these ids, and return the ids that had any."""
        return set(self._sql.column("DELETE FROM looked_up WHERE id IN :ids RETURNING id", ids=ids))

    def older_than(self, time: str, most: int) -> list[tuple[str, str]]:
        """Return the id and the holder of tags that were looked up before a time."""
        query = "SELECT id, holder FROM looked_up WHERE looked_up_at < :time LIMIT :most"
        return self._sql.rows(query, time=time, most=most)

    def erase_rows(self, keys: Sequence[tuple[str, str]]) -> None:
        query = "DELETE FROM looked_up WHERE id = :id AND holder = :holder"
        self._sql.run_each(query, ({"id": each, "holder": holder} for each, holder in keys))
