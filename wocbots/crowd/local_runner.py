"""Rounds for a crowd whose models are in this process."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wocbots.crowd.agent import Model, Reading
from wocbots.crowd.answers import Batch
from wocbots.crowd.arena.walk import Venue, Walk
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.link import run_now
from wocbots.crowd.local_walk import take_walk
from wocbots.crowd.pushes import Pushes, pushes_of
from wocbots.crowd.round import hold_round
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.transcript import RoundContext, Transcript, transcript_of
from wocbots.data.arrays import Bools, Floats


@dataclass(frozen=True)
class LocalRunner:
    crowd: Crowd
    models: Mapping[str, Model]

    def hold_round(self, batch: Batch, quorum: int = 1) -> Transcript:
        link = LocalLink(self.crowd, self.models, batch)
        return run_now(hold_round(self.crowd, link, batch.without, quorum))


@dataclass
class LocalLink:
    """A link that calls each agent as a function."""

    crowd: Crowd
    models: Mapping[str, Model] = field(default_factory=dict)
    batch: Batch = field(default_factory=Batch)
    pushes: list[Pushes] = field(default_factory=list)
    _readings: dict[str, Reading] = field(default_factory=dict)

    def absent(self) -> dict[str, str]:
        return {agent.name: "its party holds its model" for agent in self.crowd.agents if agent.party}

    def refusals(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def truth(self, context: RoundContext) -> Transcript:
        transcript = self._first_opinions(context)
        for name, said in transcript.by_author().items():
            said[:] = self.crowd.agent(name).behaviour.show(self.crowd.target.at_stage(said, 0))
        return transcript

    async def update_prediction(self, heard: Mapping[tuple[int, str], Floats]) -> list[Floats]:
        thoughts = [
            self.crowd.agent(name).behaviour.show(self._readings[name].second_thought(stage, inputs))
            for (stage, name), inputs in heard.items()
        ]
        self.pushes += self._pushes(heard)
        return thoughts

    async def should_interact(self, agents: Sequence[str]) -> dict[str, tuple[str, ...]]:
        return {name: self.crowd.agent(name).behaviour.declined(self.crowd.trust.records) for name in agents}

    async def walk(self, venue: Venue) -> Walk:
        return take_walk(venue, self.crowd.agents)

    async def meet(self, context: RoundContext) -> Transcript:
        return rules_of(self.crowd).hold_meetings(self.crowd, self._first_opinions(context))

    def _first_opinions(self, context: RoundContext) -> Transcript:
        encoded: dict[tuple[str, str], Floats] = {}
        opinions = np.empty((self.crowd.target.outputs, len(context.roster), self.batch.rows), np.float32)
        unseen: dict[str, Bools] = {}
        for place, (name, version) in enumerate(context.roster.items()):
            reading = self._readings[name] = Reading(self.models[name], self.batch.table, encoded, version)
            opinions[:, place] = reading.first_opinion()
            unseen |= reading.unseen()
        self.pushes = self._pushes((0, name) for name in context.roster)
        return replace(transcript_of(context, opinions), unseen=unseen)

    def _pushes(self, voices: Iterable[tuple[int, str]]) -> list[Pushes]:
        wanted = voices if self.batch.reasons else ()
        return [pushes_of(self.crowd.agent(name), self._readings[name], stage, {}) for stage, name in wanted]
