"""The crowd file, from format 5 to 6."""

import json
from functools import partial
from sqlite3 import Connection

from wocbots.store.migrations.ledger import enter_past_spending
from wocbots.store.migrations.models import EARLIER_CASE, model_of_4
from wocbots.store.migrations.stored_json import Json, rewrite, with_column_fields

_SCHEMA = "id_column columns fingerprinted inputs labels_are_text group_column time_column profiles wordings"
_TRUST: Json = {"last_stage": None}
YES_OR_NO: Json = {"task": "binary", "outputs": 1, "centre": 0.0, "spread": 1.0}
_STATEMENTS = (
    "ALTER TABLE outcomes ADD COLUMN label REAL",
    "ALTER TABLE outcomes ADD COLUMN exposure REAL",
    "UPDATE outcomes SET label = positive, exposure = 1",
    "ALTER TABLE outcomes DROP COLUMN positive",
    "ALTER TABLE rounds ADD COLUMN exposures BLOB",
    "CREATE TABLE clock (time TEXT)",
    """INSERT INTO clock SELECT max(time) FROM totals, (
        SELECT (SELECT held_at FROM rounds ORDER BY id DESC LIMIT 1) AS time
        UNION SELECT (SELECT saved_at FROM trusts ORDER BY version DESC LIMIT 1)
    ) WHERE numbered""",
    "CREATE TABLE backdated (time TEXT PRIMARY KEY, clock TEXT) WITHOUT ROWID",
    "CREATE INDEX looked_up_by_time ON looked_up (looked_up_at)",
    "CREATE TABLE forgotten_ids (entry BLOB PRIMARY KEY, salt BLOB, digest BLOB) WITHOUT ROWID",
    """CREATE TABLE erasures (
        number INTEGER PRIMARY KEY, made_at TEXT, made_by TEXT, removed TEXT, salt BLOB, digests BLOB
    )""",
    "CREATE TABLE erasure_parties (erasure INTEGER, party TEXT, confirmed_at TEXT, PRIMARY KEY (erasure, party))",
    "CREATE TABLE notices (kind TEXT, subject TEXT, value TEXT, PRIMARY KEY (kind, subject))",
    """CREATE TABLE decision_columns (
        block INTEGER, part INTEGER, question INTEGER, month TEXT, release INTEGER, occasion INTEGER,
        figures INTEGER, agents INTEGER, records BLOB, PRIMARY KEY (block, part)
    )""",
    "CREATE TABLE losses (next_decision INTEGER PRIMARY KEY, found_at TEXT, last_decision INTEGER)",
    "ALTER TABLE totals ADD COLUMN is_backup INTEGER",
    "ALTER TABLE totals ADD COLUMN rounds INTEGER",
    "ALTER TABLE totals ADD COLUMN releases INTEGER",
    """UPDATE totals SET is_backup = 0,
        rounds = (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'rounds'),
        releases = (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'trusts')""",
)
_ONE_QUESTION = (
    "CREATE TABLE questions (number INTEGER PRIMARY KEY, name TEXT UNIQUE, decisions INTEGER, weighed INTEGER)",
    """INSERT INTO questions SELECT 1, json_extract(crowds.crowd, '$.labels.target'), decisions, 0
        FROM totals, trusts JOIN crowds ON crowds.id = trusts.crowd WHERE version = coalesce(
            (SELECT release FROM promotions ORDER BY id DESC LIMIT 1), (SELECT max(version) FROM trusts)
        )""",
    "ALTER TABLE totals DROP COLUMN decisions",
    "CREATE INDEX trusts_by_question ON trusts (question)",
    "CREATE INDEX promotions_by_question ON promotions (question)",
    "CREATE INDEX outcomes_by_question ON outcomes (question, number, decision, label, exposure)",
    "CREATE INDEX rounds_by_question ON rounds (question, first_decision)",
    "DROP INDEX rounds_by_time",
    "CREATE INDEX rounds_by_time ON rounds (held_at, question)",
)


def crowd_5_to_6(connection: Connection) -> None:
    """Add the file's clock and what a restore needs, add new fields, and keep all models in one table."""
    for statement in _STATEMENTS:
        connection.execute(statement)
    enter_past_spending(connection)
    rewrite(connection, "models", "model", model_of_4)
    for (text,) in connection.execute("SELECT crowd FROM crowds ORDER BY id"):
        _move_own_models(connection, json.loads(text))
    rewrite(connection, "crowds", "crowd", _crowd)
    rewrite(connection, "trusts", "trust", _trust)
    rewrite(connection, "hearings", "hearing", _hearing)
    rewrite(connection, "occasions", "occasion", partial(dict, early=[]))
    _make_one_question(connection)


def _make_one_question(connection: Connection) -> None:
    """Give every record to one question, named for the target of the live release, or else of the newest."""
    for table in ("trusts", "promotions", "rounds", "decision_ids", "outcomes"):
        connection.execute(f"ALTER TABLE {table} ADD COLUMN question INTEGER DEFAULT 1")
    for statement in _ONE_QUESTION:
        connection.execute(statement)
    for (name,) in connection.execute("SELECT name FROM questions").fetchall():
        rewrite(connection, "crowds", "crowd", partial(dict, question=name))


def _move_own_models(connection: Connection, crowd: Json) -> None:
    for agent in crowd["agents"]:
        if model := crowd["own"].get(agent["name"]):
            row = agent["name"], agent["version"], json.dumps(model_of_4(model))
            connection.execute("INSERT OR IGNORE INTO models VALUES (?, ?, ?, NULL)", row)


def with_target(holder: Json) -> Json:
    """Return a trust or a listening whose pool has the fields of format 6."""
    added = {"target": YES_OR_NO, "shift": 0.0, "monotonic": []}
    return holder | {"pool": holder["pool"] and holder["pool"] | added}


def _hearing(hearing: Json) -> Json:
    """Return the hearing with its new fields. One that began in format 1 lists nobody's choices.

    No fixed list could stand in for those choices. They go by the agents' records, which outcomes change, and
    may be made by a party's own code.
    """
    stages = [*map(with_target, hearing["stages"])]
    return hearing | {"stages": stages, "chooses_each_round": not hearing["unheard"]}


def _trust(trust: Json) -> Json:
    return trust | _TRUST | {"pool": trust["pool"] and trust["pool"] | {"shift": 0.0}}


def _crowd(crowd: Json) -> Json:
    own, cuts = crowd.pop("own"), crowd.pop("sureness")
    crowd = with_column_fields(crowd, EARLIER_CASE) | {
        "time_column": crowd["time_column"] and crowd["time_column"] | EARLIER_CASE,
        "agents": [
            agent | {"in_aggregator": agent["name"] in own, "constraints": {}} for agent in crowd["agents"]
        ],
        "labels": crowd["labels"] | {"task": "binary", "classes": [], "exposure": "", "range": []},
        "target": YES_OR_NO,
        "intervals": None,
        "confidence": {"cuts": cuts, "measured_from": 0.5},
        "worths": {},
        "trust": with_target(crowd["trust"]) | _TRUST,
    }
    schema = {name: crowd.pop(name) for name in _SCHEMA.split()} | {"weight_column": "", "constraints": {}}
    return crowd | {"schema": schema}
