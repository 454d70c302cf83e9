"""A crowd and its trust, with the earlier versions that stored verdicts rest on. The caller holds the transaction."""

import json
from dataclasses import replace
from sqlite3 import Connection

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing
from wocbots.store.stored_names import from_stored, to_stored


def write_crowd(connection: Connection, crowd: Crowd) -> Crowd:
    """Store a crowd whose agents have changed. Returns it with its new version."""
    connection.execute(
        "INSERT INTO crowds (crowd) VALUES (?)", [json.dumps(to_stored(replace(crowd, hearings=())))]
    )
    stored = {version for (version,) in connection.execute("SELECT version FROM hearings")}
    for hearing in crowd.hearings:
        if hearing.version not in stored:
            write_hearing(connection, hearing)
    return write_trust(connection, crowd)


def write_hearing(connection: Connection, hearing: Hearing) -> None:
    connection.execute(
        "INSERT INTO hearings VALUES (?, ?)", [hearing.version, json.dumps(to_stored(hearing))]
    )


def write_trust(connection: Connection, crowd: Crowd) -> Crowd:
    """Store just what outcomes change, which leaves out the bulk of the pool."""
    trust = to_stored(crowd.trust)
    trust["pool"] = trust["pool"] and {name: trust["pool"][name] for name in ("base_rate", "weights")}
    insert = "INSERT INTO trusts (crowd, saved_at, trust) SELECT max(id), datetime('now'), ? FROM crowds"
    return replace(crowd, version=connection.execute(insert, [json.dumps(trust)]).lastrowid or 0)


def read_crowd(connection: Connection, version: int | None = None) -> Crowd | None:
    """The crowd as it was at a version, or as it is now. None if it has never been trained."""
    found = connection.execute(
        """SELECT version, crowds.crowd, trust FROM trusts JOIN crowds ON crowds.id = trusts.crowd
        WHERE version = coalesce(?, (SELECT max(version) FROM trusts))""",
        [version],
    ).fetchone()
    if found is None:
        return None
    crowd, trust = json.loads(found[1]), json.loads(found[2])
    trust["pool"] = trust["pool"] and crowd["trust"]["pool"] | trust["pool"]
    query = "SELECT hearing FROM hearings WHERE version IN (SELECT value FROM json_each(?)) ORDER BY rowid"
    versions = json.dumps([agent["version"] for agent in crowd["agents"]])
    hearings = [json.loads(text) for (text,) in connection.execute(query, [versions])]
    return from_stored(crowd | {"trust": trust, "hearings": hearings, "version": found[0]}, Crowd)
