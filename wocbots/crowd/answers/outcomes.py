"""Reports of what really happened, and what was done with them.

A `Receipt` is a ReportOutcomesResponse, which is described in protos/wocbots/v1/aggregator.proto.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from wocbots.errors import InputError


@dataclass(frozen=True)
class Receipt:
    """What was done with some outcomes."""

    new: int
    repeated: int
    corrected: int
    unknown: tuple[str, ...]
    suspended: Mapping[str, str] = field(default_factory=dict)
    several: int = 0
    release: int = 0
    live: bool = False
    resumed: int = 0
    held: str = ""

    def __add__(self, later: "Receipt") -> "Receipt":
        counts = self.new + later.new, self.repeated + later.repeated, self.corrected + later.corrected
        last = later if later.release else self
        return Receipt(
            *counts,
            self.unknown + later.unknown,
            later.suspended,
            self.several + later.several,
            last.release,
            last.live,
            self.resumed or later.resumed,
            later.held,
        )


class Outcome(NamedTuple):
    """What happened in one case."""

    label: float  # its place among the labels' names, so that 1 is positive, or else the number
    exposure: float = 1.0  # in which a count or an amount arose


@dataclass(frozen=True)
class OutcomeReport:
    by_id: Mapping[str, Outcome]
    # By the number of a decision, with an id to check or none.
    by_decision: Mapping[int, tuple[str, Outcome]] = field(default_factory=dict)
    recurring: bool | None = None
    by_date: Mapping[tuple[str, str], Outcome] = field(default_factory=dict)  # by id and as-of date

    def listed(self) -> Iterator[tuple[str, Outcome, int, str]]:
        """Yield each outcome between its id and its decision and date, as `agreed_outcomes` takes them."""
        yield from ((each, label, 0, "") for each, label in self.by_id.items())
        yield from ((each, label, number, "") for number, (each, label) in self.by_decision.items())
        yield from ((each, label, 0, date) for (each, date), label in self.by_date.items())


def agreed_outcomes(
    ids: Sequence[str],
    outcomes: Sequence[Outcome],
    decisions: Sequence[int] = (),
    recurring: bool | None = None,
    dates: Sequence[str] = (),
) -> OutcomeReport:
    """Return the outcomes as a report, and raise if they conflict.

    Each has an id, a decision's number or both. An id with no number may have the date that it was asked as of.
    "" stands for no id or date, and 0 for no number.
    """
    if {len(ids), len(decisions)} - {0} != {len(outcomes)} - {0}:
        raise InputError(
            f"There are {len(ids) or len(decisions):,} ids and {len(outcomes):,} outcomes. Give one for each."
        )
    if len(dates) not in (0, len(outcomes)):
        raise InputError(f"There are {len(dates):,} dates and {len(outcomes):,} outcomes. Give one for each.")
    by_id: dict[str, Outcome] = {}
    by_date: dict[tuple[str, str], Outcome] = {}
    by_decision: dict[int, tuple[str, Outcome]] = {}
    given = zip(ids or repeat(""), decisions or repeat(0), dates or repeat(""), outcomes, strict=False)
    for each, number, date, label in given:
        if not (each or number):
            raise InputError("An outcome has a blank id, so it can't be matched to a verdict.")
        if number:
            if by_decision.setdefault(number, (each, label)) != (each, label):
                both = "two outcomes" if by_decision[number][0] == each else "two ids"
                raise InputError(f"Decision {number} is given with {both}. Keep the right one.")
        elif label != (by_date.setdefault((each, date), label) if date else by_id.setdefault(each, label)):
            raise InputError(
                f'The id "{each}" is given with two outcomes{date and f" as of {date}"}. If they belong to '
                "different decisions, give those decisions' numbers with --decision COL. If not, keep the right one."
            )
    return OutcomeReport(by_id, by_decision, recurring, by_date)
