"""A party's own table, read again whenever it changes. A new copy that looks wrong is refused."""

import logging
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from time import time
from typing import Any

import pandas as pd
from prometheus_client import Gauge

from wocbots.crowd.erased_names import MayStay
from wocbots.data.arrays import Floats
from wocbots.data.columns.column import Column
from wocbots.data.headers import match_column
from wocbots.data.spelling import fold
from wocbots.errors import InputError, StorageError, WocbotsError
from wocbots.party.data.last_good_copy import LastGoodCopy, Origin
from wocbots.party.data.refresh_checks import Reference, Trainings, drift, faults, reference_of, without_names
from wocbots.party.data.retired_columns import IN_USE, Retirements, carry, is_dropped, is_retyped, updated
from wocbots.party.data.sizes import Sizes
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import ChangeWatcher, PartyData
from wocbots.party.data.training_drift import TrainingDrift

log = logging.getLogger(__name__)

LOOKS_WRONG = "its new data looks wrong, and its owner has not given --accept-change"
RETIRED = "its model reads columns that it has retired, whose values are no longer updated"
TOO_OLD = "at a time that was asked about, all its rows were past its --max-age, so it seems to hold no id"

_AGE = Gauge("wocbots_data_age_seconds", "Age of the copy that this party answers from")
_STALE = Gauge("wocbots_data_stale", "1 while the party's newest data is refused or can't be read")
_DRIFTED = Gauge("wocbots_column_drifted", "1 if the column differs from what was trained on", ["column"])

_hashing = ThreadPoolExecutor(1)


class RefusedCopyError(InputError):
    """A copy that can be read, and is unlike the last."""


