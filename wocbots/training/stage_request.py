"""What the holder of the labels gives agents to learn from, one stage at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Rules
from wocbots.crowd.pool import Listening
from wocbots.tables.arrays import Bools, Floats, Ints
from wocbots.tables.spelling import fold

FOLDS = {"deliberate": 3, "paper": 10}
HELD_BACK = -1  # the fold of a row that no stage may learn from; its label is withheld


@dataclass(frozen=True)
class StageRequest:
    """An agent answers a lesson with its opinion on each row, from a network that did not learn that row."""

    version: str  # of the model being made
    stage: int
    rules: Rules
    seed: int
    epochs: int
    labels: Floats  # (rows,): 1, 0, or NaN where held back
    folds: Ints  # (rows,). Under paper rules there is one network, and fold 0 is kept from it.
    weights: Floats  # (rows,)
    listening: Listening | None = None  # for second thoughts
    heard: Floats | None = None  # (1 + voices, rows), as `listening` hears the earlier stages

    def take(self, rows: Ints | Bools) -> "StageRequest":
        heard = None if self.heard is None else self.heard[:, rows]
        return replace(
            self, labels=self.labels[rows], folds=self.folds[rows], weights=self.weights[rows], heard=heard
        )


StageTrainer = Callable[[StageRequest], Floats]  # gives opinions (agents, rows), NaN where an agent has none


def without_label(agent: Agent, target: str) -> Agent:
    """The holder of the labels is often a party too, with the label among its columns."""
    return replace(agent, columns=tuple(name for name in agent.columns if fold(name) != fold(target)))
