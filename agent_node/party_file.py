"""A party's own table, looked up by id and read again whenever the file changes."""

import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from threading import Lock
from time import monotonic

import numpy as np
import pandas as pd

from wocbots.errors import InputError
from wocbots.tables.arrays import Bools
from wocbots.tables.cells import Cells, Table, take, with_blank_row
from wocbots.tables.columns import Column
from wocbots.tables.headers import find_column, source_of
from wocbots.tables.ids import read_ids, require_unique
from wocbots.tables.inference import choose_columns
from wocbots.tables.matching import near_misses
from wocbots.tables.options import ReadOptions
from wocbots.tables.parsing import parse
from wocbots.tables.reading import read_table

log = logging.getLogger(__name__)


class Snapshot:
    """The file as it was at one moment."""

    def __init__(self, frame: pd.DataFrame, id_column: str) -> None:
        ids = read_ids(frame, id_column)
        require_unique(ids, source_of(frame))
        self.frame = frame
        self.id_column = find_column(frame, id_column)
        self.columns: dict[str, Column] = {}  # as a new training would read them
        self.cells: dict[Column, Cells] = {}
        self._ids = {row_id: place for place, row_id in enumerate(ids)}

    def prepare(self, names: Sequence[str], trained: Sequence[Column]) -> None:
        """Parse these columns afresh, and as trained models read them. Any fault in the cells shows now."""
        fresh, _ = choose_columns(self.frame, names, keep_all=True)
        self.columns = {name: replace(column, name=name) for name, column in zip(names, fresh, strict=True)}
        self.read_as([*self.columns.values(), *trained])

    def read_as(self, columns: Iterable[Column]) -> None:
        for column in set(columns) - self.cells.keys():
            self.cells[column] = with_blank_row(parse(self.frame, [column]))[column.name]

    def look_up(self, ids: Sequence[str], columns: Sequence[Column]) -> tuple[Table, Bools]:
        """The rows with these ids, blank where there is none, and which of the ids are held."""
        places = np.fromiter(map(self._ids.get, ids, repeat(-1)), np.int64, len(ids))
        return take({column.name: self.cells[column] for column in columns}, places), places >= 0

    def near_misses(self, ids: Sequence[str]) -> int:
        return near_misses(self._ids, ids)


class PartyFile:
    """Errors here quote cells. At start-up they go to the file's owner; later, only to this node's log."""

    def __init__(self, path: Path, id_column: str, options: ReadOptions) -> None:
        if not path.is_file():
            raise InputError(
                f"There is no file at {path}. A node needs one that it can read again when it changes."
            )
        self.trouble = ""
        self._path = path
        self._options = options
        self._lock = Lock()
        self._reader = ThreadPoolExecutor(1)
        self._reading: Future[None] | None = None
        self._stamp, self._noticed = self._stamp_now(), 0.0
        self.snapshot = Snapshot(read_table(path, options), id_column)

    def is_changing(self) -> bool:
        return self._stamp_now() != self._stamp or not (self._reading is None or self._reading.done())

    def current(self, seconds: float | None = None) -> Snapshot:
        """The newest contents that could be read within so many seconds of noticing a change."""
        with self._lock:
            if (stamp := self._stamp_now()) != self._stamp:
                self._stamp, self._noticed, self._reading = (
                    stamp,
                    monotonic(),
                    self._reader.submit(self._read_again),
                )
        if self._reading:
            wait([self._reading], seconds and self._noticed + seconds - monotonic())
        return self.snapshot

    def _read_again(self) -> None:
        try:
            snapshot = Snapshot(read_table(self._path, self._options), self.snapshot.id_column)
            snapshot.prepare(list(self.snapshot.columns), list(self.snapshot.cells))
        except Exception as error:  # whatever it is, nobody is waiting to catch it
            self.trouble = (
                "its file has changed and can't be read, so it answers from the last good copy; see its log"
            )
            log.error("file refused", extra={"reason": str(error)})
        else:
            self.snapshot, self.trouble = snapshot, ""
            log.info("file read again", extra={"rows": len(snapshot.frame)})

    def _stamp_now(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
