"""The explanation of one verdict, from its transcript. Opinions here are probabilities of the positive label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wocbots.crowd.arena.floor_plan import Cell, FloorPlan
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.reasons import reasons_for, reasons_of
from wocbots.crowd.rules import Change
from wocbots.crowd.rules.registry import rules_of, unit_named
from wocbots.crowd.tally import LEVELS, absent_from, tally
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Floats
from wocbots.data.columns.column import Labels


@dataclass(frozen=True)
class Account:
    """One agent's part in a verdict."""

    name: str
    columns: tuple[str, ...]
    version: str
    absent: str  # why it was absent, if it was
    share: float
    path: tuple[Cell, ...]
    first_opinion: float | None = None
    last_opinion: float | None = None
    hears: tuple[str, ...] = ()  # the others whom it hears one by one before a second thought


@dataclass(frozen=True)
class Explanation:
    id: str
    rules: str
    labels: Labels
    prediction: str
    confidence: str
    base: float  # the base rate's log-odds; 0 under paper rules, where shares are votes
    agents: tuple[Account, ...]
    changes: tuple[Change, ...]
    plan: FloorPlan
    trust_version: int  # the number of its release
    probability: float | None = None
    unit: str = "log-odds"  # of the base and the shares; or "votes"
    threshold: float = 0.5
    question: str = ""
    decision: int = 0  # its number; this and the rest are set only for a stored decision
    decided_at: str = ""  # in UTC
    caller: str = ""
    other_decisions: int = 0  # how many more there are on the same id
    reasons: tuple[str, ...] = ()  # asked for with a what-if, or given with the decision
    data_notes: tuple[str, ...] = ()  # on each party whose data was stale or had drifted at the time
    lacking: tuple[str, ...] = ()  # required parties that were absent, so that there is no verdict
    as_of: str = ""  # the date that a stored decision's request gave its row, if any
    outcome: str = ""  # the label that was reported for a stored decision, if any; only an operator is told

    @property
    def total(self) -> float:
        """Return the verdict's log-odds or, under paper rules, the votes for less the votes against."""
        return self.base + sum(agent.share for agent in self.agents)


def explain(
    crowd: Crowd,
    transcript: Transcript,
    row: int,
    row_id: str,
    threshold: float | None = None,
    reasons: int = 0,
) -> Explanation:
    """Explain one row at this threshold, or the release's. To give `reasons`, the round must have asked for them."""
    said, threshold = transcript.take(slice(row, row + 1)), threshold or crowd.threshold
    (story,) = explain_rows(crowd, said, [row_id], threshold)
    return replace(story, reasons=reasons_of(reasons_for(crowd, said, threshold, reasons), 0))


def explain_rows(
    crowd: Crowd, transcript: Transcript, ids: Sequence[str], threshold: float
) -> Iterator[Explanation]:
    """Yield the explanation of each row. Most of the work is done once for all rows."""
    crowd.target.require_yes_or_no("An explanation")
    rules, tallied = rules_of(crowd), tally(crowd, transcript)
    walk, levels = transcript.context.walk, tallied.verdicts.levels_at(threshold)
    plan = walk.plan if walk.paths else crowd.settings.venue(map(crowd.agent, transcript.context.roster)).plan
    sides_at = unit_named(rules.unit).sides_at(threshold)
    for row, (row_id, changes) in enumerate(zip(ids, rules.changes(crowd, transcript), strict=True)):
        probability = float(tallied.verdicts.probability[row])
        yield Explanation(
            row_id,
            crowd.settings.rules,
            crowd.labels,
            crowd.prediction(probability, threshold),
            LEVELS[levels[row]],
            float(tallied.base),
            tuple(_accounts(crowd, transcript, row, tallied.shares[:, row], changes)),
            tuple(replace(each, sides_at=sides_at) for each in changes),
            plan,
            crowd.version,
            None if np.isnan(probability) else probability,
            rules.unit,
            threshold,
            data_notes=tuple(transcript.context.data_notes.values()),
            lacking=transcript.context.lacking,
            question=crowd.question,
        )


def _accounts(
    crowd: Crowd, transcript: Transcript, row: int, shares: Floats, changes: Sequence[Change]
) -> Iterator[Account]:
    context, absent = transcript.context, absent_from(crowd, transcript, row)
    share_of = dict(zip(context.roster, shares.tolist(), strict=True))
    firsts = {
        name: rules_of(crowd).first_opinion(crowd, name, said[0, row])
        for name, said in transcript.by_author().items()
        if name not in absent
    }
    lasts = firsts | {change.agent: change.after for change in changes}
    for agent in crowd.agents:
        name, hearing = agent.name, crowd.hearing_of.get(agent.name)
        heard = [
            other for each in (hearing.stages if hearing else ()) for other in each.authors_heard_by(name)
        ]
        yield Account(
            name,
            agent.columns,
            agent.version,
            absent.get(name, ""),
            share_of.get(name, 0.0),
            context.walk.paths.get(name, ()),
            firsts.get(name),
            lasts.get(name),
            tuple(
                other for other in dict.fromkeys(heard) if other not in (name, *context.excluded_for(name))
            ),
        )
