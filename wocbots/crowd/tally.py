"""From a transcript to verdicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.confidence import levels
from wocbots.crowd.pooling.pool import gaps
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Categories, Table, end_to_end
from wocbots.data.checks.drift import drift_notes

LEVELS = ("very high", "high", "medium", "low", "no verdict")


@dataclass(frozen=True)
class Verdicts:
    probability: Floats  # of the positive label, or its share of the votes; NaN for no verdict
    level: Ints  # into LEVELS
    absent: Categories  # who was absent from each row and why, as text; blank if nobody was
    unseen: Mapping[str, int]  # for each column, how many cells held a category that training never met
    decisions: Ints | None = None  # from an aggregator: each row's number, or 0 for a what-if
    releases: Ints | None = None
    thresholds: Floats | None = None  # for a client: that of each row's release
    # If any were asked for: each row's first reason, then its second and so on; blank where it has no more.
    reasons: tuple[Categories, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)  # on each party or column whose data may mislead

    def levels_at(self, threshold: float | Floats) -> Ints:
        """Return the confidence levels at a threshold. A verdict that it moves off the crowd's own side is "low"."""
        overturned = (self.probability >= threshold) != (self.probability >= 0.5)
        return np.where(overturned, LEVELS.index("low"), self.level)


@dataclass(frozen=True)
class Tally:
    verdicts: Verdicts
    base: float
    shares: Floats  # (agents on the roster, rows)


def tally(crowd: Crowd, transcript: Transcript) -> Tally:
    context, count = transcript.context, rules_of(crowd).count(crowd, transcript)
    probability = count.probability
    level = levels(probability, crowd.confidence_cuts) if count.level is None else count.level
    counted = [name not in context.suspended for name in context.roster]
    too_few = (~np.isnan(transcript.opinions[0, counted])).sum(axis=0) < context.quorum
    undecided = too_few | bool(context.lacking)
    level = np.where(undecided, LEVELS.index("no verdict"), level)
    probability = np.where(undecided, np.nan, probability)
    verdicts = Verdicts(
        probability,
        level,
        _absences(crowd, transcript, too_few),
        transcript.unseen_counts,
        notes=context.data_notes,
    )
    return Tally(verdicts, count.base, count.shares)


def noting_drift(verdicts: Verdicts, crowd: Crowd, table: Table, rows: int) -> Verdicts:
    """Add a note on each column of the batch that is unlike the training rows. No verdict changes."""
    found = drift_notes(crowd.schema.profiles, table, rows)
    return replace(verdicts, notes={**verdicts.notes, **found}) if found else verdicts


def joined(parts: Sequence[Verdicts]) -> Verdicts:
    if len(parts) == 1:
        return parts[0]
    return Verdicts(
        np.concatenate([part.probability for part in parts]),
        np.concatenate([part.level for part in parts]),
        end_to_end([part.absent for part in parts]),
        sum((Counter(part.unseen) for part in parts), Counter()),
        _end_to_end([part.decisions for part in parts]),
        _end_to_end([part.releases for part in parts]),
        thresholds=_end_to_end([part.thresholds for part in parts]),
        reasons=tuple(map(end_to_end, zip(*(part.reasons for part in parts), strict=True))),
        notes={subject: note for part in parts for subject, note in part.notes.items()},
    )


def _end_to_end(parts: Sequence[NDArray[Any] | None]) -> NDArray[Any] | None:
    return np.concatenate(given) if (given := [part for part in parts if part is not None]) else None


def absent_from(crowd: Crowd, transcript: Transcript, row: int) -> dict[str, str]:
    """Return the agents whose opinions on one row are missing or not counted, and why."""
    context = transcript.context
    reasons = dict(context.absent)
    for place, name in enumerate(context.roster):
        if name in context.suspended:
            reasons[name] = "suspended"
        elif np.isnan(transcript.opinions[0, place, row]):
            reasons[name] = "no such id" if transcript.unheld[place, row] else "blank cells"
    return {agent.name: reasons[agent.name] for agent in crowd.agents if agent.name in reasons}


def _absences(crowd: Crowd, transcript: Transcript, too_few: Bools) -> Categories:
    context = transcript.context
    everywhere = np.full(transcript.rows, bool(context.absent or context.suspended or context.lacking))
    texts: list[str] = []
    codes = np.full(transcript.rows, -1, np.int32)
    causes = np.vstack([everywhere, too_few, np.isnan(transcript.opinions[0]), transcript.unheld])
    for _, rows in gaps(causes):
        reasons = [f"{name} ({why})" for name, why in absent_from(crowd, transcript, rows[0]).items()]
        if too_few[rows[0]] and context.quorum > 1:
            reasons.append(f"fewer than the quorum of {context.quorum} spoke")
        reasons += [f"{party} is required" for party in context.lacking]
        codes[rows] = len(texts)
        texts.append("; ".join(reasons))
    return Categories(tuple(texts), codes)
