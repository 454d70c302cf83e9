"""Changes to the stored JSON that several migrations make."""

import json
from base64 import b64encode
from collections.abc import Callable
from math import prod
from sqlite3 import Connection
from typing import Any

Json = dict[str, Any]


def rewrite(connection: Connection, table: str, column: str, change: Callable[[Json], Json]) -> None:
    connection.create_function("changed", 1, lambda text: json.dumps(change(json.loads(text))))
    connection.execute(f"UPDATE {table} SET {column} = changed({column})")


def execute_each(connection: Connection, statements: str) -> None:
    """Run statements that hold no semicolon of their own. `executescript` would commit."""
    for statement in statements.split(";"):
        connection.execute(statement)


def zeros(*shape: int) -> Json:
    return {"dtype": "<f8", "shape": shape, "data": b64encode(bytes(8 * prod(shape))).decode()}


def with_column_fields(holder: Json, fields: Json) -> Json:
    """Return a crowd or a model in which every column has these fields too."""
    lists = {key: holder[key] for key in ("columns", "fingerprinted") if key in holder}
    return holder | {key: [each | fields for each in columns] for key, columns in lists.items()}
