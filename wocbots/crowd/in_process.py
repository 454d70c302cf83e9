"""A round held in one process. The services hold the same round over gRPC, by the same rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wocbots.arrays import Floats
from wocbots.crowd.agent import Agent, Model, Reading
from wocbots.crowd.arena import rule_on
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.debate import Debater, meet
from wocbots.crowd.moving import View
from wocbots.crowd.policies import Conduct
from wocbots.crowd.standing import standing_of
from wocbots.crowd.transcript import Occasion, Transcript, occasion_for
from wocbots.crowd.walk import Venue, Walk, Walking
from wocbots.errors import AgentError
from wocbots.tables.cells import Table

Conducts = Mapping[str, Conduct]


class Gathering:
    """Holds rounds for a crowd whose models are all at hand, and remembers each roster's walk."""

    def __init__(self, crowd: Crowd, models: Mapping[str, Model]) -> None:
        self.crowd = crowd
        self.models = models
        self._walks: dict[tuple[Agent, ...], Walk] = {}

    def absent(self, without: Iterable[str] = ()) -> dict[str, str]:
        elsewhere = {agent.name: "its party holds its model" for agent in self.crowd.agents if agent.party}
        return elsewhere | self.crowd.left_out(without)

    def hold_round(self, table: Table, rows: int, absent: Mapping[str, str], quorum: int = 1) -> Transcript:
        roster = tuple(agent for agent in self.crowd.agents if agent.name not in absent)
        try:
            occasion = occasion_for(self.crowd, roster, absent, self._walk(roster), quorum)
            encoded: dict[tuple[str, str], Floats] = {}
            readings = [Reading(self.models[agent.name], table, encoded, agent.version) for agent in roster]
            transcript = hold_meetings(self.crowd, occasion, self._opinions(roster, readings, rows))
            return replace(
                transcript, unseen={name: n for each in readings for name, n in each.unseen().items()}
            )
        except AgentError as failure:
            return self.hold_round(table, rows, {**absent, failure.agent: failure.reason}, quorum)

    def _walk(self, roster: tuple[Agent, ...]) -> Walk:
        if roster not in self._walks:
            self._walks[roster] = take_walk(self.crowd.settings.venue(roster), conducts_of(roster))
        return self._walks[roster]

    def _opinions(self, roster: Sequence[Agent], readings: Sequence[Reading], rows: int) -> Floats:
        """Every agent's opinions (stages, agents, rows). Each comes to hear all whom it heeds."""
        opinions = np.full((self.crowd.settings.stages, len(roster), rows), np.nan, np.float32)
        if self.crowd.settings.rules == "paper":
            for place, reading in enumerate(readings):
                opinions[0, place] = reading.first_opinion()
            return opinions
        said = {agent.name: opinions[:, place] for place, agent in enumerate(roster)}
        conducts = conducts_of(roster)
        heeds = {
            name: standing_of(self.crowd, name).heeded_by(conduct, said) for name, conduct in conducts.items()
        }
        for stage in range(len(opinions)):
            heard: dict[tuple[str, tuple[str, ...]], Floats] = {}  # shared by agents who listen alike
            for agent, reading in zip(roster, readings, strict=True):
                if stage and (key := (agent.version, heeds[agent.name])) not in heard:
                    listening = self.models[agent.name].listening[stage - 1]
                    heard[key] = listening.hear(
                        listening.pool.line_up({name: said[name] for name in key[1]}, rows)
                    )
                opinion = reading.second_thought(stage, heard[key]) if stage else reading.first_opinion()
                said[agent.name][stage] = conducts[agent.name].show(opinion)
        return opinions


def conducts_of(roster: Iterable[Agent]) -> Conducts:
    return {agent.name: Conduct(agent.name, agent.policies) for agent in roster}


def take_walk(venue: Venue, conducts: Conducts) -> Walk:
    walking = Walking(venue)
    while movers := walking.movers():
        proposals = [
            conducts[name].propose(View(name, venue, walking.step, walking.positions)) for name in movers
        ]
        walking.record(rule_on(venue.plan, walking.positions, proposals))
    return walking.walk()


def hold_meetings(crowd: Crowd, occasion: Occasion, opinions: Floats) -> Transcript:
    """The transcript of a round with these opinions. Under paper rules, the meetings move the beliefs."""
    conducts = conducts_of(crowd.agents)
    standings = {name: standing_of(crowd, name) for name in occasion.roster}
    meetings, rows = occasion.walk.meetings, opinions.shape[-1]
    declined = tuple(
        number
        for number, each in enumerate(meetings)
        if not all(
            standings[name].accepts(conducts[name], each.partner_of(name))
            for name in (each.caller, each.guest)
        )
    )
    occasion = replace(occasion, declined=declined)
    debated = crowd.settings.rules == "paper"
    beliefs = np.full((len(meetings) * debated, 2, 2, rows), np.nan, np.float32)
    if debated:
        debaters = {
            name: Debater(conducts[name], standings[name], first)
            for name, first in zip(occasion.roster, opinions[0], strict=True)
        }
        for number, each in occasion.held():
            beliefs[number] = meet(debaters[each.caller], debaters[each.guest])
    return Transcript(occasion, opinions, np.zeros(opinions.shape[1:], bool), beliefs)
