"""A trained crowd: its agents, its rules and its trust. The agents' models are kept apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Literal, get_args

from wocbots.crowd.agent import Agent
from wocbots.crowd.floor_plan import FloorPlan, open_floor
from wocbots.crowd.paper import ConfidenceWeights
from wocbots.crowd.trust import Trust
from wocbots.crowd.walk import Venue, Walker
from wocbots.errors import InputError, did_you_mean
from wocbots.tables.columns import Column, Labels
from wocbots.tables.spelling import fold

Rules = Literal["deliberate", "paper"]
Vote = Literal["trust", "accuracy", "unweighted", "swarm"]


@dataclass(frozen=True)
class Settings:
    rules: Rules = "deliberate"
    seed: int = 0
    epochs: int = 0  # 0 lets the rules choose
    plan: FloorPlan | None = None  # an open floor sized for the roster, if None
    vote: Vote = "trust"  # this and the rest apply under paper rules only
    steps: int = 0  # of the walk; 0 for max(10, agents / 10)
    most_meetings: int = 0  # 0 for no limit
    confidence_weights: ConfidenceWeights = field(default_factory=ConfidenceWeights)

    def __post_init__(self) -> None:
        for noun, value, known in (
            ("rules", self.rules, get_args(Rules)),
            ("vote", self.vote, get_args(Vote)),
        ):
            if value not in known:
                raise InputError(f'"{value}" is not a choice of {noun}. {did_you_mean(str(value), known)}')
        if min(self.seed, self.epochs, self.steps, self.most_meetings) < 0 or self.seed >= 2**32:
            raise InputError(
                "The seed, epochs, steps and meetings can't be negative, and a seed is below 2**32."
            )
        paper_only = self.vote, self.steps, self.most_meetings, self.confidence_weights
        if self.rules != "paper" and paper_only != ("trust", 0, 0, ConfidenceWeights()):
            raise InputError(
                'A vote, steps, a limit on meetings and confidence weights need the rules to be "paper".'
            )

    @property
    def stages(self) -> int:
        """How many opinions an agent gives on a row: its first, and any second thoughts."""
        return 1 if self.rules == "paper" else 3

    def require_arena_for(self, agents: Sequence[Agent]) -> None:
        venue = self.venue(agents)
        venue.plan.require_room_for(len(venue.walkers))
        for agent in agents:
            if agent.policies.movement == "teleport" and not venue.plan.teleport:
                raise InputError(
                    f"{agent.name} teleports, which the floor plan forbids. Add `teleport = true` to it."
                )

    def venue(self, roster: Sequence[Agent]) -> Venue:
        walkers = [agent for agent in roster if not agent.solitary]
        plan = self.plan or open_floor(
            len(walkers), any(agent.policies.movement == "teleport" for agent in walkers)
        )
        listed = tuple(Walker(agent.name, agent.columns) for agent in walkers)
        if self.rules == "paper":
            steps = self.steps or max(10, len(walkers) // 10)
            return Venue(
                plan, listed, self.seed, steps, until_all_heard=False, most_meetings=self.most_meetings
            )
        # Ample for random walkers. The limit stops those whose policies keep them apart for ever.
        return Venue(plan, listed, self.seed, steps=100 + 4 * len(plan.room_of), until_all_heard=True)


@dataclass(frozen=True)
class Crowd:
    training: str  # names its last training from scratch; joining and leaving don't change it
    settings: Settings
    labels: Labels
    id_column: str  # empty if the training table had none
    columns: tuple[Column, ...]  # those that clients send, which leaves out what parties hold
    agents: tuple[Agent, ...]
    trust: Trust
    base_rate: float
    sureness: tuple[float, float, float]  # the least chance of being right for very high, high and medium
    fingerprinted: tuple[Column, ...] = ()  # by which a training row is known again
    inputs: tuple[str, ...] = ()  # every column that `CrowdClassifier.fit` was given, in order
    labels_are_text: bool = False  # even if they look like numbers
    version: int = 0  # of the trust and the agents together; the store counts it up

    @property
    def rows_a_round(self) -> int:
        """Few enough to keep a round's arrays and messages small, and each of its steps quick."""
        return max(1000, min(200_000 // len(self.agents), 20_000))

    def agent(self, name: str) -> Agent:
        return next(agent for agent in self.agents if agent.name == name)

    def prediction(self, probability: float) -> str:
        """The label that a probability stands for; a tie is positive. Nothing, if there is no verdict."""
        return (
            "" if isnan(probability) else self.labels.positive if probability >= 0.5 else self.labels.negative
        )

    def left_out(self, without: Iterable[str]) -> dict[str, str]:
        """Who may not speak, and why: the agents that `without` names, and those that paper rules dropped."""
        asked = {name: "left out on request" for choice in without for name in self._meant_by(choice)}
        return (self.trust.suspended if self.settings.rules == "paper" else {}) | asked

    def columns_for(self, roster: Iterable[Agent]) -> list[Column]:
        """The columns that a client must send for these agents."""
        needed = {name for agent in roster if not agent.party for name in agent.columns}
        return [column for column in self.columns if column.name in needed]

    def _meant_by(self, choice: str) -> list[str]:
        """The agent or party of this name, or else the agents who read a column of this name."""
        named = [agent.name for agent in self.agents if choice and choice in (agent.name, agent.party)]
        if found := named or [
            agent.name for agent in self.agents if fold(choice) in map(fold, agent.columns)
        ]:
            return found
        known = dict.fromkeys(word for agent in self.agents for word in (agent.name, *agent.columns))
        raise InputError(f'The crowd has no agent, party or column "{choice}". {did_you_mean(choice, known)}')
