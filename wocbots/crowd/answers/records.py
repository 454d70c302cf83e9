"""Stored decisions and releases, as they are listed.

The fields of these records are described in records.proto and aggregator.proto, in protos/wocbots/v1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

REWEIGHTED = "reweighted by"  # how the `change` of such a release begins


@dataclass(frozen=True)
class Decision:
    decision: int
    id: str
    decided_at: str
    caller: str
    release: int
    # The least probability that gave the positive label. It is unset for any task but "binary".
    threshold: float | None = field(default=None, kw_only=True)
    prediction: str
    confidence: str
    absent: str
    outcome: str
    round: str
    probability: float | None = None
    reasons: tuple[str, ...] = ()
    as_of: str = ""
    target: str = ""
    quantity: str = "probability"
    probabilities: Mapping[str, float] = field(default_factory=dict)
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    task: str = "binary"


@dataclass(frozen=True)
class DecisionSearch:
    """A filter on decisions. Empty fields match all. Times are in UTC, as `2030-01-31 23:59:59` or a prefix of it."""

    most: int
    row: str = ""
    since: str = ""
    until: str = ""  # up to, and not including
    before: int = 0  # a decision's number, for the next page


@dataclass(frozen=True)
class Promotion:
    at: str
    by: str


@dataclass(frozen=True)
class Release:
    release: int
    live: bool
    made_at: str
    made_by: str
    change: str
    promotions: tuple[Promotion, ...]
    threshold: float | None = None
    target: str = ""
    task: str = "binary"

    @property
    def is_reweighting(self) -> bool:
        return self.change.startswith(REWEIGHTED)


@dataclass(frozen=True)
class Removal:
    agents: tuple[str, ...]
    release: int
    live: bool
    releases: Mapping[str, int] = field(default_factory=dict)
