"""The names, and the single certificates, whose calls are refused."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from wocbots.access import REVOKED

if TYPE_CHECKING:
    from sqlite_utils import Database  # it loads pandas, and every service's guard needs this module


def names_among(entries: Iterable[str]) -> list[str]:
    return sorted(each for each in entries if not each.startswith(REVOKED))


def serials_among(entries: Iterable[str]) -> list[str]:
    return sorted(each.removeprefix(REVOKED) for each in entries if each.startswith(REVOKED))


class ShutOut:
    """The caller holds the transaction."""

    def __init__(self, database: "Database") -> None:
        self._database = database

    def names(self) -> set[str]:
        return {row["name"] for row in self._database.table("shut_out").rows}

    def put(self, name: str, shut: bool) -> None:
        self._database.table("shut_out").delete_where("name = ?", [name])
        if shut:
            self._database.table("shut_out").insert({"name": name})
