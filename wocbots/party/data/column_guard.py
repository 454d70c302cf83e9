"""Keeping track of the columns that a party's models read, so that later copies of its table are checked on those."""

import logging
from collections.abc import Collection
from concurrent.futures import Executor
from contextlib import suppress

from wocbots.crowd.erased_names import MayStay
from wocbots.data.columns.column import Column
from wocbots.errors import StorageError, WocbotsError
from wocbots.party.data.accepted_copy import AcceptedCopy
from wocbots.party.data.refresh_checks import Reference, reference_of, without_names
from wocbots.party.data.retired_columns import updated

log = logging.getLogger(__name__)


class ColumnGuard:
    """Tells the accepted copy of trainings, releases and erasures. `thread` is the one that reads the table."""

    def __init__(self, copy: AcceptedCopy, thread: Executor) -> None:
        self._copy, self._earlier, self._thread = copy, copy.earlier, thread

    def watch(self, columns: Collection[Column]) -> None:
        """Guard the columns that the newest models read, and those of the latest training. Call it at start-up.

        That training's models may be away for this start only. A column with no reference takes this copy for one.
        """
        snapshot = self._copy.snapshot
        known = self._copy.shared_reference(snapshot)
        latest = next(reversed(list(self._earlier.trainings.values())), known)
        fresh = reference_of(snapshot, [each for each in columns if each not in known])
        read = {each: was for each, was in known.items() if each in columns or each in latest}
        self._thread.submit(self._copy.refer_to, {**read, **fresh}).result()

    def note_training(self, reference: Reference, version: str) -> None:
        """Compare each later copy with this reference. Columns that only other agents read stay as they were."""
        names = {column.name for column in reference}
        others = {column: was for column, was in self._copy.reference.items() if column.name not in names}
        # The live models are about to be earlier ones. Compare them with the copy now, or a round would have to.
        for live in self._earlier.live & self._earlier.trainings.keys():
            self._earlier.has_drifted(live, self._copy.snapshot)
        self._earlier.add(version, reference, self._copy.reference)
        self._thread.submit(self._copy.refer_to, {**others, **reference}, is_training=True).result()

    def follow_training(self, columns: Collection[Column], version: str) -> None:
        """Note a training of another node. If that has not stored its reference yet, this copy serves as one."""
        stored = None
        with suppress(WocbotsError):
            stored = self._copy.kept.read_origin()[2].get(version)
        self.note_training(stored or reference_of(self._copy.snapshot, list(columns)), version)

    def note_live(self, versions: set[str]) -> None:
        """Guard the columns of these versions' models too, since the newest training is of just one question."""

        def guard() -> None:
            names = {column.name for column in self._copy.reference}
            live = self._earlier.of_live_models()
            if unguarded := {column: was for column, was in live.items() if column.name not in names}:
                self._copy.refer_to({**unguarded, **self._copy.reference})

        if versions != self._earlier.live:
            self._earlier.live = versions
            self._thread.submit(guard)  # a heartbeat must not wait while a big file is read

    def note_use(self, columns: Collection[Column], now: float) -> set[Column]:
        """Note the columns that live releases read. Return the retired ones that are deleted now, for lack of use."""
        before = self._copy.still_retired
        self._copy.retired = after = updated(before, columns, now)
        if before != after:
            self._thread.submit(self._copy.keep)
        if deleted := before.keys() - after.keys():
            log.info("retired columns deleted", extra={"columns": sorted(each.name for each in deleted)})
        return deleted

    def erase_names(self, may_stay: MayStay) -> None:
        """Take category names out of the distributions that are stored with the last good copy."""

        def erase() -> None:
            trainings = self._earlier.trainings.items()
            self._earlier.trainings = {version: without_names(each, may_stay) for version, each in trainings}
            self._copy.reference = without_names(self._copy.reference, may_stay)
            self._copy.keep()

        self._thread.submit(erase).result()
        if not self._copy.is_kept:
            raise StorageError("it can't store its last good copy; see its log")
