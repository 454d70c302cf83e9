"""A party's model file, from format 1 to 4, and the models in a crowd file."""

from sqlite3 import Connection

from wocbots.store.migrations.stored_json import Json, execute_each, rewrite, with_column_fields, zeros

# A stored model knows its categories by the names that they had when it was trained.
EARLIER_MATCHING: Json = {"matching": "", "not_blank": []}
EARLIER_CASE: Json = {"turkish_case": False}

_MODEL_TABLES_OF_3 = """
CREATE TABLE id_keys (number INTEGER PRIMARY KEY AUTOINCREMENT, seed BLOB);
CREATE TABLE id_tags (id TEXT PRIMARY KEY, key INTEGER, tag INTEGER) WITHOUT ROWID;
CREATE TABLE asked (number INTEGER PRIMARY KEY, asked_at TEXT, purpose TEXT, round TEXT, ids TEXT);
CREATE INDEX asked_by_time ON asked (asked_at);
CREATE TABLE look_ups (day TEXT PRIMARY KEY, served INTEGER)
"""
_MODEL_STATEMENTS_OF_4 = (
    "CREATE TABLE trainings (number INTEGER PRIMARY KEY, begun_at TEXT, rows INTEGER, what TEXT, refused INTEGER)",
    "CREATE TABLE thoughts (number INTEGER PRIMARY KEY, month TEXT, marks BLOB)",
    "CREATE TABLE live_versions (version TEXT PRIMARY KEY)",
    "CREATE TABLE forgotten (digest INTEGER PRIMARY KEY)",
    "CREATE TABLE constants (name TEXT PRIMARY KEY, value BLOB)",
    "CREATE TABLE clock (time TEXT)",
    "INSERT INTO clock VALUES ((SELECT asked_at FROM asked ORDER BY number DESC LIMIT 1))",
    "CREATE TABLE backdated (time TEXT PRIMARY KEY, clock TEXT) WITHOUT ROWID",
)


def mark_as_newer(connection: Connection) -> None:
    """Change nothing but the version, since an older node would fail on the models that are added from now on."""


def models_2_to_3(connection: Connection) -> None:
    """Add a party's key, its ids' tags, and its log of what it is asked."""
    execute_each(connection, _MODEL_TABLES_OF_3)
    rewrite(connection, "models", "model", model_of_3)


def models_3_to_4(connection: Connection) -> None:
    """Add the clock by which that log ages, and give every model its typical inputs."""
    for statement in _MODEL_STATEMENTS_OF_4:
        connection.execute(statement)
    rewrite(connection, "models", "model", model_of_4)


def model_of_3(model: Json) -> Json:
    return with_column_fields(model, EARLIER_MATCHING) | {"typical": None}


def model_of_4(model: Json) -> Json:
    """Return the model with typical inputs. If it kept none, they are zeros, which stand for a middling cell."""
    model.pop("listening", None)  # which a model of format 1 kept, and nothing reads
    encoders = {name: _encoder_of_4(each) for name, each in model["encoders"].items()}
    typical = model["typical"] or zeros(sum(map(_width, encoders.values())))
    added: Json = {"task": "binary", "constraints": {}, "distributions": {}}
    return with_column_fields(model, EARLIER_CASE) | {"encoders": encoders, "typical": typical} | added


def _encoder_of_4(encoder: Json) -> Json:
    if "number" in encoder:
        return encoder | {"number": _encoder_of_4(encoder["number"])}
    if "common" in encoder:
        return {"leanings": None} | encoder
    return encoder | {"waves": 0} if "deviation" in encoder else encoder


def _width(encoder: Json) -> int:
    """Count the inputs that an encoder of format 2 makes of a cell."""
    if "cycles" in encoder:
        return _width(encoder["number"]) + sum(3 + each["edges"]["shape"][0] for each in encoder["cycles"])
    if "common" in encoder:
        return max(len(encoder["common"]), 1) + (encoder["leanings"] is not None)
    if "edges" in encoder:
        (edges,) = encoder["edges"]["shape"]
        return 2 + (edges + 1 if edges else 0) + encoder["flags_blanks"]
    return 1
