"""Whom each party last said that it refuses, for a training that takes place while it is away."""

import json
from collections.abc import Mapping, Sequence
from sqlite3 import Connection


def read_refusals(connection: Connection) -> dict[str, tuple[str, ...]]:
    """By agent, the parties that may not hear it."""
    return {agent: tuple(json.loads(text)) for agent, text in connection.execute("SELECT * FROM refusals")}


def write_refusals(connection: Connection, refusals: Mapping[str, Sequence[str]]) -> None:
    rows = ((agent, json.dumps(parties)) for agent, parties in refusals.items())
    connection.executemany("INSERT OR REPLACE INTO refusals VALUES (?, ?)", rows)
