"""A question's stored decisions as columns, with just what monitoring needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Decided:
    """Decisions of one month. The last axis of every array is the decisions."""

    releases: Ints
    cases: Ints  # shared by the decisions on one id as of one date
    figures: Floats  # (figures, decisions): the chief one, which is NaN for no verdict, and then the details
    thresholds: Floats
    asked_exposures: Floats  # for which the figures were given
    labels: Floats  # NaN where no outcome has come
    exposures: Floats  # in which the outcomes arose

    @classmethod
    def joined(cls, parts: Sequence["Decided"]) -> "Decided":
        columns = ([getattr(part, each.name) for part in parts] for each in fields(cls))
        return cls(*(np.concatenate(column, axis=-1) for column in columns))

    def take(self, rows: Bools) -> "Decided":
        return (
            self if rows.all() else Decided(*(each.compress(rows, axis=-1) for each in vars(self).values()))
        )


@dataclass(frozen=True)
class Month:
    name: str  # as "2030-01"
    decided: Decided
    absent: int  # the decisions that lacked some agent's opinion
    away: Mapping[str, int]  # by party, or by agent if it has no party
    no_record: Mapping[str, int]


@dataclass(frozen=True)
class DecisionLog:
    months: Sequence[Month]  # oldest first
    passed_over: int  # the decisions whose figures mean something else than the live release's
    held: int = 0  # the outcomes, of any month, that have not reweighted the agents
