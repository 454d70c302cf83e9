"""Going on from a backup without undoing what must never be undone, such as a number that was given."""

import json
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

from wocbots.errors import InputError, StateError
from wocbots.store.crowd.erasure.forgotten_ids import ForgottenId, ForgottenIds
from wocbots.store.crowd.table import Table
from wocbots.store.sql import Sql
from wocbots.store.steady_clock import spell_time

EPOCH = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
DECISIONS_A_SECOND = 10**6  # more than a crowd can make; numbers fit a spreadsheet's 15 digits until 2056

# The replaced file's rows are added to these tables.
_MERGED = (
    "shut_out",
    "refusals",
    "forgotten_requests",
    "erasures",
    "erasure_parties",
    "losses",
    "cohorts",
    "label_answers",
)


class Carried(NamedTuple):
    """What a restore takes over from the file that it replaces."""

    origin: object
    is_backup: bool
    numbers: tuple[int, int]
    clock: str | None
    forgotten: set[ForgottenId]
    rows: dict[str, list[Any]]


class Continuity(Table):
    def is_backup(self) -> bool:
        return bool(self._sql.value("SELECT is_backup FROM totals"))

    def mark_as_backup(self) -> None:
        self._sql.run("UPDATE totals SET is_backup = 1")

    def last_numbers(self) -> tuple[int, int]:
        """Return the last number that was given to a decision, and to a release."""
        return self._sql.row("SELECT numbered, releases FROM totals")

    def go_on_after(self, decision: int, release: int) -> None:
        """Make a backup the live file, whose next decision and release get higher numbers than these."""
        decision, release = map(max, (decision, release), self.last_numbers())
        query = "UPDATE totals SET numbered = :decision, releases = :release, is_backup = 0"
        self._sql.run(query, decision=decision, release=release)

    def go_on_after_loss(self, now: float | None = None) -> None:
        """Skip every number that the lost file can have given, and record the loss.

        The new numbers come from the time, because a fixed step would repeat if the same backup were needed twice.
        """
        now = time.time() if now is None else now
        if (seconds := now - EPOCH) < 0:
            raise StateError(
                f"The clock says {spell_time(now)}, and new numbers are made from it. Set it right."
            )
        by_time = int(seconds * DECISIONS_A_SECOND), int(seconds)
        pairs = zip(by_time, self.last_numbers(), strict=True)
        decision, release = (new if new > last else last + new for new, last in pairs)
        last = self._sql.value("SELECT coalesce(max(first_decision + rows - 1), 0) FROM rounds")
        self._sql.insert("losses", next_decision=decision + 1, found_at=spell_time(now), last_decision=last)
        self.go_on_after(decision, release)

    def loss_notes(self) -> tuple[str, ...]:
        """Say what may be missing since each loss."""
        return tuple(
            f"On {found_at[:10]} this crowd went on from a backup, without the records that it replaced. "
            f"Whatever came after decision {last} may be missing: decisions, outcomes, releases, revocations, "
            "forgotten ids and spent ε. Revoke and forget again whatever you did since that backup. "
            f"Decisions went on from number {first}."
            for first, found_at, last in self._sql.rows("SELECT * FROM losses ORDER BY next_decision")
        )

    def to_carry(self) -> Carried:
        return Carried(
            self._origin(),
            self.is_backup(),
            self.last_numbers(),
            self._sql.value("SELECT time FROM clock"),
            ForgottenIds(self._sql).entries(),
            {table: list(self._sql.whole(table)) for table in _MERGED},
        )

    def take_over(self, carried: Carried) -> bool:
        """Add what the replaced file knew, and return whether that file went on from this backup.

        An older copy did not, and nor did the empty file that an aggregator makes for a lost one.
        """
        if carried.origin and self._origin() not in (None, carried.origin):
            raise InputError(
                "The backup is of another crowd than the one that it would replace. "
                "Check both names or, if you mean it, move that file or schema away first."
            )
        is_later = all(a >= b for a, b in zip(carried.numbers, self.last_numbers(), strict=True))
        if is_whole := is_later and not carried.is_backup and carried.origin is not None:
            self._sql.run("DELETE FROM shut_out")  # so that a lifted revocation stays lifted
            self._sql.run("UPDATE clock SET time = coalesce(:time, time)", time=carried.clock)
        for table, rows in carried.rows.items():
            self._sql.insert_many(table, self._sql.columns_of(table), rows, "replace")
        self.go_on_after(*carried.numbers)
        return is_whole

    def _origin(self) -> object:
        """Return what every copy of one crowd file has in common: the time and the model of its first release."""
        query = """SELECT saved_at, crowds.crowd FROM trusts JOIN crowds ON crowds.id = trusts.crowd
            ORDER BY version LIMIT 1"""
        first = self._sql.row(query)
        return first and (first[0], json.loads(first[1])["agents"][0]["version"])


def go_on_after_loss(sql: Sql) -> None:
    """Do what a database must when it shows that it may have lost its latest writes."""
    Continuity(sql).go_on_after_loss()
