"""The interface by which agents are trained, one stage at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from wocbots.crowd.agent import Agent, Model, Reading
from wocbots.crowd.hearing import Heard
from wocbots.crowd.rules import Recipe
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Table, take
from wocbots.data.spelling import fold
from wocbots.errors import NotFoundError
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target

HELD_BACK = -1  # the fold of a row that no stage may learn from; its label is withheld


@dataclass(frozen=True)
class StageLabels:
    """The labels of a run, and all else that was worked out from them. Each array is (rows,)."""

    values: Floats  # 1 or 0, a class's place or a number; NaN where held back
    folds: Ints
    weights: Floats

    def take(self, rows: Ints) -> "StageLabels":
        return StageLabels(self.values[rows], self.folds[rows], self.weights[rows])


@dataclass(frozen=True)
class StageRequest:
    """One stage for some of a learner's agents. Stage 0 starts a run."""

    agents: Sequence[str]
    version: str  # of the model being made; empty in a holdout run, whose model is thrown away
    stage: int
    rules: str
    seed: int
    epochs: int
    held_back: Bools  # (rows,): those that are not learned from
    labels: StageLabels | None  # None for a learner that never sees labels
    heard: Heard | None = None  # for second thoughts
    target: Target = YES_OR_NO
    voices: Mapping[str, Sequence[str]] = field(default_factory=dict)  # names for what each agent hears

    @property
    def recipe(self) -> Recipe:
        return rules_named(self.rules).recipe

    def take(self, agents: Sequence[str], rows: Ints) -> "StageRequest":
        labels, heard = self.labels and self.labels.take(rows), self.heard and self.heard.take(agents, rows)
        return replace(self, agents=agents, held_back=self.held_back[rows], labels=labels, heard=heard)


class Learner(Protocol):
    """Fits the models of some agents, here or on their nodes. Opinions are scores by agent, NaN where it has none."""

    @property
    def sees_labels(self) -> bool:
        """If not, it is given nothing that comes from the labels, and its agents hear no agent that saw them."""

    @property
    def agents(self) -> Sequence[Agent]:
        """The agents being trained. One that leaves this list during a training is left out of the crowd."""

    def learn(self, request: StageRequest) -> Mapping[str, Floats]:
        """Fit one stage of each agent named, and return its opinion on every row."""

    def rethink(self, stage: int, heard: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """Return these agents' second thoughts on the last run's held-back rows, had they heard this instead."""


class HeldBackRows:
    """What a learner keeps of a run, so that its agents can think again."""

    def __init__(self, models: Mapping[str, Model], table: Table, held_back: Bools) -> None:
        self._models = dict(models) if held_back.any() else {}
        self._table = take(table, held_back)

    def reading(self, agent: str) -> Reading:
        if agent not in self._models:
            raise NotFoundError(f"{agent} has no held-back rows of a training to think about again.")
        return Reading(self._models[agent], self._table, {}, "")


def without_label(agent: Agent, target: str) -> Agent:
    """Return the agent less any column that is the label. The holder of the labels is often a party too."""
    return replace(agent, columns=tuple(name for name in agent.columns if fold(name) != fold(target)))
