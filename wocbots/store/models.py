"""Agents' models, in a crowd or in a party's state. The caller holds the transaction."""

import json
from collections.abc import Collection

from wocbots.crowd.agent import Model
from wocbots.crowd.erased_names import MayStay, model_without_names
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


def versions(sql: Sql) -> list[str]:
    """Return the stored models' versions, oldest first."""
    return list(dict.fromkeys(sql.column("SELECT version FROM models ORDER BY rowid")))


def delete_unused(sql: Sql, in_use: Collection[str], keep: int) -> int:
    """Delete the versions that are not in use, but for the newest `keep` of those. Return how many went."""
    unused = [each for each in reversed(versions(sql)) if each not in in_use][keep:]
    sql.run("DELETE FROM models WHERE version IN :unused", unused=unused)
    return len(unused)


def erase_names(sql: Sql, may_stay: MayStay) -> int:
    """Take category names out of every stored model, and count the models that changed."""
    changed, which = 0, "WHERE agent = :agent AND version = :version"
    for agent, version in sql.rows("SELECT agent, version FROM models"):
        text = sql.value(f"SELECT model FROM models {which}", agent=agent, version=version)
        model = from_stored(json.loads(text), Model)
        if (rest := model_without_names(model, may_stay)) is not model:
            text = json.dumps(to_stored(rest))
            changed += sql.run(
                f"UPDATE models SET model = :text {which}", text=text, agent=agent, version=version
            )
    return changed
