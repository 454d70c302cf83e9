"""A party's own table, read again whenever it changes. A new copy that looks wrong is refused."""

import logging
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from time import time

import pandas as pd
from prometheus_client import Gauge

from wocbots.data.arrays import Floats
from wocbots.data.columns.column import Column
from wocbots.errors import WocbotsError
from wocbots.party.data.accepted_copy import AcceptedCopy, RefusedCopyError
from wocbots.party.data.column_guard import ColumnGuard
from wocbots.party.data.last_good_copy import LastGoodCopy
from wocbots.party.data.retired_columns import IN_USE
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import ChangeWatcher, PartyData

log = logging.getLogger(__name__)

LOOKS_WRONG = "its new data looks wrong, and its owner has not given --accept-change"
RETIRED = "its model reads columns that it has retired, whose values are no longer updated"
TOO_OLD = "at a time that was asked about, all its rows were past its --max-age, so it seems to hold no id"

_AGE = Gauge("wocbots_data_age_seconds", "Age of the copy that this party answers from")
_STALE = Gauge("wocbots_data_stale", "1 while the party's newest data is refused or can't be read")

_hashing = ThreadPoolExecutor(1)


class PartyFile:
    """A party's table as it changes. Errors quote cells, so after start-up they go only to this node's log."""

    def __init__(
        self,
        data: PartyData,
        kept: LastGoodCopy,
        shares: Callable[[str], bool],
        protects: Callable[[str], bool] = lambda header: False,
    ) -> None:
        """Read the table. Agents may read a header that it `shares`. No model, old or new, reads one it `protects`."""
        self.stale = ""  # why the newest data is not what answers
        self._data, self._source, self.shares = data, data.source, shares
        self._watcher = ChangeWatcher(data.source, self._read_again)
        self._last_reason = ""
        self._hashed: tuple[str, Future[bytes]] = "", Future()  # with the id of the copy
        self._copy = AcceptedCopy(data, kept, shares)
        self.guard = ColumnGuard(self._copy, self._watcher.thread)
        self._read_first()
        self._copy.retire_columns(protects)
        _AGE.set_function(lambda: self.age)
        _STALE.set_function(lambda: bool(self.stale))

    @property
    def snapshot(self) -> Snapshot:
        """Return the copy that answers now."""
        return self._copy.snapshot

    @property
    def has_drifted(self) -> bool:
        return bool(self._copy.drifted)

    @property
    def age(self) -> float:
        """Return the age of the copy that answers, in seconds."""
        return max(time() - self._copy.written_at, 0)

    @property
    def digest(self) -> bytes:
        """Return a hash of the shared cells, in any order of rows and columns. It is empty until it is worked out."""
        if self._hashed[0] != (snapshot := self.snapshot).copy_id:
            self._hashed = snapshot.copy_id, _hashing.submit(self._hash, snapshot)
        return self._hashed[1].result() if self._hashed[1].done() else b""

    @property
    def note(self) -> str:
        """Return a note for the aggregator and its clients. It names no column and quotes no cell."""
        return self._note(self.has_drifted)

    def note_on(
        self, snapshot: Snapshot, version: str, times: Floats | None, columns: Collection[Column] = ()
    ) -> str:
        """Return the note on the answers that this version's models give from a copy's columns, as of these times."""
        earlier = self._copy.earlier
        drifted = self.has_drifted if earlier.is_newest(version) else earlier.has_drifted(version, snapshot)
        lapsed = TOO_OLD if snapshot.index.has_lapsed(times) else ""
        retired = "" if snapshot.retired.isdisjoint(columns) else RETIRED
        return "; ".join(filter(None, [self._note(drifted), lapsed, retired]))

    @property
    def trouble(self) -> str:
        retired = RETIRED if IN_USE in self._copy.still_retired.values() else ""
        unkept = "" if self._copy.is_kept else "it can't store its last good copy"
        parts = [*filter(None, (self.note, retired, unkept))]
        return "; ".join([*parts, "see its log"]) if parts else ""

    @property
    def is_accepted(self) -> bool:
        """Return whether the owner has accepted the table as it was at start-up."""
        return self._data.accept_change

    def is_changing(self) -> bool:
        """Return whether `current` may wait, and start the reading of any change."""
        return self._watcher.is_changing()

    def may_block(self, version: str) -> bool:
        """Return whether `current` may wait, or `note_on` has yet to compare this copy with an earlier training."""
        earlier = self._copy.earlier
        is_compared = earlier.is_newest(version) or earlier.is_known(version, self.snapshot)
        return self.is_changing() or not is_compared

    def current(self, seconds: float | None = None) -> Snapshot:
        """Return the newest good copy that could be read within so many seconds of noticing a change."""
        self._watcher.wait(seconds)
        return self.snapshot

    def newest(self) -> Snapshot:
        """Return the newest good copy for a training. It reads any change now, however long that takes."""
        self._watcher.catch_up()
        return self.snapshot

    def keep_again(self) -> None:
        """Store the last good copy, if that failed before."""
        if not self._copy.is_kept:
            self._watcher.thread.submit(self._copy.keep).result()

    def close(self) -> None:
        self._watcher.finish()

    def _hash(self, snapshot: Snapshot) -> bytes:
        headers = sorted(
            each for each in snapshot.frame.columns if each in snapshot.key_columns or self.shares(each)
        )
        cells = snapshot.frame[headers]
        for header in cells.columns[cells.dtypes == "object"]:
            cells[header] = cells[header].astype(str)
        return bytes(pd.util.hash_pandas_object(cells, index=False).to_numpy().sum().tobytes())

    def _note(self, drifted: bool) -> str:
        if not self.stale:
            return "its data has drifted since it was trained" if drifted else ""
        return (
            f"{self.stale}, so it answers from the last good copy{', which has drifted' if drifted else ''}"
        )

    def _read_first(self) -> None:
        """Check the table against the stored copy, unless the owner accepts it or finds rows by other columns."""
        origin = self._copy.origin
        has_changed = origin is not None and origin.stamp != self._watcher.stamp
        if self._data.accept_change:
            log.warning("change accepted", extra={"next": "Start without --accept-change from now on."})
            origin, self._copy.sizes = None, replace(self._copy.sizes, trained=0)
        first = None
        try:
            frame, written_at = self._source.read()
            self._take(first := self._copy.snapshot_of(frame), self._watcher.stamp, written_at)
            if origin and has_changed:
                self._copy.check_first(first)
            if has_changed:
                self._copy.sizes = self._copy.sizes.then(first.index)
        except WocbotsError as error:
            # Data that can't be read at a new place is more likely a slip in the command.
            if not (
                origin and (origin.location == self._source.location or isinstance(error, RefusedCopyError))
            ):
                raise
            self._take(self._copy.stored_snapshot(first), origin.stamp, origin.written_at)
            self._refuse(error)

    def _read_again(self, stamp: str) -> None:
        try:
            self._refresh(stamp)
        except Exception as error:  # whatever it is, nobody is waiting to catch it
            self._refuse(error)

    def _refresh(self, stamp: str) -> None:
        frame, written_at = self._source.read()
        last, new = self.snapshot, self._copy.checked_next(frame)
        if new is not last or self.stale:
            log.info("file read again", extra={"rows": len(frame)})
        self._take(new, stamp, written_at)
        if new is not last:
            if self._copy.reference:
                self._copy.sizes = self._copy.sizes.then(new.index)
            self._copy.note_drift()
            self._watcher.thread.submit(self._copy.keep)

    def _take(self, snapshot: Snapshot, stamp: str, written_at: float) -> None:
        self._copy.take(snapshot, stamp, written_at)
        self.stale = self._last_reason = ""

    def _refuse(self, error: Exception) -> None:
        self.stale = LOOKS_WRONG if isinstance(error, RefusedCopyError) else self._source.unreadable
        if str(error) != self._last_reason:  # a database that is down fails at every refresh
            log.error("file refused", extra={"reason": str(error)})
        self._last_reason = str(error)
