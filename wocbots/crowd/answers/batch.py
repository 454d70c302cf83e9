"""The rows that a crowd is asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from wocbots.crowd.limits import REASONS
from wocbots.crowd.threshold import require_threshold
from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Table, take
from wocbots.errors import InputError


@dataclass(frozen=True)
class Batch:
    """Rows to decide."""

    rows: int = 0
    ids: Sequence[str] = ()  # one for each row, or none
    table: Table = field(default_factory=dict)
    without: Sequence[str] = ()
    release: int = 0  # to ask in place of the live one
    what_if: bool = False
    threshold: float | None = None  # in place of the release's
    request_id: str = ""  # the same on each retry
    times: Floats | None = None  # each row's as-of date for parties, in days since 1970; None means now
    reasons: int = 0  # the most to give for each verdict

    def __post_init__(self) -> None:
        require_threshold(self.threshold)
        require_reasons(self.reasons)

    @property
    def is_recorded(self) -> bool:
        """Return whether the verdicts are stored as decisions, which those of a what-if are not."""
        return not (self.what_if or self.without or self.release)

    def split(self, size: int) -> list["Batch"]:
        if self.rows <= size:
            return [self]
        parts = (slice(start, min(start + size, self.rows)) for start in range(0, self.rows, size))
        return [self.take(part) for part in parts]

    def take(self, rows: Ints | slice) -> "Batch":
        """Return the same request, on just these rows and in their order."""
        if isinstance(rows, slice):
            count, ids = len(range(self.rows)[rows]), self.ids[rows]
        else:
            count, ids = len(rows), self._id_array[rows].tolist() if self.ids else ()
        times = None if self.times is None else self.times[rows]
        return replace(self, rows=count, ids=ids, table=take(self.table, rows), times=times)

    @cached_property
    def _id_array(self) -> NDArray[np.object_]:
        """The ids as an array, which is made once however many parts are taken."""
        return np.fromiter(self.ids, object, self.rows)


def read_question(name: str | None) -> str:
    """Return a question's name, or for None "", which means the crowd's first. A blank may be an unset variable."""
    if name is not None and not str(name).strip():
        raise InputError(
            "The question's name is blank. Give one, or leave it out for the crowd's first question."
        )
    return "" if name is None else str(name).strip()


def require_reasons(count: int) -> None:
    if not (isinstance(count, Integral) and 0 <= count <= REASONS):
        raise InputError(f"Ask for a whole number of reasons, up to {REASONS}, not {count}.")
