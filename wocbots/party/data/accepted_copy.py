"""The copy of a party's table that answers. A new copy takes its place only if it does not look wrong."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
from prometheus_client import Gauge

from wocbots.data.columns.column import Column
from wocbots.data.headers import match_column
from wocbots.data.spelling import fold
from wocbots.errors import InputError, WocbotsError
from wocbots.party.data.last_good_copy import LastGoodCopy, Origin
from wocbots.party.data.refresh_checks import Reference, Trainings, drift, faults
from wocbots.party.data.retired_columns import IN_USE, Retirements, carry, is_dropped, is_retyped
from wocbots.party.data.sizes import Sizes
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import PartyData
from wocbots.party.data.training_drift import TrainingDrift

log = logging.getLogger(__name__)

LOOKS_WRONG = "its new data looks wrong, and its owner has not given --accept-change"

_DRIFTED = Gauge("wocbots_column_drifted", "1 if the column differs from what was trained on", ["column"])


class RefusedCopyError(InputError):
    """A copy that can be read, and is unlike the last."""


class AcceptedCopy:
    """The last good copy in memory. After start-up, only the thread that reads the table may replace or store it."""

    snapshot: Snapshot

    def __init__(
        self,
        data: PartyData,
        kept: LastGoodCopy,
        shares: Callable[[str], bool],
        protects: Callable[[str], bool],
        stamp: str,
    ) -> None:
        """Read the table, whose source has this `stamp`. If it looks wrong, take the stored copy in its place."""
        self._data, self.kept, self._shares = data, kept, shares
        self._stored = origin, reference, trainings = kept.read_origin()
        if origin and [*map(fold, origin.keys)] != [*map(fold, data.keys)]:
            origin = None  # rows are now found by other columns, so the copies can't be compared
        self._sizes = origin.sizes if origin else Sizes()
        self.reference, self.earlier = reference, TrainingDrift(trainings)
        self.drifted: dict[str, str] = {}  # how, by column
        self.retired: Retirements = {}
        self.is_kept = True  # unless the last attempt to store it failed
        self.stale = ""  # why the newest data is not what answers
        self._last_reason = ""
        self._read_first(origin, stamp)
        if origin and not data.withdraw_columns:
            self._retire_columns(origin, protects)

    def refresh(self, stamp: str) -> bool:
        """Read the table again, and return whether a new copy answers now. One that looks wrong is refused."""
        last = self.snapshot
        try:
            frame, written_at = self._data.source.read()
            is_new = not (frame.attrs == last.frame.attrs and frame.equals(last.frame))
            snapshot = self._checked_after(last, frame) if is_new else last
            if is_new or self.stale:
                log.info("file read again", extra={"rows": len(frame)})
            self._take(snapshot, stamp, written_at)
            if is_new:
                if self.reference:
                    self._sizes = self._sizes.then(snapshot.index)
                self._note_drift()
        except Exception as error:  # whatever it is, nobody is waiting to catch it
            self._refuse(error)
            return False
        return is_new

    def shared_reference(self, snapshot: Snapshot) -> Reference:
        """Return the reference, less any column that the node is started without. That is no fault."""
        return {
            each: was for each, was in self.reference.items() if not is_dropped(each, snapshot, self._shares)
        }

    def refer_to(self, reference: Reference, is_training: bool = False) -> None:
        """Check later copies against this reference."""
        for column in reference:
            with suppress(InputError):  # a copy that was accepted meanwhile may not be readable as it was
                self.snapshot.read_as([column])
        self.reference = {each: was for each, was in reference.items() if each in self.snapshot.trained}
        if self.reference and (is_training or not self._sizes.trained):
            self._sizes = self._sizes.based_on(self.snapshot.index)
        self._note_drift()
        self.keep()

    @property
    def still_retired(self) -> Retirements:
        """Return the retirements of the columns whose cells this copy still carries."""
        return {each: until for each, until in self.retired.items() if each in self.snapshot.retired}

    def keep(self) -> None:
        """Store the copy, if any model needs it. A failure is logged, and shows in `is_kept`."""
        frame, keys, retired = self.snapshot.frame, self.snapshot.key_columns, self.still_retired
        shared = [header for header in frame.columns if self._shares(header)]
        origin = Origin(
            self._data.source.location, self._stamp, self.written_at, keys, shared, self._sizes, retired
        )
        notes: tuple[Any, Reference, Trainings] = origin, self.reference, self.earlier.trainings
        try:
            if not (self.reference or retired):
                if self._stored[0]:  # or else any copy is of another node, which was trained meanwhile
                    self.kept.place.delete()
                notes = None, {}, {}
            elif notes != self._stored:
                self.kept.write(frame, *notes, self.snapshot.cells)
        except Exception as error:  # whatever it is, nobody is waiting to catch it
            if self.is_kept:
                log.error("last good copy not stored", extra={"reason": str(error)})
            self.is_kept = False
        else:
            self._stored, self.is_kept = notes, True

    def _read_first(self, origin: Origin | None, stamp: str) -> None:
        """Read the table at start-up, and check any change against the stored copy, unless the owner accepts it."""
        has_changed = origin is not None and origin.stamp != stamp
        if self._data.accept_change:
            log.warning("change accepted", extra={"next": "Start without --accept-change from now on."})
            origin, self._sizes = None, replace(self._sizes, trained=0)
        first = None
        try:
            frame, written_at = self._data.source.read()
            first = self._snapshot_of(frame)
            if origin and has_changed:
                self.reference = self.shared_reference(first)
                first.read_as(self.reference)
                self._check(self._stored_snapshot(first), first)
        except WocbotsError as error:
            # Data that can't be read at a new place is more likely a slip in the command.
            is_refused = isinstance(error, RefusedCopyError)
            if not origin or (origin.location != self._data.source.location and not is_refused):
                raise
            self._take(self._stored_snapshot(first), origin.stamp, origin.written_at)
            self._refuse(error)
        else:
            self._take(first, stamp, written_at)
            if has_changed:
                self._sizes = self._sizes.then(first.index)

    def _checked_after(self, last: Snapshot, frame: pd.DataFrame) -> Snapshot:
        """Return the table as the copy that follows the last. Raise if it looks wrong."""
        new = self._snapshot_of(frame)
        retired = last.retired.intersection(self.retired)
        carry([each for each in retired if self._has_changed(each, new, retired)], last, new)
        new.prepare(list(last.columns), last.trained | retired)
        self._check(last, new)
        return new

    def _take(self, snapshot: Snapshot, stamp: str, written_at: float) -> None:
        self.snapshot, self._stamp, self.written_at = snapshot, stamp, written_at
        self.stale = self._last_reason = ""

    def _refuse(self, error: Exception) -> None:
        self.stale = LOOKS_WRONG if isinstance(error, RefusedCopyError) else self._data.source.unreadable
        if str(error) != self._last_reason:  # a database that is down fails at every refresh
            log.error("file refused", extra={"reason": str(error)})
        self._last_reason = str(error)

    def _snapshot_of(self, frame: pd.DataFrame) -> Snapshot:
        return Snapshot(frame, self._data.id_column, self._data.dating)

    def _stored_snapshot(self, first: Snapshot | None) -> Snapshot:
        """Return the stored copy, without the columns that the table lacked at start-up."""
        frame = self.kept.read_frame()
        withdrawn = [name for name in frame.columns if first and not match_column(first.frame, name)]
        snapshot = self._snapshot_of(frame.drop(columns=withdrawn))
        snapshot.read_as(self.reference)
        return snapshot

    def _note_drift(self) -> None:
        found = drift(self.reference, self.snapshot)
        if found and found != self.drifted:
            log.warning("data drifted", extra={"columns": found, "next": "Train again, with --all."})
        self.drifted = found
        _DRIFTED.clear()
        for column in self.reference:
            _DRIFTED.labels(column.name).set(column.name in found)

    def _retire_columns(self, origin: Origin, protects: Callable[[str], bool]) -> None:
        """Take from the stored copy the columns that earlier models read, and that the table no longer gives."""
        _, reference, trainings = self._stored
        read, shared = set(reference).union(*trainings.values()), pd.DataFrame(columns=origin.shared)
        kept = {*origin.retired, *(each for each in read if match_column(shared, each.name))}
        kept = {each for each in kept if not protects(each.name)}
        if not (changed := [each for each in kept if self._has_changed(each, self.snapshot, origin.retired)]):
            return
        frame, cells = self.kept.read_cells()
        last = self._snapshot_of(frame)
        last.cells |= cells
        for column in set(changed).difference(cells):
            with suppress(InputError):
                last.read_as([column])
        self.retired = {each: origin.retired.get(each, IN_USE) for each in changed if each in last.cells}
        carry(self.retired, last, self.snapshot)
        if self.retired:
            remedy = "Train again, with --all. To stop using them at once, start with --withdraw-columns."
            names = sorted({each.name for each in self.retired})
            log.warning("columns retired", extra={"columns": names, "next": remedy})

    def _has_changed(self, column: Column, snapshot: Snapshot, retired: Collection[Column]) -> bool:
        """Return whether a model can't read its column from this copy. A new type is a fault until it is accepted."""
        if is_dropped(column, snapshot, self._shares):
            return True
        return (self._data.accept_change or column in retired) and is_retyped(column, snapshot)

    def _check(self, last: Snapshot, new: Snapshot) -> None:
        """Raise if the new copy looks wrong. Until there is a model, no copy can be wrong for it."""
        if self.reference and (found := faults(self.reference, self._sizes, last, new)):
            raise RefusedCopyError(
                " ".join([*found, "If that is right, restart the node once with --accept-change."])
            )
