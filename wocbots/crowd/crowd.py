"""A trained crowd: its agents, its rules and its trust. Their models are kept apart.

The fields of `Settings` are described in protos/wocbots/v1/crowd.proto.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from math import isnan
from typing import Any, Literal, get_args

from wocbots.crowd.agent import Agent
from wocbots.crowd.arena.floor_plan import FloorPlan, open_floor
from wocbots.crowd.arena.walk import NO_WALK, Venue, Walk, Walker
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.pooling.confidence import ConfidenceScale
from wocbots.crowd.pooling.trust import ConfidenceWeights, Trust
from wocbots.crowd.pushes import Wording
from wocbots.crowd.worth import Worth
from wocbots.data.checks.drift import Profile
from wocbots.data.columns.column import Column, Labels
from wocbots.data.columns.constraints import Constraints
from wocbots.data.spelling import fold
from wocbots.errors import InputError, did_you_mean
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.intervals import Intervals
from wocbots.targets.target import Prediction, Target

Vote = Literal["trust", "accuracy", "unweighted", "swarm"]


@dataclass(frozen=True)
class Settings:
    rules: str = "deliberate"
    seed: int = 0
    epochs: int = 0
    plan: FloorPlan | None = None
    vote: Vote = "trust"
    steps: int = 0
    most_meetings: int = 0
    confidence_weights: ConfidenceWeights = field(default_factory=ConfidenceWeights)

    def __post_init__(self) -> None:
        if self.vote not in (votes := get_args(Vote)):
            raise InputError(f'"{self.vote}" is not a choice of vote. {did_you_mean(str(self.vote), votes)}')
        if min(self.seed, self.epochs, self.steps, self.most_meetings) < 0 or self.seed >= 2**32:
            raise InputError(
                "The seed, epochs, steps and meetings can't be negative, and a seed is below 2**32."
            )

    def require_arena_for(self, agents: Sequence[Agent]) -> None:
        venue = self.venue(agents)
        venue.plan.require_room_for(len(venue.walkers))
        for agent in agents:
            if agent.policies.movement == "teleport" and not venue.plan.teleport:
                raise InputError(
                    f"{agent.name} teleports, which the floor plan forbids. Add `teleport = true` to it."
                )

    def venue(self, roster: Iterable[Agent]) -> Venue:
        walkers = [agent for agent in roster if agent.walks]
        teleport = any(agent.policies.movement == "teleport" for agent in walkers)
        plan = self.plan or open_floor(len(walkers), teleport)
        listed = tuple(Walker(agent.name, agent.columns) for agent in walkers)
        # Ample for random walkers. The limit stops those whose policies keep them apart for ever.
        return Venue(plan, listed, self.seed, steps=100 + 4 * len(plan.room_of), until_all_heard=True)


@dataclass(frozen=True)
class Schema:
    """The columns of the training table, as far as the aggregator knows them, and what users have said of them."""

    id_column: str = ""  # empty if the training table had none
    columns: tuple[Column, ...] = ()  # those that clients send, which leaves out what parties hold
    fingerprinted: tuple[Column, ...] = ()  # the columns by which a training row is recognised
    inputs: tuple[str, ...] = ()  # every column that `CrowdClassifier.fit` was given, in order
    labels_are_text: bool = False  # even if they look like numbers
    group_column: str = ""  # the crowd was scored on groups of this column that it did not learn from
    time_column: Column | None = None  # the crowd was scored on the latest rows by this column
    weight_column: str = ""  # said how many cases each training row stood for
    profiles: Mapping[str, Profile] = field(default_factory=dict)  # of `columns`, in the training rows
    wordings: Mapping[str, Wording] = field(default_factory=dict)  # how reasons name the clients' columns
    constraints: Constraints = field(default_factory=dict)  # on every agent, also in later trainings

    @property
    def date_column(self) -> Column | None:
        """Return the time column if it holds dates and not plain numbers. Parties answer as of these dates."""
        return self.time_column if self.time_column and self.time_column.kind == "date" else None


@dataclass(frozen=True)
class Crowd:
    training: str  # names its last training from scratch; joining and leaving don't change it
    settings: Settings
    labels: Labels
    schema: Schema
    agents: tuple[Agent, ...]
    trust: Trust
    base_rate: float  # the chief figure of a verdict before any agent speaks
    confidence: ConfidenceScale
    walk: Walk = NO_WALK  # of its last training, which settled whom the newest agents hear
    hearings: tuple[Hearing, ...] = ()
    version: int = 0  # the number of its release, which the store gives it
    question: str = ""  # that its release answers, which the store gives it too
    threshold: float = 0.5  # the least probability that gives the positive label; a request may override it
    epsilon: float | None = None  # the budget for labels that its last training with parties was given
    target: Target = YES_OR_NO
    intervals: Intervals | None = None  # if it predicts numbers
    # What each party is worth, on its training's held-out rows.
    worths: Mapping[str, Worth] = field(default_factory=dict)

    @property
    def confidence_threshold(self) -> float:
        return self.confidence.measured_from or self.threshold

    @property
    def rows_a_round(self) -> int:
        """Return the most rows in a round: few enough to keep its arrays and messages small, and its steps quick."""
        return max(1000, min(200_000 // (len(self.agents) * self.target.outputs), 20_000))

    def with_schema(self, **changes: Any) -> "Crowd":
        return replace(self, schema=replace(self.schema, **changes))

    def agents_of(self, party: str) -> list[str]:
        """Return the names of the party's agents, or of the one agent with this name."""
        return [agent.name for agent in self.agents if party and party in (agent.name, agent.party)]

    def agent(self, name: str) -> Agent:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Agent]:
        return {agent.name: agent for agent in self.agents}

    @cached_property
    def hearing_of(self) -> dict[str, Hearing]:
        """Return the hearing of each agent that has second thoughts."""
        known = {(name, each.version): each for each in self.hearings for name in each.stages[0].voices}
        return {each.name: known[key] for each in self.agents if (key := (each.name, each.version)) in known}

    @cached_property
    def declined_peers(self) -> dict[str, tuple[str, ...]]:
        """Return whom each listener declined or was declined by at training, if there was anyone."""
        found = {name: hearing.declined_peers.get(name) for name, hearing in self.hearing_of.items()}
        return {name: peers for name, peers in found.items() if peers}

    @cached_property
    def choosers(self) -> tuple[str, ...]:
        """Return the listeners that are asked in each round whom they decline."""
        asked = [name for name, hearing in self.hearing_of.items() if hearing.chooses_each_round]
        return tuple(name for name in asked if self.agent(name).policies.is_choosy)

    @cached_property
    def saw_labels(self) -> frozenset[str]:
        """Return the agents whose models may have seen labels. It goes by version, since a name can be reused."""
        hidden = {each.version for each in self.hearings if each.labels_hidden}
        return frozenset(agent.name for agent in self.agents if agent.version not in hidden)

    @cached_property
    def monotonic(self) -> tuple[str, ...]:
        """Return the agents whose first opinions follow the direction of a column."""
        return tuple(agent.name for agent in self.agents if agent.directions)

    @cached_property
    def agents_digest(self) -> str:
        return sha256(repr([(agent.name, agent.version) for agent in self.agents]).encode()).hexdigest()[:16]

    def unchanged_since(self, roster: Mapping[str, str]) -> set[str]:
        """Return the agents that still have the model they had on that roster. An outcome bears only on these."""
        return {agent.name for agent in self.agents if roster.get(agent.name) == agent.version}

    def prediction(self, probability: float, threshold: float | None = None) -> str:
        """Return the label that a probability stands for, or "" if there is no verdict. A tie is positive."""
        return self.spelled_out(probability, (), threshold).prediction

    def spelled_out(
        self, figure: float, details: Iterable[float], threshold: float | None = None
    ) -> Prediction:
        """Return one row's verdict from its chief figure and its details."""
        if isnan(figure):
            return Prediction()
        return self.target.prediction(
            self.labels, figure, [*map(float, details)], threshold or self.threshold
        )

    def columns_for(self, roster: Iterable[Agent]) -> list[Column]:
        """Return the columns that a client must send for these agents."""
        needed = {name for agent in roster if not agent.party for name in agent.columns}
        return [column for column in self.schema.columns if column.name in needed]

    def meant_by(self, choice: str) -> list[str]:
        """Return the agent or the party's agents of this name, or else the agents that read a column of this name."""
        named = self.agents_of(choice)
        readers = [agent.name for agent in self.agents if fold(choice) in map(fold, agent.columns)]
        if named or readers:
            return named or readers
        known = dict.fromkeys(word for agent in self.agents for word in (agent.name, *agent.columns))
        raise InputError(f'The crowd has no agent, party or column "{choice}". {did_you_mean(choice, known)}')
