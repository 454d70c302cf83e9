"""A party's own table, read again whenever it changes, and what others are told of its state."""

from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from time import time

import pandas as pd
from prometheus_client import Gauge

from wocbots.data.arrays import Floats
from wocbots.data.columns.column import Column
from wocbots.party.data.accepted_copy import AcceptedCopy
from wocbots.party.data.column_guard import ColumnGuard
from wocbots.party.data.last_good_copy import LastGoodCopy
from wocbots.party.data.retired_columns import IN_USE
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import ChangeWatcher, PartyData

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
        self.shares = shares
        self.is_accepted = data.accept_change  # whether the owner has accepted the table as it is at start-up
        self._watcher = ChangeWatcher(data.source, self._read_again)
        self._copy = AcceptedCopy(data, kept, shares, protects, self._watcher.stamp)
        self.guard = ColumnGuard(self._copy, self._watcher.thread)
        self._hashed: tuple[str, Future[bytes]] = "", Future()  # with the id of the copy
        _AGE.set_function(lambda: self.age)
        _STALE.set_function(lambda: bool(self.stale))

    @property
    def snapshot(self) -> Snapshot:
        """Return the copy that answers now."""
        return self._copy.snapshot

    @property
    def stale(self) -> str:
        """Return why the newest data is not what answers, or "" if it is."""
        return self._copy.stale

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
        note = f"{self.stale}, so it answers from the last good copy"
        return f"{note}, which has drifted" if drifted else note

    def _read_again(self, stamp: str) -> None:
        if self._copy.refresh(stamp):
            self._watcher.thread.submit(self._copy.keep)  # apart from the reading, for which rounds wait
