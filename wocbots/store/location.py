"""Where a crowd or a party's state is kept, and opening it there. PostgreSQL's driver is loaded only for a URL."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from os import PathLike
from pathlib import Path

from wocbots.errors import InputError
from wocbots.store.postgres.url import SCHEMES, PostgresUrl
from wocbots.store.sql import Sql
from wocbots.store.sqlite import locks
from wocbots.store.sqlite.format import Format

Location = Path | PostgresUrl


def locate(given: str | PathLike[str] | PostgresUrl) -> Location:
    """Return the file or the database that a user named. What may hold a password is never quoted."""
    if isinstance(given, PostgresUrl):
        return given
    if (text := str(given)).startswith(SCHEMES):
        return PostgresUrl.parse(text)
    if re.match(
        r"[\w+]{2,}://|postgres(ql)?:/|(.* )?password ?=", text
    ):  # a Path has lost one of the slashes
        raise InputError("Name a file here, or else a database, as text that starts with postgresql://.")
    return Path(given)


def version_at(location: Location, kind: Format) -> int:
    """Return the stored format's version. It raises an InputError if nothing of this kind is there."""
    if isinstance(location, Path):
        return kind.version_of(location)
    from wocbots.store.postgres.session import Session
    from wocbots.store.postgres.sql import stored_version

    with closing(Session(location)) as session:
        session.open()
        return stored_version(session, kind)


def holds(location: Location, kind: Format) -> bool:
    try:
        return bool(version_at(location, kind))
    except InputError:
        return False


def open_to_read(location: Location, kind: Format) -> Sql:
    if isinstance(location, Path):
        return kind.sql(kind.open(location), location)
    from wocbots.store.postgres.sql import PostgresSql

    return PostgresSql(location, kind)


def open_to_write(
    location: Location, kind: Format, alone: bool = False, after_loss: Callable[[Sql], None] | None = None
) -> Sql:
    """Open it, after making or migrating its tables if need be.

    Give `alone` within `locked`. `after_loss` runs if a database shows that it may have lost its latest writes.
    """
    if isinstance(location, Path):
        return kind.sql(kind.open_to_write(location), location)
    from wocbots.store.postgres.sql import PostgresSql

    return PostgresSql(location, kind, True, alone, after_loss)


def locked(location: Location, when_busy: str) -> AbstractContextManager[None]:
    """Keep aggregators and other commands from writing during the block."""
    if isinstance(location, Path):
        return locks.locked(location, when_busy)
    from wocbots.store.postgres import session

    return session.locked(location, when_busy)
