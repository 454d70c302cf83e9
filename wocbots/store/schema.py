"""The formats of the crowd file and of a party's model file. docs/formats.md describes them."""

from wocbots.store import migrations
from wocbots.store.format import Format

_MODELS = """
CREATE TABLE models (agent TEXT, version TEXT, model TEXT, outsider BLOB, PRIMARY KEY (agent, version));
"""

_CROWD = """
CREATE TABLE crowds (id INTEGER PRIMARY KEY AUTOINCREMENT, crowd TEXT);
CREATE TABLE trusts (
    version INTEGER PRIMARY KEY AUTOINCREMENT, crowd INTEGER REFERENCES crowds, saved_at TEXT, trust TEXT
);
CREATE TABLE hearings (version TEXT, hearing TEXT);
CREATE TABLE training_rows (ids TEXT, arrays BLOB);
CREATE TABLE evidence (agent TEXT PRIMARY KEY, rehearsal BLOB, final BLOB);

CREATE TABLE walks (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, walk TEXT);
CREATE TABLE occasions (
    id INTEGER PRIMARY KEY, digest BLOB UNIQUE,
    trust INTEGER REFERENCES trusts, walk INTEGER REFERENCES walks, occasion TEXT
);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT, held_at TEXT, occasion INTEGER REFERENCES occasions,
    rows_before INTEGER, rows INTEGER, ids TEXT, probability BLOB, opinions BLOB, unheld BLOB, beliefs BLOB
);
CREATE INDEX rounds_by_age ON rounds (rows_before);
CREATE INDEX rounds_by_occasion ON rounds (occasion);
CREATE TABLE outcomes (
    number INTEGER PRIMARY KEY, id TEXT, round INTEGER, positive INTEGER, reported_at TEXT,
    occasion INTEGER REFERENCES occasions, opinions BLOB, unheld BLOB, beliefs BLOB, UNIQUE (id, round)
);
CREATE INDEX outcomes_by_round ON outcomes (round);
CREATE INDEX outcomes_by_occasion ON outcomes (occasion);

CREATE TABLE shut_out (name TEXT PRIMARY KEY)
"""

_LISTENINGS = "CREATE TABLE listenings (version TEXT PRIMARY KEY, listening TEXT)"  # of models of format 1

CROWD_FILE = Format(
    "crowd file",
    "wocbots fit",
    int.from_bytes(b"WoCc"),
    _MODELS + _CROWD,
    (migrations.hear_from_the_aggregator,),
)
MODEL_FILE = Format(
    "party's model file",
    "wocbots serve agent",
    int.from_bytes(b"WoCm"),
    _MODELS + _LISTENINGS,
    (migrations.mark_as_newer,),
)
