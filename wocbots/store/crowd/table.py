"""What every group of tables in a crowd's database has in common."""

from wocbots.store.sql import Sql


class Table:
    """The named queries of one subject. The caller holds the transaction."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql
