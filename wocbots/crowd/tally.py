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
from wocbots.targets.target import Details, PerOutput

LEVELS = ("very high", "high", "medium", "low", "no verdict")
CONFIDENCE = (*LEVELS, "")  # a number has an interval, and no level


@dataclass(frozen=True)
class Verdicts:
    # The target's chief figure: the probability of the positive label or its share of the votes, the probability of
    # the likeliest class, or the predicted number. NaN for no verdict.
    probability: Floats
    level: Ints  # into CONFIDENCE
    absent: Categories  # who was absent from each row and why, as text; blank if nobody was
    unseen: Mapping[str, int]  # for each column, how many cells held a category that training never met
    decisions: Ints | None = None  # from an aggregator: each row's number, or 0 for a what-if
    releases: Ints | None = None
    thresholds: Floats | None = None  # for a client: that of each row's release
    # If any were asked for: each row's first reason, then its second and so on; blank where it has no more.
    reasons: tuple[Categories, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)  # on each party or column whose data may mislead
    details: Details = ()  # each class's probability, or the ends of an interval


@dataclass(frozen=True)
class Tally:
    verdicts: Verdicts
    base: PerOutput
    shares: Floats  # (agents on the roster, ..., rows), which add up from the base to the verdict's score
    stretch: Floats  # as a `Count` has it

    @property
    def scores(self) -> Floats:
        return self.base + self.shares.sum(axis=0)


def tally(
    crowd: Crowd, transcript: Transcript, table: Table | None = None, threshold: float | None = None
) -> Tally:
    """Return the verdicts, with their confidence at this threshold or else the release's.

    Counts and amounts are for the exposures in the rows' `table`, or else for 1.
    """
    if threshold and threshold != crowd.threshold:
        crowd = replace(crowd, threshold=threshold)
    context, count, target = transcript.context, rules_of(crowd).count(crowd, transcript), crowd.target
    probability, details, notes = count.probability, count.details, context.data_notes
    if name := crowd.labels.exposure:
        exposures = (table or {}).get(name, 1.0)
        assert not isinstance(exposures, Categories)
        probability, details = probability * exposures, tuple(each * exposures for each in details)
        if name not in (table or {}):
            notes = {
                **notes,
                name: f'There is no column "{name}", so each prediction is for an exposure of 1.',
            }
    stretch = np.ones(transcript.rows) if count.stretch is None else count.stretch
    if intervals := crowd.intervals:
        present = {each for name in transcript.counted() for each in (name, crowd.agent(name).party)}
        details = intervals.around(target, probability, stretch * intervals.correction(present))
    if not target.has_classes:
        level: Ints = np.full(transcript.rows, CONFIDENCE.index(""))
    else:
        measured_from = crowd.confidence_threshold
        level = (
            levels(probability, crowd.confidence.cuts, measured_from) if count.level is None else count.level
        )
        overturned = (probability >= crowd.threshold) != (probability >= measured_from)
        level = np.where(overturned, LEVELS.index("low"), level)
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
        notes=notes,
        details=tuple(np.where(undecided, np.nan, each) for each in details),
    )
    return Tally(verdicts, count.base, count.shares, stretch)


def exposures_behind(crowd: Crowd, transcript: Transcript, figures: Floats) -> Table:
    """Return the table of exposures for which a round gave these figures. A row with no verdict gets 1."""
    if not crowd.labels.exposure:
        return {}
    ratios = figures / rules_of(crowd).count(crowd, transcript).probability
    exposures = [float(f"{each:.7g}") for each in np.nan_to_num(ratios, nan=1.0)]  # scores are float32
    return {crowd.labels.exposure: np.array(exposures)}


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
        details=tuple(map(np.concatenate, zip(*(part.details for part in parts), strict=True))),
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
