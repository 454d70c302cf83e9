"""Which decisions and outcomes a chosen retention deletes. The caller holds the transaction."""

from dataclasses import dataclass
from typing import NamedTuple

from wocbots.errors import InputError, counted
from wocbots.store.crowd.erasure.rounds import ERASED_AT_ONCE
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.sql import ALL
from wocbots.store.steady_clock import SteadyClock


class Due(NamedTuple):
    """The next few records to delete."""

    decisions: list[int]
    outcomes: list[int]
    tags: list[tuple[str, str]]  # each an id and its holder

    def erase(self, file: CrowdFile) -> tuple[int, int, int]:
        file.outcomes.erase(self.outcomes)
        file.looked_up.erase_rows(self.tags)
        return file.erasure.erase(self.decisions), len(self.outcomes), len(self.tags)


@dataclass(frozen=True)
class Retention:
    """A limit in days, in decisions, or both, for all questions together. Whatever is past either is deleted."""

    days: float | None = None
    newest: int | None = None

    def __post_init__(self) -> None:
        if self.days is not None and not self.days > 0:
            raise InputError(f"The days to keep are a number above 0, not {self.days}.")

    def __bool__(self) -> bool:
        return bool(self.days or self.newest)

    def __str__(self) -> str:
        limits = [f"older than {self.days:,g} day{'' if self.days == 1 else 's'}"] if self.days else []
        limits += [f"past the newest {self.newest:,}"] if self.newest else []
        return f"decisions and outcomes {' or '.join(limits)}"

    def cutoff(self, clock: SteadyClock) -> str:
        """Return the time before which records are due. With no limit in days, no time is before it."""
        return clock.cutoff(self.days) if self.days else ""

    def due(self, file: CrowdFile, cutoff: str) -> str:
        """Say what would be deleted now. The text is empty if nothing is due."""
        decisions = max(file.erasure.count_before(cutoff), self._surplus(file))
        outcomes = len(file.outcomes.due(cutoff, self.newest, ALL))
        if not (decisions or outcomes):
            return ""
        return (
            f"{decisions:,} of {counted(file.decisions.count_of_all_questions(), 'decision')} "
            f"and {outcomes:,} of {counted(file.outcomes.count_of_all_questions(), 'outcome')}"
        )

    def next_due(self, file: CrowdFile, cutoff: str) -> Due:
        """Return the next few records. A tag names its id, so it is kept no longer than a decision of its time."""
        surplus = [number for number, _ in file.erasure.oldest(min(self._surplus(file), ERASED_AT_ONCE))]
        is_full = self.newest and file.decisions.count_of_all_questions() >= self.newest
        oldest_kept = file.erasure.oldest(1)[0][1] if is_full else ""
        return Due(
            decisions=surplus or file.erasure.made_before(cutoff, ERASED_AT_ONCE),
            outcomes=file.outcomes.due(cutoff, self.newest, ERASED_AT_ONCE),
            tags=file.looked_up.older_than(max(cutoff, oldest_kept), ERASED_AT_ONCE),
        )

    def _surplus(self, file: CrowdFile) -> int:
        return max(file.decisions.count_of_all_questions() - (self.newest or ALL), 0)
