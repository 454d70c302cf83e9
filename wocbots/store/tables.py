"""The tables of a crowd and of a party's state, for SQLite and PostgreSQL alike.

A table's `info` may have these entries:
- `first_row` is inserted when the table is made.
- `key` names the unique columns of a table that has no primary key.
- `ordered` says that queries sort by `rowid`, the order of insertion.

No number comes from a sequence, since a rollback or a crash would leave a gap in one.

Times are in UTC. JSON has the keys that stored_names.py lists. Packed opinions are little-endian float32, row by row.
"""

from sqlalchemy import (
    DDL,
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    event,
    text,
    types,
)

INT = Integer().with_variant(BigInteger(), "postgresql")
REAL = types.REAL[float]().with_variant(Double(), "postgresql")
TEXT = Text().with_variant(Text(collation="C"), "postgresql")  # sorted by its bytes, as in SQLite
BLOB = LargeBinary()

CROWD, PARTY = MetaData(), MetaData()


def _key(name: str, kind: types.TypeEngine = INT) -> Column:  # type: ignore[type-arg]
    return Column(name, kind, primary_key=True, autoincrement=False)


def _columns(**kinds: types.TypeEngine) -> list[Column]:  # type: ignore[type-arg]
    return [Column(name, kind) for name, kind in kinds.items()]


def _question() -> Column[int]:
    return Column("question", INT, server_default=text("1"))


def _partial(name: str, column: str, where: str) -> Index:
    return Index(name, column, sqlite_where=text(where), postgresql_where=text(where))


for _each in CROWD, PARTY:
    # Each version of an agent's model, as JSON. `outsider` is a scikit-learn model in the format of skops.
    Table(
        "models",
        _each,
        _key("agent", TEXT),
        _key("version", TEXT),
        *_columns(model=TEXT, outsider=BLOB),
        info={"ordered": True},
    )
    # The steady clock by which records age, and what it read whenever a record was given an earlier time.
    Table("clock", _each, Column("time", TEXT), info={"first_row": {"time": None}})
    Table("backdated", _each, _key("time", TEXT), Column("clock", TEXT), sqlite_with_rowid=False)

# Releases

# An outcome has been counted by a reweighting unless its `unweighed` is above its question's `weighed`.
Table(
    "questions",
    CROWD,
    _key("number"),
    Column("name", TEXT, unique=True),
    *_columns(decisions=INT, weighed=INT),
)
# A row for each change of agents: JSON with the settings, labels, columns, agents and pool. It holds no id.
Table("crowds", CROWD, _key("id"), Column("crowd", TEXT), sqlite_autoincrement=True)
# A row for each release, whose number is `version`, with its records and weights as JSON.
Table(
    "trusts",
    CROWD,
    _key("version"),
    *_columns(crowd=INT, saved_at=TEXT, trust=TEXT, made_by=TEXT, change=TEXT),
    _question(),
    Index("trusts_by_question", "question"),
    Index("trusts_by_crowd", "crowd"),
    sqlite_autoincrement=True,
)
# Each time that a release went live. A question's last row names its live release.
Table(
    "promotions",
    CROWD,
    _key("id"),
    *_columns(release=INT, promoted_at=TEXT, promoted_by=TEXT),
    _question(),
    Index("promotions_by_question", "question"),
    Index("promotions_by_release", "release"),
)
# What second thoughts hear; each training's ids, labels and folds; each model's out-of-fold opinions.
Table("hearings", CROWD, *_columns(version=TEXT, hearing=TEXT), info={"ordered": True})
Table("training_rows", CROWD, _key("training", TEXT), *_columns(ids=TEXT, arrays=BLOB))
Table("evidence", CROWD, _key("agent", TEXT), _key("version", TEXT), *_columns(rehearsal=BLOB, final=BLOB))

# Decisions and outcomes

# What rounds share: a walk, and an occasion with its roster, versions, absences and notes.
Table("walks", CROWD, _key("id"), Column("digest", BLOB, unique=True), Column("walk", TEXT))
Table("occasions", CROWD, _key("id"), Column("digest", BLOB, unique=True), *_columns(walk=INT, occasion=TEXT))
# The decisions that one request had in one round, packed, and numbered from `first_decision`.
Table(
    "rounds",
    CROWD,
    _key("id"),
    *_columns(held_at=TEXT, occasion=INT, release=INT),
    Column("first_decision", INT, unique=True),
    *_columns(rows=INT, caller=TEXT, threshold=REAL, request=TEXT, checksum=INT, log_id=TEXT),
    *_columns(ids=TEXT, probability=BLOB, opinions=BLOB, unheld=BLOB, beliefs=BLOB),
    *_columns(reasons=BLOB, reason_texts=TEXT, times=BLOB, exposures=BLOB),
    _question(),
    Index("rounds_by_time", "held_at", "question"),
    Index("rounds_by_question", "question", "first_decision"),
    _partial("rounds_by_request", "request", "request IS NOT NULL"),
    sqlite_autoincrement=True,
)
# The index from an id to its decisions. Big rounds wait in `unindexed` for a quiet moment.
Table(
    "decision_ids",
    CROWD,
    _key("id", TEXT),
    _key("decision"),
    Column("decided", INT),
    _question(),
    sqlite_with_rowid=False,
)
Table("unindexed", CROWD, _key("round"))
# What monitoring reads of all but the newest decisions, packed. It has a digest of each id.
Table(
    "decision_columns",
    CROWD,
    _key("block"),
    _key("part"),
    *_columns(question=INT, month=TEXT, release=INT, occasion=INT, figures=INT, agents=INT, records=BLOB),
)
# Each outcome, with its decision's number and a copy of its row's opinions.
Table(
    "outcomes",
    CROWD,
    _key("number"),
    Column("id", TEXT),
    Column("decision", INT, unique=True),
    *_columns(reported_at=TEXT, reported_by=TEXT, unweighed=INT, release=INT, occasion=INT),
    *_columns(opinions=BLOB, unheld=BLOB, beliefs=BLOB, label=REAL, exposure=REAL),
    _question(),
    # Monitoring reads this index alone, and so passes over the outcomes' long transcripts.
    Index("outcomes_by_question", "question", "number", "decision", "label", "exposure"),
    Index("outcomes_by_id", "id"),
    Index("outcomes_by_age", "reported_at"),
    _partial("outcomes_unweighed", "unweighed", "unweighed > 0"),
)

