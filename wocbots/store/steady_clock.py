"""The clock by which stored records age. It is kept with them, and follows the machine's clock without jumping.

`note_times` lists in `backdated` each time that a record was given while the machine's clock was behind this one.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from wocbots.store.sql import Sql

DAY = 86_400
BELIEVED_SECONDS = 600  # a smaller difference, as after a restart, is taken up at once
SAVE_SECONDS = 60


@dataclass(frozen=True)
class Machine:
    """The machine's two clocks, in seconds. Only `time` can be set wrongly."""

    time: Callable[[], float]
    monotonic: Callable[[], float]


THIS_MACHINE = Machine(time.time, time.monotonic)


class SteadyClock:
    """A clock that runs at twice the true speed while it is behind the machine's, and at half while it is ahead.

    A long stop can't be told from a clock that is wrong at start-up, so both are made up in that way.
    The caller holds the transaction.
    """

    def __init__(self, sql: Sql, machine: Machine, trusted: bool = False) -> None:
        stored = sql.value("SELECT time FROM clock")
        self._machine = machine
        self._time = (
            machine.time() if trusted or stored is None else datetime.fromisoformat(f"{stored}Z").timestamp()
        )
        self._read_at = machine.monotonic()
        if trusted:
            sql.run("UPDATE backdated SET clock = :time WHERE clock > :time", time=spell_time(self._time))
        self.save(sql)

    @property
    def is_unsaved(self) -> bool:
        return self._machine.monotonic() - self._saved_at >= SAVE_SECONDS

    def save(self, sql: Sql) -> None:
        sql.run("UPDATE clock SET time = :time", time=spell_time(self._read()[0]))
        self._saved_at = self._machine.monotonic()

    def cutoff(self, days: float) -> str:
        """Return the time that is so many days ago by both clocks."""
        return spell_time(min(self._read()) - days * DAY)

    def disagreement(self) -> str:
        """Say how the two clocks differ, if they do by a day or more."""
        steady, shown = self._read()
        if abs(shown - steady) < DAY:
            return ""
        return (
            f"The machine's clock says {spell_time(shown)[:10]}, but by the time that this store has been served it is "
            f"{spell_time(steady)[:10]}. Retention goes by the earlier date until the two meet. "
            "If the machine's clock is right, start once with --trust-clock."
        )

    def _read(self) -> tuple[float, float]:
        """Return this clock's time, and the machine's."""
        shown, now = self._machine.time(), self._machine.monotonic()
        passed, self._read_at = now - self._read_at, now
        if abs(shown - self._time) <= BELIEVED_SECONDS:
            self._time = shown
        else:
            self._time = min(max(shown, self._time + passed / 2), self._time + passed * 2)
        return self._time, shown


def now() -> str:
    """Return the time by the machine's clock, as records bear it."""
    return spell_time(time.time())


def stamp(sql: Sql) -> str:
    """Return the time for a new record that a retention may delete."""
    note_times(sql, [stamped := now()])
    return stamped


def note_times(sql: Sql, times: Collection[str]) -> None:
    """Note which of these new records' times are behind the stored clock. The first record starts that clock."""
    if (clock := sql.value("SELECT time FROM clock")) is None:
        sql.run("UPDATE clock SET time = :time", time=min(times))
    elif behind := [(each, clock) for each in times if each < clock]:
        sql.insert_many("backdated", ("time", "clock"), behind, "replace")


def is_before_cutoff(column: str) -> str:
    """Return the SQL for whether a record, whose time is in this column, was truly stored before `:cutoff`."""
    return f"{column} < :cutoff AND NOT EXISTS (SELECT 1 FROM backdated WHERE time = {column} AND clock >= :cutoff)"


def spell_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))
