"""What every group of tables in a crowd's database has in common."""

from sqlite3 import Connection
from typing import Any


class Table:
    """The named queries of one subject. The caller holds the transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _value(self, query: str, *values: object) -> Any:
        """Return the one value that a query gives."""
        return self._connection.execute(query, values).fetchone()[0]

    def _values(self, query: str, *values: object) -> list[Any]:
        """Return the one column that a query gives."""
        return [value for (value,) in self._connection.execute(query, values)]
