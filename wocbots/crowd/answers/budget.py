"""How much the parties have been told of the labels.

The fields of these records are described in protos/wocbots/v1/aggregator.proto.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class PartyBudget:
    party: str
    sums: int
    epsilon: float
    bits: int = 0


@dataclass(frozen=True)
class BitsSent:
    """How much one party was told of the labels in one training, and the most that it could have been."""

    party: str
    bits: int
    limit: int


@dataclass(frozen=True)
class LabelBudget:
    """What parties have been told of the labels, over all trainings."""

    epsilon: float
    delta: float
    parties: tuple[PartyBudget, ...]
    year_epsilon: float = 0.0
    max_epsilon: float = 0.0
    people: int = 0
    left_out: int = 0
