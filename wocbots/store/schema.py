"""The formats of the crowd file and of a party's model file. docs/formats.md describes them."""

from wocbots.store.migrations import crowd_2, crowd_3, crowd_4, crowd_6, models
from wocbots.store.sqlite.format import Format

_MODELS = """
CREATE TABLE models (agent TEXT, version TEXT, model TEXT, outsider BLOB, PRIMARY KEY (agent, version));
"""

_CLOCK = """
CREATE TABLE clock (time TEXT);
INSERT INTO clock VALUES (NULL);
CREATE TABLE backdated (time TEXT PRIMARY KEY, clock TEXT) WITHOUT ROWID;
"""

_CROWD = """
CREATE TABLE questions (number INTEGER PRIMARY KEY, name TEXT UNIQUE, decisions INTEGER);
CREATE TABLE crowds (id INTEGER PRIMARY KEY AUTOINCREMENT, crowd TEXT);
CREATE TABLE trusts (
    version INTEGER PRIMARY KEY AUTOINCREMENT, crowd INTEGER REFERENCES crowds, saved_at TEXT, trust TEXT,
    made_by TEXT, change TEXT, question INTEGER DEFAULT 1
);
CREATE INDEX trusts_by_question ON trusts (question);
CREATE INDEX trusts_by_crowd ON trusts (crowd);
CREATE TABLE promotions (
    id INTEGER PRIMARY KEY, release INTEGER REFERENCES trusts, promoted_at TEXT, promoted_by TEXT,
    question INTEGER DEFAULT 1
);
CREATE INDEX promotions_by_question ON promotions (question);
CREATE INDEX promotions_by_release ON promotions (release);
CREATE TABLE hearings (version TEXT, hearing TEXT);
CREATE TABLE training_rows (training TEXT PRIMARY KEY, ids TEXT, arrays BLOB);
CREATE TABLE evidence (agent TEXT, version TEXT, rehearsal BLOB, final BLOB, PRIMARY KEY (agent, version));

CREATE TABLE walks (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, walk TEXT);
CREATE TABLE occasions (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, walk INTEGER REFERENCES walks, occasion TEXT);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT, held_at TEXT, occasion INTEGER REFERENCES occasions,
    release INTEGER REFERENCES trusts, first_decision INTEGER UNIQUE, rows INTEGER,
    caller TEXT, threshold REAL, request TEXT, checksum INTEGER, log_id TEXT,
    ids TEXT, probability BLOB, opinions BLOB, unheld BLOB, beliefs BLOB, reasons BLOB, reason_texts TEXT,
    times BLOB, question INTEGER DEFAULT 1
);
CREATE INDEX rounds_by_time ON rounds (held_at, question);
CREATE INDEX rounds_by_question ON rounds (question, first_decision);
CREATE INDEX rounds_by_request ON rounds (request) WHERE request IS NOT NULL;
CREATE TABLE decision_ids (
    id TEXT, decision INTEGER, decided INTEGER, question INTEGER DEFAULT 1, PRIMARY KEY (id, decision)
) WITHOUT ROWID;
CREATE TABLE unindexed (round INTEGER PRIMARY KEY REFERENCES rounds);
CREATE TABLE forgotten_requests (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE totals (numbered INTEGER, needs_vacuum INTEGER, is_backup INTEGER);
INSERT INTO totals VALUES (0, 0, 0);
CREATE TABLE forgotten_ids (entry BLOB PRIMARY KEY, salt BLOB, digest BLOB) WITHOUT ROWID;
CREATE TABLE losses (next_decision INTEGER PRIMARY KEY, found_at TEXT, last_decision INTEGER);
CREATE TABLE outcomes (
    number INTEGER PRIMARY KEY, id TEXT, decision INTEGER UNIQUE, reported_at TEXT, reported_by TEXT,
    unweighed INTEGER, release INTEGER REFERENCES trusts, occasion INTEGER REFERENCES occasions,
    opinions BLOB, unheld BLOB, beliefs BLOB, label REAL, exposure REAL, question INTEGER DEFAULT 1
);
CREATE INDEX outcomes_by_question ON outcomes (question);
CREATE INDEX outcomes_by_id ON outcomes (id);
CREATE INDEX outcomes_by_age ON outcomes (reported_at);
CREATE INDEX outcomes_unweighed ON outcomes (unweighed) WHERE unweighed > 0;

CREATE TRIGGER round_added AFTER INSERT ON rounds BEGIN
    UPDATE clock SET time = NEW.held_at WHERE time IS NULL;
    REPLACE INTO backdated SELECT NEW.held_at, time FROM clock WHERE NEW.held_at < time;
END;
CREATE TRIGGER outcome_added AFTER INSERT ON outcomes BEGIN
    REPLACE INTO backdated SELECT NEW.reported_at, time FROM clock WHERE NEW.reported_at < time;
END;
CREATE TRIGGER outcome_corrected AFTER UPDATE OF label ON outcomes BEGIN
    REPLACE INTO backdated SELECT NEW.reported_at, time FROM clock WHERE NEW.reported_at < time;
END;

CREATE TABLE looked_up (id TEXT, holder TEXT, key BLOB, tag INTEGER, looked_up_at TEXT, UNIQUE (id, holder));
CREATE INDEX looked_up_by_time ON looked_up (looked_up_at);
CREATE TABLE refusals (agent TEXT PRIMARY KEY, parties TEXT);
CREATE TABLE cohorts (
    key TEXT PRIMARY KEY, arrays BLOB, is_last_pass INTEGER, left_out INTEGER, group_column TEXT, epsilon REAL
);
CREATE TABLE label_answers (
    key TEXT PRIMARY KEY, time REAL, party TEXT, cohort TEXT, rho REAL, answers BLOB, step INTEGER, bits INTEGER,
    question TEXT, seal TEXT, agent TEXT, columns TEXT, stage INTEGER, asked BLOB, corrects TEXT
);

CREATE TABLE shut_out (name TEXT PRIMARY KEY)
"""

_PARTY = """
CREATE TABLE listenings (version TEXT PRIMARY KEY, listening TEXT);
CREATE TABLE id_keys (number INTEGER PRIMARY KEY AUTOINCREMENT, seed BLOB);
CREATE TABLE id_tags (id TEXT PRIMARY KEY, key INTEGER, tag INTEGER) WITHOUT ROWID;
CREATE TABLE asked (number INTEGER PRIMARY KEY, asked_at TEXT, purpose TEXT, round TEXT, ids TEXT);
CREATE INDEX asked_by_time ON asked (asked_at);
CREATE TRIGGER asking_added AFTER INSERT ON asked BEGIN
    REPLACE INTO backdated SELECT NEW.asked_at, time FROM clock WHERE NEW.asked_at < time;
END;
CREATE TABLE look_ups (day TEXT PRIMARY KEY, served INTEGER)
"""

CROWD_FILE = Format(
    "crowd file",
    "wocbots fit",
    int.from_bytes(b"WoCc"),
    _MODELS + _CLOCK + _CROWD,
    (
        crowd_2.hear_from_the_aggregator,
        crowd_3.number_decisions_and_releases,
        crowd_4.crowd_3_to_4,
        crowd_4.keep_times_asked,
        crowd_6.crowd_5_to_6,
    ),
)
MODEL_FILE = Format(
    "party's model file",
    "wocbots serve agent",
    int.from_bytes(b"WoCm"),
    _MODELS + _CLOCK + _PARTY,
    (models.mark_as_newer, models.models_2_to_3, models.models_3_to_4),
)