class PartyFile:
    """A party's table as it changes. Errors quote cells, so after start-up they go only to this node's log."""

    snapshot: Snapshot
    _sizes: Sizes

    def __init__(
        self,
        data: PartyData,
        kept: LastGoodCopy,
        shares: Callable[[str], bool],
        protects: Callable[[str], bool] = lambda header: False,
    ) -> None:
        """Read the table. Agents may read a header that it `shares`. No model, old or new, reads one it `protects`."""
        self.stale = ""  # why the newest data is not what answers
        self.drifted: dict[str, str] = {}  # how, by column
        self._data, self._source = data, data.source
        self._kept, self.shares = kept, shares
        self._watcher = ChangeWatcher(data.source, self._read_again)
        self._last_reason, self._is_kept = "", True
        self._hashed: tuple[str, Future[bytes]] = "", Future()  # with the id of the copy
        self._stored = kept.read_origin()
        self._reference, self._earlier = self._stored[1], TrainingDrift(self._stored[2])
        self._retired: Retirements = {}
        self._read_first()
        self._retire_columns(protects)
        _AGE.set_function(lambda: self.age)
        _STALE.set_function(lambda: bool(self.stale))

    @property
    def age(self) -> float:
        """Return the age of the copy that answers, in seconds."""
        return max(time() - self._written_at, 0)

    @property
    def digest(self) -> bytes:
        """Return a hash of the shared cells, in any order of rows and columns. It is empty until it is worked out."""
        if self._hashed[0] != (snapshot := self.snapshot).copy_id:
            self._hashed = snapshot.copy_id, _hashing.submit(self._hash, snapshot)
        return self._hashed[1].result() if self._hashed[1].done() else b""

    @property
    def note(self) -> str:
        """Return a note for the aggregator and its clients. It names no column and quotes no cell."""
        return self._note(bool(self.drifted))

    def note_on(
        self, snapshot: Snapshot, version: str, times: Floats | None, columns: Collection[Column] = ()
    ) -> str:
        """Return the note on the answers that this version's models give from a copy's columns, as of these times."""
        is_newest = self._earlier.is_newest(version)
        drifted = bool(self.drifted) if is_newest else self._earlier.has_drifted(version, snapshot)
        lapsed = TOO_OLD if snapshot.index.has_lapsed(times) else ""
        retired = "" if snapshot.retired.isdisjoint(columns) else RETIRED
        return "; ".join(filter(None, [self._note(drifted), lapsed, retired]))

    @property
    def trouble(self) -> str:
        retired = RETIRED if any(self._retired.get(each) == IN_USE for each in self.snapshot.retired) else ""
        parts = [
            *filter(None, (self.note, retired, "" if self._is_kept else "it can't store its last good copy"))
        ]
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
        is_compared = self._earlier.is_newest(version) or self._earlier.is_known(version, self.snapshot)
        return self.is_changing() or not is_compared

    def current(self, seconds: float | None = None) -> Snapshot:
        """Return the newest good copy that could be read within so many seconds of noticing a change."""
        self._watcher.wait(seconds)
        return self.snapshot

    def newest(self) -> Snapshot:
        """Return the newest good copy for a training. It reads any change now, however long that takes."""
        self._watcher.catch_up()
        return self.snapshot

    def watch(self, columns: Collection[Column]) -> None:
        """Guard the columns that the newest models read, and those of the latest training. Call it at start-up.

        That training's models may be away for this start only. A column with no reference takes this copy for one.
        """
        known = self._shared_reference(self.snapshot)
        latest = next(reversed(list(self._earlier.trainings.values())), known)
        fresh = reference_of(self.snapshot, [each for each in columns if each not in known])
        self._adopt(
            {each: was for each, was in known.items() if each in columns or each in latest} | dict(fresh)
        )

    def note_training(self, reference: Reference, version: str) -> None:
        """Compare each later copy with this reference. Columns that only other agents read stay as they were."""
        names = {column.name for column in reference}
        others = {column: was for column, was in self._reference.items() if column.name not in names}
        self._earlier.add(version, reference, self._reference)
        self._adopt({**others, **reference}, is_training=True)

    def follow_training(self, columns: Collection[Column], version: str) -> None:
        """Note a training of another node. If that has not stored its reference yet, this copy serves as one."""
        stored = None
        with suppress(WocbotsError):
            stored = self._kept.read_origin()[2].get(version)
        self.note_training(stored or reference_of(self.snapshot, list(columns)), version)

    def erase_names(self, may_stay: MayStay) -> None:
        """Take category names out of the distributions that are stored with the last good copy."""

        def erase() -> None:
            trainings = self._earlier.trainings.items()
            self._earlier.trainings = {version: without_names(each, may_stay) for version, each in trainings}
            self._reference = without_names(self._reference, may_stay)
            self._keep()

        self._watcher.thread.submit(erase).result()
        if not self._is_kept:
            raise StorageError("it can't store its last good copy; see its log")

    def note_live(self, versions: set[str]) -> None:
        """Guard the columns of these versions' models too, since the newest training is of just one question."""

        def guard() -> None:
            names = {column.name for column in self._reference}
            live = self._earlier.of_live_models()
            if unguarded := {column: was for column, was in live.items() if column.name not in names}:
                self._refer_to({**unguarded, **self._reference})

        if versions != self._earlier.live:
            self._earlier.live = versions
            self._watcher.thread.submit(guard)  # a heartbeat must not wait while a big file is read

    def note_use(self, columns: Collection[Column], now: float) -> set[Column]:
        """Note the columns that live releases read. Return the retired ones that are deleted now, for lack of use."""
        before = {each: until for each, until in self._retired.items() if each in self.snapshot.retired}
        self._retired = updated(before, columns, now)
        if before != self._retired:
            self._watcher.thread.submit(self._keep)
        if deleted := before.keys() - self._retired.keys():
            log.info("retired columns deleted", extra={"columns": sorted(each.name for each in deleted)})
        return deleted

    def keep_again(self) -> None:
        """Store the last good copy, if that failed before."""
        if not self._is_kept:
            self._watcher.thread.submit(self._keep).result()

    def close(self) -> None:
        self._watcher.finish()

    def _retire_columns(self, protects: Callable[[str], bool]) -> None:
        """Take from the last good copy the columns that earlier models read, and that the table no longer gives."""
        origin, reference, trainings = self._stored
        if not (origin and self._has_keys_of(origin)) or self._data.withdraw_columns:
            return
        read, shared = set(reference).union(*trainings.values()), pd.DataFrame(columns=origin.shared)
        kept = {*origin.retired, *(each for each in read if match_column(shared, each.name))}
        kept = {each for each in kept if not protects(each.name)}
        if not (changed := [each for each in kept if self._has_changed(each, self.snapshot, origin.retired)]):
            return
        frame, cells = self._kept.read_cells()
        last = self._snapshot_of(frame)
        last.cells |= cells
        for column in set(changed).difference(cells):
            with suppress(InputError):
                last.read_as([column])
        self._retired = {each: origin.retired.get(each, IN_USE) for each in changed if each in last.cells}
        carry(self._retired, last, self.snapshot)
        if self._retired:
            remedy = "Train again, with --all. To stop using them at once, start with --withdraw-columns."
            names = sorted({each.name for each in self._retired})
            log.warning("columns retired", extra={"columns": names, "next": remedy})

    def _has_changed(self, column: Column, snapshot: Snapshot, retired: Collection[Column]) -> bool:
        """Return whether a model can't read its column from this copy. A new type is a fault until it is accepted."""
        if is_dropped(column, snapshot, self.shares):
            return True
        return (self.is_accepted or column in retired) and is_retyped(column, snapshot)

    def _has_keys_of(self, origin: Origin) -> bool:
        return [*map(fold, origin.keys)] == [*map(fold, self._data.keys)]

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

    def _adopt(self, reference: Reference, *, is_training: bool = False) -> None:
        self._watcher.thread.submit(self._refer_to, reference, is_training).result()

    def _refer_to(self, reference: Reference, is_training: bool = False) -> None:
        """Check later copies against this reference. Call it on the watcher's thread."""
        for column in reference:
            with suppress(InputError):  # a copy that was accepted meanwhile may not be readable as it was
                self.snapshot.read_as([column])
        self._reference = {each: was for each, was in reference.items() if each in self.snapshot.trained}
        if self._reference and (is_training or not self._sizes.trained):
            self._sizes = self._sizes.based_on(self.snapshot.index)
        self._note_drift()
        self._keep()

    def _read_first(self) -> None:
        """Check the table against the stored copy, unless the owner accepts it or finds rows by other columns."""
        origin = self._stored[0]
        if origin and not self._has_keys_of(origin):
            origin = None
        self._sizes = origin.sizes if origin else Sizes()
        has_changed = origin is not None and origin.stamp != self._watcher.stamp
        if self._data.accept_change:
            log.warning("change accepted", extra={"next": "Start without --accept-change from now on."})
            origin, self._sizes = None, replace(self._sizes, trained=0)
        first = None
        try:
            frame, written_at = self._source.read()
            self._take(first := self._snapshot_of(frame), self._watcher.stamp, written_at)
            if origin and has_changed:
                self._check_first(first)
            if has_changed:
                self._sizes = self._sizes.then(first.index)
        except WocbotsError as error:
            # Data that can't be read at a new place is more likely a slip in the command.
            if not (
                origin and (origin.location == self._source.location or isinstance(error, RefusedCopyError))
            ):
                raise
            self._take(self._stored_snapshot(first), origin.stamp, origin.written_at)
            self._refuse(error)

    def _check_first(self, first: Snapshot) -> None:
        self._reference = self._shared_reference(first)
        first.read_as(self._reference)
        self._check(self._stored_snapshot(first), first)

    def _shared_reference(self, snapshot: Snapshot) -> Reference:
        """Return the reference, less any column that the node is started without. That is no fault."""
        return {
            each: was for each, was in self._reference.items() if not is_dropped(each, snapshot, self.shares)
        }

    def _stored_snapshot(self, first: Snapshot | None) -> Snapshot:
        frame = self._kept.read_frame()
        withdrawn = [name for name in frame.columns if first and not match_column(first.frame, name)]
        snapshot = self._snapshot_of(frame.drop(columns=withdrawn))
        snapshot.read_as(self._reference)
        return snapshot

    def _snapshot_of(self, frame: pd.DataFrame) -> Snapshot:
        return Snapshot(frame, self._data.id_column, self._data.dating)

    def _read_again(self, stamp: str) -> None:
        try:
            self._refresh(stamp)
        except Exception as error:  # whatever it is, nobody is waiting to catch it
            self._refuse(error)

    def _refresh(self, stamp: str) -> None:
        frame, written_at = self._source.read()
        last = new = self.snapshot
        if not (frame.attrs == last.frame.attrs and frame.equals(last.frame)):
            new = self._snapshot_of(frame)
            retired = last.retired.intersection(self._retired)
            carry([each for each in retired if self._has_changed(each, new, retired)], last, new)
            new.prepare(list(last.columns), last.trained | retired)
            self._check(last, new)
        if new is not last or self.stale:
            log.info("file read again", extra={"rows": len(frame)})
        self._take(new, stamp, written_at)
        if new is not last:
            if self._reference:
                self._sizes = self._sizes.then(new.index)
            self._note_drift()
            self._watcher.thread.submit(self._keep)

    def _check(self, last: Snapshot, new: Snapshot) -> None:
        """Raise if the new copy looks wrong. Until there is a model, no copy can be wrong for it."""
        if self._reference and (found := faults(self._reference, self._sizes, last, new)):
            raise RefusedCopyError(
                " ".join([*found, "If that is right, restart the node once with --accept-change."])
            )

    def _take(self, snapshot: Snapshot, stamp: str, written_at: float) -> None:
        self.snapshot, self._stamp_taken, self._written_at = snapshot, stamp, written_at
        self.stale = self._last_reason = ""

    def _refuse(self, error: Exception) -> None:
        self.stale = LOOKS_WRONG if isinstance(error, RefusedCopyError) else self._source.unreadable
        if str(error) != self._last_reason:  # a database that is down fails at every refresh
            log.error("file refused", extra={"reason": str(error)})
        self._last_reason = str(error)

    def _note_drift(self) -> None:
        found = drift(self._reference, self.snapshot)
        if found and found != self.drifted:
            log.warning("data drifted", extra={"columns": found, "next": "Train again, with --all."})
        self.drifted = found
        _DRIFTED.clear()
        for column in self._reference:
            _DRIFTED.labels(column.name).set(column.name in found)

    def _keep(self) -> None:
        frame, keys = self.snapshot.frame, self.snapshot.key_columns
        shared = [header for header in frame.columns if self.shares(header)]
        retired = {each: until for each, until in self._retired.items() if each in self.snapshot.retired}
        origin = Origin(
            self._source.location, self._stamp_taken, self._written_at, keys, shared, self._sizes, retired
        )
        notes: tuple[Any, Reference, Trainings] = origin, self._reference, self._earlier.trainings
        try:
            if not (self._reference or retired):
                if self._stored[0]:  # or else any copy is of another node, which was trained meanwhile
                    self._kept.place.delete()
                notes = None, {}, {}
            elif notes != self._stored:
                self._kept.write(frame, *notes, self.snapshot.cells)
        except Exception as error:  # as in `_read_again`
            if self._is_kept:
                log.error("last good copy not stored", extra={"reason": str(error)})
            self._is_kept = False
        else:
            self._stored, self._is_kept = notes, True
