"""Where a crowd or a party's state is kept. This is the only file that chooses among the kinds of database."""

import re
from os import PathLike
from pathlib import Path

from wocbots.errors import InputError
from wocbots.store.database import Database
from wocbots.store.postgres.url import SCHEMES, PostgresUrl
from wocbots.store.sqlite_access.database import SqliteDatabase

Location = Path | PostgresUrl


def locate(given: str | PathLike[str] | PostgresUrl) -> Location:
    """Return the file or the database that a user named. What may hold a password is never quoted."""
    if isinstance(given, PostgresUrl):
        return given
    if (text := str(given)).startswith(SCHEMES):
        return PostgresUrl.parse(text)
    if looks_like_a_database(text) or re.match(r"[\w+]{2,}://", text):
        raise InputError("Name a file here, or else a database, as text that starts with postgresql://.")
    return Path(given)


def looks_like_a_database(text: str) -> bool:
    """Return whether the text is meant to name a database, even if it is mistyped or a Path has taken a slash."""
    return bool(re.match(r"postgres(ql)?(\+\w+)?:/|(.* )?password ?=", text))


def database_at(location: Location) -> Database:
    if isinstance(location, Path):
        return SqliteDatabase(location)
    from wocbots.store.postgres.database import PostgresDatabase  # which loads the driver, as a file needn't

    return PostgresDatabase(location)
