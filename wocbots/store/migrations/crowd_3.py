"""The crowd file, from format 2 to 3."""

import json
from array import array
from math import isnan
from sqlite3 import Connection

from wocbots.store.migrations.stored_json import execute_each

_TABLES_OF_3 = """
ALTER TABLE trusts ADD COLUMN made_by TEXT;
ALTER TABLE trusts ADD COLUMN change TEXT;
CREATE INDEX trusts_by_crowd ON trusts (crowd);
CREATE TABLE promotions (id INTEGER PRIMARY KEY, release INTEGER REFERENCES trusts, promoted_at TEXT, promoted_by TEXT);
CREATE INDEX promotions_by_release ON promotions (release);
CREATE TABLE training_rows (training TEXT PRIMARY KEY, ids TEXT, arrays BLOB);
CREATE TABLE evidence (agent TEXT, version TEXT, rehearsal BLOB, final BLOB, PRIMARY KEY (agent, version));
CREATE TABLE occasions (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, walk INTEGER REFERENCES walks, occasion TEXT);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT, held_at TEXT, occasion INTEGER REFERENCES occasions,
    release INTEGER REFERENCES trusts, first_decision INTEGER UNIQUE, rows INTEGER,
    caller TEXT, threshold REAL, request TEXT, checksum INTEGER, log_id TEXT,
    ids TEXT, probability BLOB, opinions BLOB, unheld BLOB, beliefs BLOB
);
CREATE INDEX rounds_by_time ON rounds (held_at);
CREATE INDEX rounds_by_request ON rounds (request) WHERE request IS NOT NULL;
CREATE TABLE decision_ids (id TEXT, decision INTEGER, decided INTEGER, PRIMARY KEY (id, decision)) WITHOUT ROWID;
CREATE TABLE unindexed (round INTEGER PRIMARY KEY REFERENCES rounds);
CREATE TABLE forgotten_requests (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE totals (numbered INTEGER, decisions INTEGER, needs_vacuum INTEGER);
CREATE TABLE outcomes (
    number INTEGER PRIMARY KEY, id TEXT, decision INTEGER UNIQUE, positive INTEGER, reported_at TEXT, reported_by TEXT,
    unweighed INTEGER, release INTEGER REFERENCES trusts, occasion INTEGER REFERENCES occasions,
    opinions BLOB, unheld BLOB, beliefs BLOB
);
CREATE INDEX outcomes_by_id ON outcomes (id);
CREATE INDEX outcomes_by_age ON outcomes (reported_at);
CREATE INDEX outcomes_unweighed ON outcomes (unweighed) WHERE unweighed > 0;
"""


_ROWS_OF_3 = """
UPDATE trusts SET made_by = '', change = iif(
    version = (SELECT min(version) FROM trusts AS same WHERE same.crowd = trusts.crowd),
    'changed agents', 'reweighted by outcomes'
);
INSERT INTO promotions SELECT NULL, version, saved_at, '' FROM trusts ORDER BY version;
CREATE TEMP VIEW latest AS SELECT crowd FROM crowds ORDER BY id DESC LIMIT 1;
INSERT INTO training_rows SELECT json_extract(crowd, '$.training'), ids, arrays FROM old_training_rows, latest;
INSERT INTO evidence SELECT agent, json_extract(value, '$.version'), rehearsal, final
    FROM old_evidence, latest, json_each(crowd, '$.agents') WHERE agent = json_extract(value, '$.name');
DROP VIEW latest;
INSERT INTO occasions SELECT id, digest, walk, occasion FROM old_occasions;
INSERT INTO rounds SELECT old.id, held_at, old.occasion, trust, first, rows, '', 0.5, NULL, 0, '',
    ids, probability, opinions, unheld, beliefs
    FROM old_rounds AS old JOIN old_occasions ON old_occasions.id = old.occasion
    JOIN (SELECT id, sum(rows) OVER (ORDER BY id) - rows + 1 AS first FROM old_rounds) AS numbers
    ON numbers.id = old.id;
INSERT INTO totals SELECT coalesce(sum(rows), 0), coalesce(sum(rows), 0), 1 FROM rounds
"""


_OUTCOMES_OF_3 = """
INSERT INTO outcomes SELECT number, old.id, (
    SELECT max(decision) FROM rounds JOIN decision_ids ON decision BETWEEN first_decision AND first_decision + rows - 1
    WHERE rounds.id = old.round AND decision_ids.id = old.id AND decided
), positive, reported_at, '', 0, trust, old.occasion, opinions, unheld, beliefs
FROM old_outcomes AS old JOIN old_occasions ON old_occasions.id = old.occasion
"""


def number_decisions_and_releases(connection: Connection) -> None:
    """Make each trust version a release that went live, and each stored verdict a decision."""
    for table in ("training_rows", "evidence", "occasions", "rounds", "outcomes"):
        connection.execute(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM {table}")
        connection.execute(f"DROP TABLE {table}")
    _strip_ids(connection)
    execute_each(connection, _TABLES_OF_3 + _ROWS_OF_3)
    for first, ids, given in connection.execute("SELECT first_decision, ids, probability FROM rounds"):
        entries = enumerate(zip(json.loads(ids), array("d", given), strict=False), first)
        rows = [(each, number, not isnan(chance)) for number, (each, chance) in entries if each]
        connection.executemany("INSERT INTO decision_ids VALUES (?, ?, ?)", rows)
    connection.execute(_OUTCOMES_OF_3)
    for table in ("training_rows", "evidence", "occasions", "rounds", "outcomes"):
        connection.execute(f"DROP TABLE old_{table}")


def _strip_ids(connection: Connection) -> None:
    """Strip the outer spaces that a packed batch kept, with which ids could be neither listed nor forgotten."""
    connection.create_function("stripped", 1, str.strip)
    connection.create_function("all_stripped", 1, lambda ids: json.dumps([*map(str.strip, json.loads(ids))]))
    connection.execute("UPDATE old_rounds SET ids = all_stripped(ids) WHERE ids != all_stripped(ids)")
    connection.execute("UPDATE old_outcomes SET id = stripped(id) WHERE id != stripped(id)")
