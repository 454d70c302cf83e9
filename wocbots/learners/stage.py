"""What the holder of the labels gives agents to learn from, one stage at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from wocbots.crowd.agent import Agent
from wocbots.crowd.hearing import Heard
from wocbots.crowd.rules.recipe import Recipe
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import Floats, Ints
from wocbots.data.spelling import fold

HELD_BACK = -1  # the fold of a row that no stage may learn from; its label is withheld


@dataclass(frozen=True)
class StageRequest:
    """Each agent answers with its opinion on each row, from a network that did not learn that row."""

    agents: Sequence[str]
    version: str  # of the model being made; empty in a holdout run, whose model is thrown away
    stage: int
    rules: str
    seed: int
    epochs: int
    labels: Floats  # (rows,): 1, 0, or NaN where held back
    folds: Ints  # (rows,)
    weights: Floats  # (rows,)
    heard: Heard | None = None  # for second thoughts

    @property
    def recipe(self) -> Recipe:
        return rules_named(self.rules).recipe

    def take(self, agents: Sequence[str], rows: Ints) -> "StageRequest":
        part = replace(self, labels=self.labels[rows], folds=self.folds[rows], weights=self.weights[rows])
        return replace(part, agents=agents, heard=self.heard and self.heard.take(agents, rows))


StageTrainer = Callable[[StageRequest], Mapping[str, Floats]]  # opinions by agent, NaN where it has none


def without_label(agent: Agent, target: str) -> Agent:
    """The holder of the labels is often a party too, with the label among its columns."""
    return replace(agent, columns=tuple(name for name in agent.columns if fold(name) != fold(target)))
