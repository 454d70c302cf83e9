"""The names whose calls are refused."""

from sqlite_utils import Database


class ShutOut:
    """The caller holds the transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> set[str]:
        return {row["name"] for row in self._database.table("shut_out").rows}

    def put(self, name: str, shut: bool) -> None:
        self._database.table("shut_out").delete_where("name = ?", [name])
        if shut:
            self._database.table("shut_out").insert({"name": name})
