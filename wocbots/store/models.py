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


def read_listening(connection: Connection, version: str) -> list[object]:
    """Return what a party's model of format 1 hears, as JSON. For a later model the list is empty."""
    query = "SELECT value FROM listenings, json_each(listening) WHERE version = ? ORDER BY key"
    return [json.loads(stage) for (stage,) in connection.execute(query, [version])]


def keys_with_external(connection: Connection) -> set[Key]:
    return set(connection.execute("SELECT agent, version FROM models WHERE outsider IS NOT NULL"))


def read_external(connection: Connection, key: Key) -> bytes:
    query = "SELECT outsider FROM models WHERE agent = ? AND version = ?"
    return connection.execute(query, key).fetchone()[0]
