"""Where a party's table comes from, and how to tell that it may have changed."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from time import monotonic, time

import pandas as pd

from wocbots.data.read.options import AUTOMATIC, ReadOptions
from wocbots.data.read.reading import read_table
from wocbots.errors import InputError
from wocbots.party.data.row_index import Dating

REFRESH_SECONDS = 60
COMMIT_SECONDS = 5  # within which a commit that is in SQLite's log has become visible


class Source(ABC):
    name: str  # the party's, unless it is given one
    folder: Path  # for the party's models, unless it is given one
    location: str  # the same after a restart, and with no password
    unreadable: str  # what others are told when `read` fails
    is_polled = False  # read by the clock, so that no round need wait for a reading

    @abstractmethod
    def stamp(self) -> str:
        """Return a text that changes when the table should be read again."""

    @abstractmethod
    def read(self) -> tuple[pd.DataFrame, float]:
        """Return the table, and the time that it dates from, in seconds since 1970."""


@dataclass(frozen=True)
class PartyData:
    """What a party's owner says of its table."""

    source: Source
    id_column: str
    dating: Dating | None = None
    accept_change: bool = False  # of the copy that is there at start-up, and of no later one
    withdraw_columns: bool = False  # at once, and not when no release needs them any longer

    @property
    def keys(self) -> list[str]:
        return [self.id_column, *([self.dating.column] if self.dating else [])]


class FileSource(Source):
    unreadable = "its file has changed and can't be read"

    def __init__(self, path: Path, options: ReadOptions = AUTOMATIC) -> None:
        self.name, self.folder, self.location = path.name.partition(".")[0], path.parent, str(path.absolute())
        self._path = path
        self._options, self._options_text = options, repr(options)
        self._log = self._find_log()

    def stamp(self) -> str:
        """Return the files' stamp. SQLite commits to its log a moment before readers see it, so it is read twice."""
        main, log = _status(self._path), _status(self._log)
        settling = log and time() - log[2] / 1e9 < COMMIT_SECONDS
        return f"{main} {log} {settling} {self._options_text}"

    def read(self) -> tuple[pd.DataFrame, float]:
        if not self._path.is_file():
            raise InputError(
                f"There is no file at {self._path}. A node needs one that it can read again when it changes."
            )
        self._log = self._find_log()
        written = max((each[2] for each in map(_status, (self._path, self._log)) if each), default=0)
        return read_table(self._path, self._options), written / 1e9

    def _find_log(self) -> Path:
        return Path(f"{self._path.resolve()}-wal")


class PostgresSource(Source):
    unreadable = "its database is down or its query fails"
    is_polled = True

    def __init__(self, url: str, query: str, seconds: float, options: ReadOptions = AUTOMATIC) -> None:
        from wocbots.party.data import postgres

        if not 0 < seconds < float("inf"):
            raise InputError(f"--refresh takes a number of seconds above zero, not {seconds:g}.")
        self._parameters = postgres.connection_parameters(url)
        self.name, self.folder, self.location = self._parameters.get("dbname", ""), Path(), f"{url} {query}"
        self._query, self._seconds, self._options = query, seconds, options
        self._started = monotonic(), time()

    def stamp(self) -> str:
        return f"{self._started} {(monotonic() - self._started[0]) // self._seconds}"

    def read(self) -> tuple[pd.DataFrame, float]:
        from wocbots.party.data import postgres

        asked, name = time(), f"the database {self.name}".strip()
        frame = postgres.read(self._parameters, self._query, name)
        frame.attrs.update(self._options.attrs(name))
        return frame, asked


def source_at(data: str, options: ReadOptions, query: str | None, refresh: float | None) -> Source:
    if data.startswith(("postgresql://", "postgres://")):
        if not (query and query.strip()):
            raise InputError('A database needs a query, such as --query "SELECT id, score FROM customers".')
        return PostgresSource(data, query, REFRESH_SECONDS if refresh is None else refresh, options)
    if re.match(r"[\w+:]+://|(.* )?password ?=", data):  # and may hold a password, so it is not quoted
        raise InputError("--data takes a file, or a URL that starts with postgresql://.")
    if query is not None or refresh is not None:
        raise InputError(
            "--query and --refresh are for --data postgresql://... A file is read whenever it changes, "
            "and --table names a table or view of SQLite."
        )
    return FileSource(Path(data), options)


def _status(path: Path) -> tuple[int, int, int] | None:
    """Return a file's status, or None for an empty file, since even a reader of SQLite leaves an empty log."""
    with suppress(OSError):
        if (status := path.stat()).st_size:
            return status.st_ino, status.st_size, status.st_mtime_ns
    return None


# A table that changes all the time is read for at most a fifth of the time, after a burst of two seconds.
READING_SHARE, BURST_SECONDS = 0.2, 2


class ChangeWatcher:
    def __init__(self, source: Source, read_again: Callable[[str], None]) -> None:
        """Watch a source. `read_again` is given its stamp, and must raise nothing."""
        self.stamp = source.stamp()
        self.thread = ThreadPoolExecutor(1)
        self._source, self._read_again = source, read_again
        self._lock = Lock()
        self._reading: Future[None] | None = None
        self._noticed = self._rest_until = -float("inf")

    def is_changing(self) -> bool:
        """Return whether there is a reading to wait for. Start one if there is a change."""
        with self._lock:
            is_free = monotonic() >= self._rest_until and not self._is_reading()
            if is_free and (stamp := self._source.stamp()) != self.stamp:
                self.stamp, self._noticed = stamp, monotonic()
                self._reading = self.thread.submit(self._read, stamp)
            return self._is_reading() and not self._source.is_polled

    def wait(self, seconds: float | None) -> None:
        """Wait for a reading, at most so many seconds from when its change was noticed."""
        for _ in range(2):  # a reading under way may have begun before the latest change
            if not (self.is_changing() and self._reading):
                return
            wait([self._reading], seconds and self._noticed + seconds - monotonic())

    def catch_up(self) -> None:
        """Read any change now, however lately the table was read, and finish all that is on the thread."""
        self.thread.submit(lambda: None).result()
        self._rest_until = -float("inf")
        self.is_changing()
        self.finish()

    def finish(self) -> None:
        """Wait for all that is on the thread."""
        for _ in range(2):  # the reading, and then what it left to be done
            self.thread.submit(lambda: None).result()

    def _is_reading(self) -> bool:
        return self._reading is not None and not self._reading.done()

    def _read(self, stamp: str) -> None:
        started = monotonic()
        self._read_again(stamp)
        earliest = started - BURST_SECONDS / READING_SHARE
        self._rest_until = max(self._rest_until, earliest) + (monotonic() - started) / READING_SHARE
