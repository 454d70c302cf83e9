"""What a party's owner does to its model file, which a node may be serving from."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection

from wocbots.errors import InputError
from wocbots.store.party import asked
from wocbots.store.party import tags as party_tags
from wocbots.store.schema import MODEL_FILE
from wocbots.store.sqlite.format import explained


def is_model_file(path: Path) -> bool:
    try:
        return bool(MODEL_FILE.version_of(path))
    except InputError:
        return False


def replace_key(path: Path, seed: bytes) -> None:
    with _rewriting(path) as connection:
        party_tags.add_key(connection, seed)


def forget(path: Path, ids: Collection[str]) -> tuple[int, int]:
    """Returns how many tags were removed, and how many entries of the log of what was asked."""
    with _rewriting(path) as connection:
        return party_tags.erase_tags(connection, ids), asked.erase_ids(connection, ids)


@contextmanager
def _rewriting(path: Path) -> Iterator[Connection]:
    """One transaction, after which nothing that it deleted is left in the file's bytes."""
    MODEL_FILE.version_of(path)  # so that a missing file is not made
    with explained(path), closing(MODEL_FILE.open_to_write(path)) as connection:
        with connection:
            yield connection
        connection.execute("VACUUM")
