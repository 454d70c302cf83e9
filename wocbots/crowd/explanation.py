"""The story of one verdict, worked out from its transcript. Opinions here are probabilities of the positive label."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from wocbots.arrays import Floats, sigmoid
from wocbots.crowd import paper
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.floor_plan import Cell, FloorPlan
from wocbots.crowd.pool import Pool
from wocbots.crowd.tally import LEVELS, absent_from, tally
from wocbots.crowd.transcript import Transcript
from wocbots.tables.columns import Labels


@dataclass(frozen=True)
class Account:
    """One agent's part in a verdict."""

    name: str
    columns: tuple[str, ...]
    version: str
    absent: str  # why it sat out, if it did
    share: float
    path: tuple[Cell, ...]
    first_opinion: float | None = None
    last_opinion: float | None = None


@dataclass(frozen=True)
class Change:
    """What one meeting or second thought did to one agent's opinion."""

    agent: str
    stage: int  # which pass through the walk
    step: int
    partner: str  # empty for a second thought
    before: float
    after: float
    reason: str

    @property
    def changed_sides(self) -> bool:
        return (self.before >= 0.5) != (self.after >= 0.5)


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
    trust_version: int
    probability: float | None = None

    @property
    def total(self) -> float:
        """The verdict's log-odds or, under paper rules, the votes for less the votes against."""
        return self.base + sum(agent.share for agent in self.agents)


def explain(crowd: Crowd, transcript: Transcript, row: int, row_id: str) -> Explanation:
    transcript = transcript.take(slice(row, row + 1))
    occasion, tallied, absent = (
        transcript.occasion,
        tally(crowd, transcript),
        absent_from(crowd, transcript, 0),
    )
    firsts = {
        name: _first(crowd, name, said[0])
        for name, said in transcript.by_author().items()
        if name not in absent
    }
    pool = crowd.trust.pool
    changes = tuple(_deliberation(pool, transcript, firsts) if pool else _debate(transcript, firsts))
    lasts = firsts | {change.agent: change.after for change in changes}
    shares = dict(zip(occasion.roster, tallied.shares[:, 0].tolist(), strict=True))
    accounts = tuple(
        Account(
            agent.name,
            agent.columns,
            agent.version,
            absent.get(agent.name, ""),
            shares.get(agent.name, 0.0),
            occasion.walk.paths.get(agent.name, ()),
            firsts.get(agent.name),
            lasts.get(agent.name),
        )
        for agent in crowd.agents
    )
    probability = float(tallied.verdicts.probability[0])
    decided = not np.isnan(probability)
    return Explanation(
        row_id,
        crowd.settings.rules,
        crowd.labels,
        (crowd.labels.positive if probability >= 0.5 else crowd.labels.negative) if decided else "",
        LEVELS[tallied.verdicts.level[0]],
        tallied.base,
        accounts,
        changes,
        occasion.walk.plan,
        crowd.version,
        probability if decided else None,
    )


def _first(crowd: Crowd, name: str, log_odds: Floats) -> float:
    if crowd.trust.pool:
        return float(sigmoid(log_odds[0]))
    return _chance(paper.first_belief(log_odds, crowd.trust.records[name])[0])


def _chance(belief: float) -> float:
    """A belief as a probability. A no that is held with a certainty of one half stays just short of it."""
    return float(belief) if belief > 0 else min(1 + float(belief), 0.5 - 1e-9)


def _debate(transcript: Transcript, firsts: Mapping[str, float]) -> Iterator[Change]:
    now = dict(firsts)
    for number, meeting in transcript.occasion.held():
        for name, (heard, after) in zip(
            (meeting.caller, meeting.guest), transcript.beliefs[number, ..., 0], strict=True
        ):
            if name in now:
                partner, before, now[name] = meeting.partner_of(name), now[name], _chance(after)
                side = "agreed" if (heard > 0) == (before >= 0.5) else "disagreed"
                reason = (
                    f"{partner} had no opinion"
                    if np.isnan(heard)
                    else f"{partner} {side}, with certainty {abs(heard):.2f}"
                )
                yield Change(name, 1, meeting.step, partner, before, now[name], reason)


def _deliberation(pool: Pool, transcript: Transcript, firsts: Mapping[str, float]) -> Iterator[Change]:
    """An agent's opinion at any moment is the pool of all that it has said and heard by then."""
    occasion = transcript.occasion
    opinions = pool.line_up(transcript.heeded(), 1)
    known = {name: np.zeros(opinions.shape, bool) for name in occasion.roster}
    now = dict(firsts)

    def change(name: str, stage: int, step: int, partner: str, reason: str) -> Iterator[Change]:
        if name in now:
            before, now[name] = (
                now[name],
                float(sigmoid(pool.log_odds(np.where(known[name], opinions, np.nan))[0])),
            )
            yield Change(name, stage, step, partner, before, now[name], reason)

    for name, voices in known.items():
        voices[0, pool.agents.index(name)] = True
    last_step = max((meeting.step for meeting in occasion.walk.meetings), default=0)
    for stage in range(1, pool.stages):
        for _, meeting in occasion.held():
            both = known[meeting.caller][stage - 1] | known[meeting.guest][stage - 1]
            for name in (meeting.caller, meeting.guest):
                new = both & ~known[name][stage - 1] & ~np.isnan(opinions[stage - 1])
                known[name][stage - 1] = both
                authors = [pool.agents[place] for place in np.flatnonzero(new)]
                yield from change(name, stage, meeting.step, meeting.partner_of(name), _heard(authors, stage))
        for name in occasion.walk.paths:
            known[name][stage - 1] = known[name][stage, pool.agents.index(name)] = True
            yield from change(name, stage, last_step, "", "read its own columns again, with all it had heard")


def _heard(authors: list[str], stage: int) -> str:
    if not authors:
        return "heard nothing new"
    names = (
        ", ".join(authors) if len(authors) <= 3 else f"{', '.join(authors[:2])} and {len(authors) - 2} others"
    )
    return f"heard the {'first opinion' if stage == 1 else 'second thought'}{'s' * (len(authors) > 1)} of {names}"
