"""The explanation of one verdict, from its transcript.

An opinion here is the probability of the positive label, that of the predicted class against the runner-up,
or a predicted number. The fields of these records are described in protos/wocbots/v1/explanation.proto.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wocbots.crowd.arena.floor_plan import Cell, FloorPlan
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.reasons import reasons_for, reasons_of
from wocbots.crowd.rules import LOG_ODDS, Change
from wocbots.crowd.rules.registry import rules_of, unit_named
from wocbots.crowd.tally import CONFIDENCE, absent_from, tally
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Floats
from wocbots.data.cells import Table
from wocbots.data.columns.column import Labels


@dataclass(frozen=True)
class Account:
    """One agent's part in a verdict."""

    name: str
    columns: tuple[str, ...]
    version: str
    absent: str
    share: float
    path: tuple[Cell, ...]
    first_opinion: float | None = None
    last_opinion: float | None = None
    hears: tuple[str, ...] = ()


@dataclass(frozen=True)
class Explanation:
    id: str
    rules: str
    labels: Labels
    prediction: str
    confidence: str
    base: float
    agents: tuple[Account, ...]
    changes: tuple[Change, ...]
    plan: FloorPlan
    trust_version: int
    probability: float | None = None
    unit: str = "log-odds"
    threshold: float | None = None
    question: str = ""
    decision: int = 0
    decided_at: str = ""
    caller: str = ""
    other_decisions: int = 0
    reasons: tuple[str, ...] = ()
    data_notes: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()
    as_of: str = ""
    outcome: str = ""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    compared: tuple[str, ...] = ()
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    exposure: float | None = None
    decimals: int = 0

    @property
    def has_verdict(self) -> bool:
        return (self.probability, self.value) != (None, None)

    @property
    def total(self) -> float:
        """Return the verdict in `unit`. Under paper rules that is the votes for less the votes against."""
        return self.base + sum(agent.share for agent in self.agents)


def explain(
    crowd: Crowd,
    transcript: Transcript,
    row: int,
    row_id: str,
    threshold: float | None = None,
    reasons: int = 0,
    table: Table | None = None,
) -> Explanation:
    """Explain one row at this threshold, or the release's. To give `reasons`, the round must have asked for them.

    The row's exposure, if it has one, is the only cell of that column in `table`.
    """
    said, threshold = transcript.take(slice(row, row + 1)), threshold or crowd.threshold
    (story,) = explain_rows(crowd, said, [row_id], threshold, table)
    return replace(story, reasons=reasons_of(reasons_for(crowd, said, threshold, reasons), 0))


def explain_rows(
    crowd: Crowd, transcript: Transcript, ids: Sequence[str], threshold: float, table: Table | None = None
) -> Iterator[Explanation]:
    """Yield the explanation of each row, for the exposures in `table`. Most of the work is done once for all rows."""
    rules, tallied, target = rules_of(crowd), tally(crowd, transcript, table, threshold), crowd.target
    verdicts, context, scale = tallied.verdicts, transcript.context, target.scale
    walk, levels = context.walk, verdicts.level
    plan = walk.plan if walk.paths else crowd.settings.venue(map(crowd.agent, context.roster)).plan
    exposures = np.broadcast_to(np.asarray((table or {}).get(crowd.labels.exposure, 1.0)), transcript.rows)
    line = target.line(tallied.scores, exposures)
    bases, shares = line.total(tallied.base + np.zeros(transcript.rows)), line.share(tallied.shares)
    firsts = {name: line.total(target.at_stage(said, 0)) for name, said in transcript.by_author().items()}
    for row, (row_id, changes) in enumerate(zip(ids, rules.changes(crowd, transcript, line), strict=True)):
        figure, details = float(verdicts.probability[row]), (each[row] for each in verdicts.details)
        sides_at = (
            unit_named(rules.unit).sides_at(threshold) if target.has_classes else scale.opinion(bases[row])
        )
        compared = () if line.compared is None else line.compared[:, row]
        yield Explanation(
            **vars(crowd.spelled_out(figure, details, threshold)),
            id=row_id,
            rules=crowd.settings.rules,
            labels=crowd.labels,
            confidence=CONFIDENCE[levels[row]],
            base=float(bases[row]),
            agents=tuple(_accounts(crowd, transcript, row, shares[:, row], firsts, changes)),
            changes=tuple(replace(each, sides_at=sides_at) for each in changes),
            plan=plan,
            trust_version=crowd.version,
            unit=scale.name if rules.unit == LOG_ODDS.name else rules.unit,
            threshold=target.stated_threshold(threshold),
            data_notes=tuple(context.data_notes.values()),
            lacking=context.lacking,
            question=crowd.question,
            compared=tuple(crowd.labels.classes[each] for each in compared),
            exposure=float(exposures[row]) if crowd.labels.exposure else None,
            decimals=scale.decimals,
        )


def _accounts(
    crowd: Crowd,
    transcript: Transcript,
    row: int,
    shares: Floats,
    said_first: Mapping[str, Floats],
    changes: Sequence[Change],
) -> Iterator[Account]:
    context, absent = transcript.context, absent_from(crowd, transcript, row)
    share_of = dict(zip(context.roster, shares.tolist(), strict=True))
    firsts = {
        name: rules_of(crowd).first_opinion(crowd, name, said[row])
        for name, said in said_first.items()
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
