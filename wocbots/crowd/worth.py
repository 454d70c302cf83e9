"""What agents and parties do for a crowd's main score: the ROC AUC for yes or no, and otherwise the D².

The fields of these records are described in protos/wocbots/v1/monitor.proto.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Worth:
    """How much of the score is lost without the party, and on how many cases that was measured."""

    adds: float
    low: float
    high: float
    held_out_rows: int = 0
    outcomes: int = 0

    def __add__(self, other: "Worth") -> "Worth":
        """Return the mean of two measurements, weighted by their cases.

        The ends of the interval are averaged too, which holds even if the same cases are in both.
        """
        ours, theirs = (each.held_out_rows + each.outcomes for each in (self, other))
        pairs = (self.adds, other.adds), (self.low, other.low), (self.high, other.high)
        adds, low, high = ((one * ours + another * theirs) / (ours + theirs) for one, another in pairs)
        return Worth(
            adds, low, high, self.held_out_rows + other.held_out_rows, self.outcomes + other.outcomes
        )


@dataclass(frozen=True)
class Performance:
    """How a release's agents and parties do."""

    scores: Mapping[str, float]
    worths: Mapping[str, Worth]
    outcomes: int
