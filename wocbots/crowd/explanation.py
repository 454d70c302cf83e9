"""The story of one verdict, worked out from its transcript. Opinions here are probabilities of the positive label."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wocbots.crowd import paper
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.floor_plan import Cell, FloorPlan
from wocbots.crowd.pool import Pool
from wocbots.crowd.tally import LEVELS, Tally, absent_from, tally
from wocbots.crowd.transcript import Transcript
from wocbots.tables.arrays import Floats, sigmoid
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


@dataclass(frozen=True)
class _Turn:
    """A meeting or second thought under the default rules, as one agent lived it in every row."""

    agent: str
    stage: int
    step: int
    partner: str
    news: list[int]  # the authors whom it had not heard before, by their places in the pool
    after: Floats  # (rows,)


def explain(crowd: Crowd, transcript: Transcript, row: int, row_id: str) -> Explanation:
    (story,) = explain_rows(crowd, transcript.take(slice(row, row + 1)), [row_id])
    return story


def explain_rows(crowd: Crowd, transcript: Transcript, ids: Sequence[str]) -> Iterator[Explanation]:
    """The story of each row. They share a walk, so most of the work is done once for all."""
    tallied = tally(crowd, transcript)
    turns = list(_turns(crowd.trust.pool, transcript)) if crowd.trust.pool else []
    for row, row_id in enumerate(ids):
        yield _story(crowd, transcript, tallied, turns, row, row_id)


def _story(
    crowd: Crowd, transcript: Transcript, tallied: Tally, turns: Sequence[_Turn], row: int, row_id: str
) -> Explanation:
    absent = absent_from(crowd, transcript, row)
    own = transcript.take(slice(row, row + 1))
    context, pool = own.context, crowd.trust.pool
    firsts = {
        name: _first(crowd, name, said[0]) for name, said in own.by_author().items() if name not in absent
    }
    changes = tuple(_deliberation(pool, own, turns, row, firsts) if pool else _debate(own, firsts))
    lasts = firsts | {change.agent: change.after for change in changes}
    shares = dict(zip(context.roster, tallied.shares[:, row].tolist(), strict=True))
    accounts = tuple(
        Account(
            agent.name,
            agent.columns,
            agent.version,
            absent.get(agent.name, ""),
            shares.get(agent.name, 0.0),
            context.walk.paths.get(agent.name, ()),
            firsts.get(agent.name),
            lasts.get(agent.name),
        )
        for agent in crowd.agents
    )
    probability = float(tallied.verdicts.probability[row])
    decided = not np.isnan(probability)
    return Explanation(
        row_id,
        crowd.settings.rules,
        crowd.labels,
        crowd.prediction(probability),
        LEVELS[tallied.verdicts.level[row]],
        tallied.base,
        accounts,
        changes,
        context.walk.plan,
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
    for number, meeting in transcript.context.held():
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


def _turns(pool: Pool, transcript: Transcript) -> Iterator[_Turn]:
    """An agent's opinion at any moment is the pool of all that it has said and heard by then."""
    context = transcript.context
    opinions = pool.line_up(transcript.heeded(), transcript.rows)
    known = {name: np.zeros(opinions.shape[:2], bool) for name in context.roster}

    def opinion_of(name: str) -> Floats:
        return sigmoid(pool.log_odds(np.where(known[name][..., None], opinions, np.nan)))

    for name, voices in known.items():
        voices[0, pool.agents.index(name)] = True
    last_step = max((meeting.step for meeting in context.walk.meetings), default=0)
    for stage in range(1, pool.stages):
        for _, meeting in context.held():
            both = known[meeting.caller][stage - 1] | known[meeting.guest][stage - 1]
            for name in (meeting.caller, meeting.guest):
                news = np.flatnonzero(both & ~known[name][stage - 1]).tolist()
                known[name][stage - 1] = both
                yield _Turn(name, stage, meeting.step, meeting.partner_of(name), news, opinion_of(name))
        for name in context.walk.paths:
            known[name][stage - 1] = known[name][stage, pool.agents.index(name)] = True
            yield _Turn(name, stage, last_step, "", [], opinion_of(name))


def _deliberation(
    pool: Pool, own: Transcript, turns: Sequence[_Turn], row: int, firsts: Mapping[str, float]
) -> Iterator[Change]:
    """One row of the turns. `own` is that row's transcript."""
    now, spoke = dict(firsts), ~np.isnan(pool.line_up(own.heeded(), 1)[..., 0])
    for turn in turns:
        if turn.agent in now:
            authors = [pool.agents[place] for place in turn.news if spoke[turn.stage - 1, place]]
            reason = (
                _heard(authors, turn.stage)
                if turn.partner
                else "read its own columns again, with all it had heard"
            )
            before, now[turn.agent] = now[turn.agent], float(turn.after[row])
            yield Change(turn.agent, turn.stage, turn.step, turn.partner, before, now[turn.agent], reason)


def _heard(authors: list[str], stage: int) -> str:
    if not authors:
        return "heard nothing new"
    names = (
        ", ".join(authors) if len(authors) <= 3 else f"{', '.join(authors[:2])} and {len(authors) - 2} others"
    )
    return f"heard the {'first opinion' if stage == 1 else 'second thought'}{'s' * (len(authors) > 1)} of {names}"