# What must never be undone

Table(
    "totals",  # `numbered`, `rounds` and `releases` are the last numbers that were given
    CROWD,
    *_columns(numbered=INT, needs_vacuum=INT, is_backup=INT, rounds=INT, releases=INT),
    info={"first_row": {"numbered": 0, "needs_vacuum": 0, "is_backup": 0, "rounds": 0, "releases": 0}},
)
# Digests of the requests whose retries are refused, and salted digests of the forgotten ids.
Table("forgotten_requests", CROWD, _key("digest", BLOB), sqlite_with_rowid=False)
Table("forgotten_ids", CROWD, _key("entry", BLOB), *_columns(salt=BLOB, digest=BLOB), sqlite_with_rowid=False)
Table(
    "erasures",  # `digests` has the salted digest of each id, end to end
    CROWD,
    _key("number"),
    *_columns(made_at=TEXT, made_by=TEXT, removed=TEXT, salt=BLOB, digests=BLOB),
)
Table("erasure_parties", CROWD, _key("erasure"), _key("party", TEXT), Column("confirmed_at", TEXT))
# Each time that the crowd went on from a backup alone, and the names and certificates that are refused.
Table("losses", CROWD, _key("next_decision"), *_columns(found_at=TEXT, last_decision=INT))
Table("shut_out", CROWD, _key("name", TEXT))

# The crowd's parties, and its privacy ledger

# Each id's tag under each party's key.
Table(
    "looked_up",
    CROWD,
    *_columns(id=TEXT, holder=TEXT, key=BLOB, tag=INT, looked_up_at=TEXT),
    UniqueConstraint("id", "holder"),
    Index("looked_up_by_time", "looked_up_at"),
    info={"key": ("id", "holder")},
)
# What aggregators tell each other, and the parties that each agent's node last refused.
Table("notices", CROWD, _key("kind", TEXT), _key("subject", TEXT), Column("value", TEXT))
Table("refusals", CROWD, _key("agent", TEXT), Column("parties", TEXT))
# Each set of rows that were summed together, with their weights, labels and digests of their ids.
Table(
    "cohorts",
    CROWD,
    _key("key", TEXT),
    *_columns(arrays=BLOB, is_last_pass=INT, left_out=INT, group_column=TEXT, epsilon=REAL),
)
# Each set of noisy sums that a party was given, with its cost, its bits and the party's sealed question.
Table(
    "label_answers",
    CROWD,
    _key("key", TEXT),
    *_columns(time=REAL, party=TEXT, cohort=TEXT, rho=REAL, answers=BLOB, step=INT, bits=INT),
    *_columns(question=TEXT, seal=TEXT, agent=TEXT, columns=TEXT, stage=INT, asked=BLOB, corrects=TEXT),
    info={"ordered": True},
)

# A party's own state

# What models of format 1 hear.
Table("listenings", PARTY, _key("version", TEXT), Column("listening", TEXT))
Table("constants", PARTY, _key("name", TEXT), Column("value", BLOB))  # the keys that its nodes share
# The secret key for matching ids, and the tag of each id in the party's data.
Table("id_keys", PARTY, _key("number"), Column("seed", BLOB), sqlite_autoincrement=True)
Table("id_tags", PARTY, _key("id", TEXT), *_columns(key=INT, tag=INT), sqlite_with_rowid=False)
# The party's log: the ids of each round or training, each training, and each day's count of look-ups.
Table(
    "asked",
    PARTY,
    _key("number"),
    *_columns(asked_at=TEXT, purpose=TEXT, round=TEXT, ids=TEXT),
    Index("asked_by_time", "asked_at"),
)
Table("trainings", PARTY, _key("number"), *_columns(begun_at=TEXT, rows=INT, what=TEXT, refused=INT))
# This month's second thoughts, packed. Each has a checksum of its id.
Table("thoughts", PARTY, _key("number"), *_columns(month=TEXT, marks=BLOB))
Table("live_versions", PARTY, _key("version", TEXT))
Table("forgotten", PARTY, _key("digest"))  # of the forgotten ids that the owner's table still has
Table("look_ups", PARTY, _key("day", TEXT), Column("served", INT))

_ADD_ROWID = DDL("ALTER TABLE %(table)s ADD rowid bigint GENERATED ALWAYS AS IDENTITY")  # type: ignore[no-untyped-call]
for _table in *CROWD.tables.values(), *PARTY.tables.values():
    if _table.info.get("ordered"):
        event.listen(_table, "after_create", _ADD_ROWID.execute_if(dialect="postgresql"))
