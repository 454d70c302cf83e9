"""A round held in one process. The services hold the same round over gRPC, by the same rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from wocbots.crowd.agent import Agent, Model, Reading
from wocbots.crowd.arena import rule_on
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.debate import Debater, meet
from wocbots.crowd.moving import View
from wocbots.crowd.policies import PolicyRunner
from wocbots.crowd.transcript import RoundContext, Transcript, round_context
from wocbots.crowd.trust_snapshot import trust_snapshot
from wocbots.crowd.walk import Venue, Walk, Walking
from wocbots.errors import AgentError
from wocbots.tables.arrays import Floats
from wocbots.tables.cells import Table

Conducts = Mapping[str, PolicyRunner]


@dataclass(frozen=True, eq=False)
class Circle:
    """Agents who were trained together and heed the same authors, and so hear just the same."""

    version: str
    authors: tuple[str, ...]


class Company:
    """What holds for every round of one roster."""

    def __init__(self, crowd: Crowd, roster: Sequence[Agent]) -> None:
        self.roster = roster
        self.conducts = conducts_of(roster)
        self.walk = take_walk(crowd.settings.venue(roster), self.conducts)
        circle = cache(Circle)
        self.circles = [
            circle(
                agent.version,
                trust_snapshot(crowd, agent.name).heeded_by(self.conducts[agent.name], self.conducts),
            )
            for agent in (roster if crowd.settings.rules == "deliberate" else ())
        ]


class LocalRunner:
    """Holds rounds for a crowd whose models are all at hand."""

    def __init__(self, crowd: Crowd, models: Mapping[str, Model]) -> None:
        self.crowd = crowd
        self.models = models
        self._companies: dict[frozenset[str], Company] = {}

    def absent(self, without: Iterable[str] = ()) -> dict[str, str]:
        elsewhere = {agent.name: "its party holds its model" for agent in self.crowd.agents if agent.party}
        return elsewhere | self.crowd.left_out(without)

    def hold_round(self, table: Table, rows: int, absent: Mapping[str, str], quorum: int = 1) -> Transcript:
        try:
            company = self._company(frozenset(absent))
            encoded: dict[tuple[str, str], Floats] = {}
            readings = [
                Reading(self.models[agent.name], table, encoded, agent.version) for agent in company.roster
            ]
            context = round_context(self.crowd, company.roster, absent, company.walk, quorum)
            transcript = hold_meetings(self.crowd, context, self._opinions(company, readings, rows))
        except AgentError as failure:
            return self.hold_round(table, rows, {**absent, failure.agent: failure.reason}, quorum)
        return replace(transcript, unseen={name: n for each in readings for name, n in each.unseen().items()})

    def _company(self, absent: frozenset[str]) -> Company:
        if absent not in self._companies:
            self._companies[absent] = Company(
                self.crowd, [each for each in self.crowd.agents if each.name not in absent]
            )
        return self._companies[absent]

    def _opinions(self, company: Company, readings: Sequence[Reading], rows: int) -> Floats:
        """Every agent's opinions (stages, agents, rows). Each comes to hear all whom it heeds."""
        opinions = np.full((self.crowd.settings.stages, len(readings), rows), np.nan, np.float32)
        said = {name: opinions[:, place] for place, name in enumerate(company.conducts)}
        for (name, conduct), reading in zip(company.conducts.items(), readings, strict=True):
            # Under paper rules a deceiver lies only in its meetings.
            said[name][0] = (
                conduct.show(reading.first_opinion()) if company.circles else reading.first_opinion()
            )
        for stage in range(1, len(opinions)):
            heard: dict[Circle, Floats] = {}
            for (name, conduct), reading, circle in zip(
                company.conducts.items(), readings, company.circles, strict=True
            ):
                if circle not in heard:
                    heard[circle] = (
                        self.models[name]
                        .listening[stage - 1]
                        .hear_from({each: said[each] for each in circle.authors}, rows)
                    )
                said[name][stage] = conduct.show(reading.second_thought(stage, heard[circle]))
        return opinions


def conducts_of(roster: Iterable[Agent]) -> Conducts:
    return {agent.name: PolicyRunner(agent.name, agent.policies) for agent in roster}


def take_walk(venue: Venue, conducts: Conducts) -> Walk:
    walking = Walking(venue)
    while movers := walking.movers():
        proposals = [
            conducts[name].propose(View(name, venue, walking.step, walking.positions)) for name in movers
        ]
        walking.record(rule_on(venue.plan, walking.positions, proposals))
    return walking.walk()


def hold_meetings(crowd: Crowd, context: RoundContext, opinions: Floats) -> Transcript:
    """The transcript of a round with these opinions. Under paper rules, the meetings move the beliefs."""
    conducts = conducts_of(crowd.agents)
    standings = {name: trust_snapshot(crowd, name) for name in context.roster}
    meetings, rows = context.walk.meetings, opinions.shape[-1]
    anyone_choosy = any(conducts[name].policies.is_choosy for name in context.roster)
    declined = tuple(
        number
        for number, each in enumerate(meetings if anyone_choosy else ())
        if not all(
            standings[name].accepts(conducts[name], each.partner_of(name))
            for name in (each.caller, each.guest)
        )
    )
    context = replace(context, declined=declined)
    debated = crowd.settings.rules == "paper"
    beliefs = np.full((len(meetings) * debated, 2, 2, rows), np.nan, np.float32)
    if debated:
        debaters = {
            name: Debater(conducts[name], standings[name], first)
            for name, first in zip(context.roster, opinions[0], strict=True)
        }
        for number, each in context.held():
            beliefs[number] = meet(debaters[each.caller], debaters[each.guest])
    return Transcript(context, opinions, np.zeros(opinions.shape[1:], bool), beliefs)
