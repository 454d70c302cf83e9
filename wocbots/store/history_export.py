"""Choosing stored verdicts from a crowd file, which may be in use, and writing them out as plain tables."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wocbots.errors import InputError, NotFoundError
from wocbots.store.crowd_file import CrowdFile
from wocbots.store.format import explained
from wocbots.store.history import History, StoredRound
from wocbots.store.history_tables import HISTORY_FILE, HistoryTables
from wocbots.store.schema import CROWD_FILE

ROWS_AT_A_TIME = 500


@dataclass(frozen=True)
class Exported:
    written: int
    stored: int


def export_history(
    crowd: Path,
    out: Path,
    ids: Sequence[str],
    last: int,
    progress: Callable[[str], None] = lambda doing: None,
) -> Exported:
    """The `last` verdicts or, given `ids`, the `last` of the latest verdicts on them."""
    with HISTORY_FILE.creating(out) as connection, _snapshot(crowd, out.resolve().parent) as file, connection:
        if not (stored := file.history.count()):
            raise InputError(
                f"{crowd} holds no verdicts. An aggregator stores those that it gives; `predict` on a file stores none."
            )
        count = left = min(last, len(set(ids)) or stored)
        rounds = _latest_for(file.history, ids) if ids else file.history.newest(count)
        tables = HistoryTables(connection)
        for part in _parts(rounds, count):
            done, left = count - left, left - len(part.ids)
            tables.add(part, left + 1, file.outcomes.labels_in(part.number))
            if done // ROWS_AT_A_TIME < (count - left) // ROWS_AT_A_TIME:
                progress(f"Replayed {count - left:,} of {count:,} verdicts")
        return Exported(count, stored)


def _latest_for(history: History, ids: Sequence[str]) -> list[StoredRound]:
    rounds = list(history.latest_for(ids))
    found = {each for stored in rounds for each in stored.ids}
    if missing := [each for each in ids if each not in found]:
        raise NotFoundError(f'No verdict on the id "{missing[0]}" is stored. Check it, or leave it out.')
    return rounds


def _parts(rounds: Iterable[StoredRound], rows: int) -> Iterator[StoredRound]:
    """The newest `rows` rows in parts of a bounded size. Both the rounds and the parts come newest first."""
    for stored in rounds:
        end = len(stored.ids)
        while size := min(end, rows, ROWS_AT_A_TIME):
            part = slice(end - size, end)
            transcript = stored.transcript.take(part)
            yield replace(
                stored, ids=stored.ids[part], probability=stored.probability[part], transcript=transcript
            )
            end, rows = end - size, rows - size


@contextmanager
def _snapshot(path: Path, folder: Path) -> Iterator[CrowdFile]:
    """A passing copy. A reader keeps an aggregator from storing rounds, so it must be gone in a moment."""
    with TemporaryDirectory(prefix=".wocbots-", dir=folder) as scratch:
        copy = Path(scratch, "copy.crowd")
        with closing(sqlite3.connect(copy)) as connection:
            with closing(CROWD_FILE.open(path)) as original, explained(path):
                original.backup(connection)
            yield CrowdFile(copy, connection)
