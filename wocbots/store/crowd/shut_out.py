"""The names, and the single certificates, whose calls are refused."""

from collections.abc import Iterable

from wocbots.access import REVOKED
from wocbots.store.crowd.table import Table


def names_among(entries: Iterable[str]) -> list[str]:
    return sorted(each for each in entries if not each.startswith(REVOKED))


def serials_among(entries: Iterable[str]) -> list[str]:
    return sorted(each.removeprefix(REVOKED) for each in entries if each.startswith(REVOKED))


class ShutOut(Table):
    def names(self) -> set[str]:
        return set(self._sql.column("SELECT name FROM shut_out"))

    def put(self, name: str, shut: bool) -> None:
        if shut:
            self._sql.put("shut_out", name=name)
        else:
            self._sql.run("DELETE FROM shut_out WHERE name = :name", name=name)
