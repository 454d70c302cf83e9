"""Stored decisions and releases, as they are listed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

REWEIGHTED = "reweighted by"  # how the `change` of such a release begins


@dataclass(frozen=True)
class Decision:
    decision: int  # its number, which is never given twice
    id: str
    decided_at: str  # in UTC
    caller: str  # the name on the caller's certificate or token
    release: int
    threshold: float | None = field(default=None, kw_only=True)  # only for yes or no
    prediction: str
    confidence: str
    absent: str  # each agent that gave no opinion, and why
    outcome: str  # the label that was reported, if any
    round: str  # its id in the services' logs
    probability: float | None = None  # of the positive label, or of the predicted class
    reasons: tuple[str, ...] = ()  # that were given with it
    as_of: str = ""  # the date that the request gave its row, if any
    target: str = ""  # the name of the column that was predicted
    quantity: str = "probability"  # what `probability` holds; or "share of the votes"
    probabilities: Mapping[str, float] = field(default_factory=dict)  # of each of several classes
    value: float | None = None  # the predicted number
    lower: float | None = None  # the lower end of its 90% interval
    upper: float | None = None  # the upper end of that interval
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
    release: int  # its number
    live: bool
    made_at: str  # in UTC
    made_by: str  # the caller's name
    change: str  # what changed, in words
    promotions: tuple[Promotion, ...]  # each time it went live
    threshold: float = 0.5
    target: str = ""  # the name of the column that it predicts
    task: str = "binary"

    @property
    def is_reweighting(self) -> bool:
        return self.change.startswith(REWEIGHTED)


@dataclass(frozen=True)
class Removal:
    agents: tuple[str, ...]  # that were removed
    release: int  # the new release, without those agents
    live: bool  # whether that release went live
    releases: Mapping[str, int] = field(default_factory=dict)  # that it made, by question
