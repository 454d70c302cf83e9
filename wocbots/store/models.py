"""Agents' models, in a crowd or in a party's state. The caller holds the transaction."""

import json
from collections.abc import Collection

from wocbots.crowd.agent import Model
from wocbots.store.sql import Sql
from wocbots.store.stored_names import from_stored, to_stored

Key = tuple[str, str]  # an agent's name, and a version of its model


def write_model(sql: Sql, key: Key, model: Model, external: bytes | None = None) -> None:
    sql.put("models", agent=key[0], version=key[1], model=json.dumps(to_stored(model)), outsider=external)


def read_models(sql: Sql, agents: Collection[str]) -> dict[Key, Model]:
    """Return every stored version of these agents' models, oldest first."""
    query = "SELECT agent, version, model FROM models WHERE agent IN :agents ORDER BY rowid"
    return {
        (agent, version): from_stored(json.loads(text), Model)
        for agent, version, text in sql.rows(query, agents=agents)
    }
