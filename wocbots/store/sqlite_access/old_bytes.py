"""Clearing what was erased from the bytes of a crowd file, and from the files beside it."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from wocbots.errors import StateError, StorageError
from wocbots.store.access.interface import Access
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.sql import Sql
from wocbots.store.sqlite.file_bytes import clear_gaps, pages_holding
from wocbots.store.sqlite.wal import beside, empty_wal, stale_wals
from wocbots.store.sqlite_access.backups import remove_draft

CHECKPOINT_TRIES = 150  # about three seconds
SEARCHES = 5  # after which the file is rewritten, since new decisions keep moving the copies
PAGES_A_TURN = 256  # of the writer's


async def clear_bytes(access: Access, path: Path, texts: Collection[str] | None) -> None:
    """Clear these texts, or for None all that was deleted. A rewrite holds up the writer, so it comes last."""
    await access.read(lambda file: remove_draft(path))
    spellings = {form.encode() for text in texts or () for form in (text, json.dumps(text)[1:-1])}
    if texts is None or not await _clear_in_place(access, path, spellings):
        await _vacuum(access)
        await _empty_wal(access)
    if stale := await access.read(lambda file: stale_wals(path)):
        raise StateError(f"{stale[0]} is the log of an earlier crowd file, and may hold them. Delete it.")


async def _clear_in_place(access: Access, path: Path, texts: Collection[bytes]) -> bool:
    """Clear the pages in which the texts linger, and return whether a search then found no more."""
    for _ in range(SEARCHES):
        await _empty_wal(access)
        if not (pages := await access.read(lambda file: pages_holding(path, texts))):
            return True
        for start in range(0, len(pages), PAGES_A_TURN):
            await access.maintain(partial(_clear_pages, path, pages[start : start + PAGES_A_TURN]))
    return False


def _clear_pages(path: Path, pages: Sequence[int], file: CrowdFile) -> None:
    """Clear the pages, unless the log may hold newer versions of them. The next search will tell."""

    def clear(sql: Sql) -> None:
        with suppress(OSError):  # a rewrite will meet the same fault, and explain it
            if not ((log := beside(path, "-wal")).exists() and log.stat().st_size):
                clear_gaps(path, pages)

    empty_wal(file.sql.connection)
    file.sql.write(clear)
    file.sql.run("PRAGMA shrink_memory")  # or the writer would put its cached pages back


async def _empty_wal(access: Access) -> None:
    for _ in range(CHECKPOINT_TRIES):
        if await access.maintain(lambda file: empty_wal(file.sql.connection)):
            return
    raise StateError("A reader, such as a sqlite3 shell or a backup, is in a transaction. Let it end.")


async def _vacuum(access: Access) -> None:
    try:
        await access.maintain(lambda file: file.sql.vacuum())
    except StorageError as error:
        raise StateError(f"{error} Rewriting it takes its size again, beside it and in TMPDIR.") from error
