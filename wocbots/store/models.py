"""Agents' models, in a crowd file or a party's model file. The caller holds the transaction."""

import json
from collections.abc import Collection
from sqlite3 import Connection

from wocbots.crowd.agent import Model
from wocbots.store.stored_names import from_stored, to_stored

Key = tuple[str, str]  # an agent's name, and a version of its model


def write_model(connection: Connection, key: Key, model: Model, external: bytes | None = None) -> None:
    connection.execute(
        "INSERT OR REPLACE INTO models VALUES (?, ?, ?, ?)", (*key, json.dumps(to_stored(model)), external)
    )


def read_models(connection: Connection, agents: Collection[str]) -> dict[Key, Model]:
    """Return every stored version of these agents' models, oldest first."""
    query = "SELECT agent, version, model FROM models WHERE agent IN (SELECT value FROM json_each(?)) ORDER BY rowid"
    return {
        (agent, version): from_stored(json.loads(text), Model)
        for agent, version, text in connection.execute(query, [json.dumps(list(agents))])
    }
