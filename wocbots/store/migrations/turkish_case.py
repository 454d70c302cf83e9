"""Columns gain `turkish_case`. Stored ones go without it, since their models know categories by the old names."""

from sqlite3 import Connection


def in_models(connection: Connection) -> None:
    _turn_off(connection, "models", "model", "columns")


def in_crowds(connection: Connection) -> None:
    in_models(connection)
    _turn_off(connection, "crowds", "crowd", "columns")
    _turn_off(connection, "crowds", "crowd", "fingerprinted")
    connection.execute(
        "UPDATE crowds SET crowd = json_set(crowd, '$.time_column.turkish_case', json('false')) "
        "WHERE json_type(crowd, '$.time_column') = 'object'"
    )


def _turn_off(connection: Connection, table: str, column: str, key: str) -> None:
    each = "json_set(value, '$.turkish_case', json('false'))"
    columns = f"json((SELECT json_group_array({each}) FROM json_each({column}, '$.{key}')))"
    connection.execute(f"UPDATE {table} SET {column} = json_set({column}, '$.{key}', {columns})")
