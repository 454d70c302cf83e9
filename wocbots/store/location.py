"""Where a crowd or a party's state is kept, and opening it there."""

from contextlib import AbstractContextManager
from pathlib import Path

from wocbots.store.sql import Sql
from wocbots.store.sqlite import locks
from wocbots.store.sqlite.format import Format

Location = Path


def locate(given: str | Location) -> Location:
    """Return the location that a user named."""
    return Path(given)


def version_at(location: Location, kind: Format) -> int:
    """Return the stored format's version. It raises an InputError if nothing of this kind is there."""
    return kind.version_of(location)


def open_to_read(location: Location, kind: Format) -> Sql:
    return kind.sql(kind.open(location), location)


def open_to_write(location: Location, kind: Format) -> Sql:
    """Open it, after making or migrating its tables if need be."""
    return kind.sql(kind.open_to_write(location), location)


def locked(location: Location, when_busy: str) -> AbstractContextManager[None]:
    """Keep aggregators and other commands from writing during the block."""
    return locks.locked(location, when_busy)
