"""The crowd file, from format 3 to 5."""

import json
from sqlite3 import Connection

from wocbots.store.migrations.models import EARLIER_MATCHING, model_of_3
from wocbots.store.migrations.stored_json import Json, execute_each, rewrite, with_column_fields, zeros

_TABLES_OF_4 = """
CREATE TABLE looked_up (id TEXT, holder TEXT, key BLOB, tag INTEGER, looked_up_at TEXT, UNIQUE (id, holder));
CREATE TABLE refusals (agent TEXT PRIMARY KEY, parties TEXT);
CREATE TABLE label_answers (key BLOB PRIMARY KEY, party TEXT, rho REAL, answers BLOB);
ALTER TABLE rounds ADD COLUMN reasons BLOB;
ALTER TABLE rounds ADD COLUMN reason_texts TEXT
"""
# What the JSON gains, with the values under which a stored crowd decides as it did.
_CROWD: Json = {
    "group_column": "",
    "time_column": None,
    "own": {},
    "threshold": 0.5,
    "wordings": {},
    "profiles": {},
    "epsilon": None,
}
_CONTEXT: Json = {"refused_by": {}, "lacking": [], "data_notes": {}}
_POOL = {"missingness": zeros(2, 1), "sample": None, "thought_prior": 0.0, "thought_ridge": 20.0}


def crowd_3_to_4(connection: Connection) -> None:
    """Make ids canonical, and add blind matching, a release's threshold and a decision's reasons."""
    execute_each(connection, _TABLES_OF_4)
    rewrite(connection, "crowds", "crowd", _crowd)
    rewrite(connection, "hearings", "hearing", _hearing)
    rewrite(connection, "occasions", "occasion", lambda context: context | _CONTEXT)
    rewrite(connection, "models", "model", model_of_3)
    _unname_arrays_columns(connection)
    _make_ids_canonical(connection)


def keep_times_asked(connection: Connection) -> None:
    """Take format 4 to 5, in which a decision keeps the date as of which it was asked."""
    connection.execute("ALTER TABLE rounds ADD COLUMN times BLOB")


def _crowd(crowd: Json) -> Json:
    return with_column_fields(crowd, EARLIER_MATCHING) | _CROWD | {"trust": with_pool(crowd["trust"])}


def _hearing(hearing: Json) -> Json:
    return hearing | {
        "refused_by": {},
        "labels_hidden": False,
        "stages": [with_pool(each) for each in hearing["stages"]],
    }


def with_pool(holder: Json) -> Json:
    """Return a trust or a listening whose pool has the fields of format 4."""
    return holder | {"pool": holder["pool"] and holder["pool"] | _POOL}


def _unname_arrays_columns(connection: Connection) -> None:
    """Drop the names x0, x1 and so on, which a classifier that was fitted on an array stored as if given."""
    connection.execute(
        """UPDATE crowds SET crowd = json_set(
            crowd, '$.inputs', json((SELECT json_group_array('') FROM json_each(crowd, '$.inputs')))
        ) WHERE NOT EXISTS (SELECT 1 FROM json_each(crowd, '$.inputs') WHERE value != 'x' || key)"""
    )


def _make_ids_canonical(connection: Connection) -> None:
    """Respell ids, since one that was stored as 1001.0 could otherwise be neither found nor forgotten."""
    from wocbots.data.ids.canonical import read_id  # which loads pandas, as a node that only serves doesn't

    def all_canonical(stored: str) -> str:
        ids = json.loads(stored)
        canonical = [each and read_id(each) for each in ids]
        return stored if canonical == ids else json.dumps(canonical)

    connection.create_function("canonical", 1, lambda each: each and read_id(each))
    connection.create_function("all_canonical", 1, all_canonical)
    changes = connection.total_changes
    for table in ("rounds", "training_rows"):
        connection.execute(f"UPDATE {table} SET ids = all_canonical(ids) WHERE ids != all_canonical(ids)")
    for table in ("decision_ids", "outcomes"):
        connection.execute(f"UPDATE {table} SET id = canonical(id) WHERE id != canonical(id)")
    if connection.total_changes > changes:
        connection.execute("UPDATE totals SET needs_vacuum = 1")
