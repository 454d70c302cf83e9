"""Agents' models, in a crowd file or a party's model file. The caller holds the transaction."""

import json
from collections.abc import Collection
from dataclasses import replace
from sqlite3 import Connection

from wocbots.crowd.agent import Model
from wocbots.crowd.pool import Listening
from wocbots.store.stored_names import from_stored, to_stored

Key = tuple[str, str]  # an agent's name, and a version of its model


def write_model(connection: Connection, key: Key, model: Model, external: bytes | None = None) -> None:
    """Agents trained together listen alike, so what they listen to is stored once."""
    text = json.dumps(to_stored(replace(model, listening=())))
    connection.execute("INSERT OR REPLACE INTO models VALUES (?, ?, ?, ?)", (*key, text, external))
    if not connection.execute("SELECT 1 FROM listenings WHERE version = ?", key[1:]).fetchone():
        connection.execute(
            "INSERT INTO listenings VALUES (?, ?)", (key[1], json.dumps(to_stored(model.listening)))
        )


def read_models(connection: Connection, agents: Collection[str]) -> dict[Key, Model]:
    """Every stored version of these agents' models, oldest first."""
    listenings = {
        version: tuple(from_stored(each, Listening) for each in json.loads(text))
        for version, text in connection.execute("SELECT version, listening FROM listenings")
    }
    query = "SELECT agent, version, model FROM models WHERE agent IN (SELECT value FROM json_each(?)) ORDER BY rowid"
    return {
        (agent, version): replace(from_stored(json.loads(text), Model), listening=listenings[version])
        for agent, version, text in connection.execute(query, [json.dumps(list(agents))])
    }


def read_external(connection: Connection, key: Key) -> bytes | None:
    query = "SELECT outsider FROM models WHERE agent = ? AND version = ?"
    return connection.execute(query, key).fetchone()[0]


def keys(connection: Connection) -> list[Key]:
    return connection.execute("SELECT agent, version FROM models ORDER BY rowid").fetchall()


def delete_models(connection: Connection, unwanted: Collection[Key]) -> None:
    connection.executemany("DELETE FROM models WHERE agent = ? AND version = ?", unwanted)
    connection.execute("DELETE FROM listenings WHERE version NOT IN (SELECT version FROM models)")
