"""Whole copies of a crowd or of a party's state, which may be in use. A copy is always a SQLite file."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from wocbots.errors import InputError, StorageError
from wocbots.store.location import Location, holds, open_to_read
from wocbots.store.schema import CROWD_FILE, MODEL_FILE
from wocbots.store.sqlite.format import OWNER_ONLY, Format
from wocbots.store.sqlite_access import backups as files


def back_up(source: Location, out: Path) -> None:
    kind = kind_at(source)
    with files.new_backup(out) as draft:
        _copy_into(draft, source, kind)


def kind_at(source: Location) -> Format:
    for kind in (CROWD_FILE, MODEL_FILE):
        if holds(source, kind):
            return kind
    if not isinstance(source, Path):
        raise InputError(
            f'{source} holds neither a crowd nor a party\'s state in its schema "{source.schema}".'
        )
    if not source.is_file():
        raise InputError(f"There is no file at {source}. For an aggregator, write grpc://HOST:PORT.")
    raise InputError(f"{source} is neither a crowd file nor a party's model file.")


def copy_checked(backup: Location, draft: Path, kind: Format) -> None:
    """Copy a backup to a new file, to restore it."""
    try:
        draft.touch(OWNER_ONLY, exist_ok=False)
        _copy_into(draft, backup, kind)
        files.require_sound(draft)
    except StorageError as error:
        raise StorageError(
            f"Nothing was restored. The first step is to back up {backup}, and it failed. {error}"
        ) from error


def nameless_copy(crowd: Location) -> BinaryIO:
    """Return a copy that is gone once it is closed. That of a database is made in TMPDIR."""
    if isinstance(crowd, Path):
        return files.nameless_copy(crowd)
    with TemporaryDirectory() as folder:
        (draft := Path(folder, "backup")).touch(OWNER_ONLY)
        _copy_into(draft, crowd, CROWD_FILE)
        return draft.open("rb")


def _copy_into(draft: Path, source: Location, kind: Format) -> None:
    """Fill an empty file with one moment of `source`."""
    if isinstance(source, Path):
        files.copy_into(draft, source, kind)
        return
    with closing(open_to_read(source, kind)) as original, kind.filling(draft) as connection:
        copy = kind.sql(connection, draft)
        original.read(lambda _: copy.write(lambda _: copy.copy_from(original)))
    files.mark_as_backup(draft, kind)
