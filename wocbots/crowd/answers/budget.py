"""How much the parties have been told of the labels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PartyBudget:
    party: str
    sums: int  # how many noisy sums of labels it was given
    epsilon: float  # of those alone
    bits: int = 0  # the length of their codes


@dataclass(frozen=True)
class BitsSent:
    """How much one party was told of the labels in one training, and the most that it could have been."""

    party: str
    bits: int
    limit: int


@dataclass(frozen=True)
class LabelBudget:
    """What parties have been told of the labels, over all trainings."""

    epsilon: float  # the worst-off person's total, of all parties' sums together
    delta: float  # the chance with which the bound of ε may fail
    parties: tuple[PartyBudget, ...]
    year_epsilon: float = 0.0  # the same for the last 365 days
    max_epsilon: float = 0.0  # the ceiling on that; 0 if no aggregator was asked
    people: int = 0  # whose labels have been summed
    left_out: int = 0  # the people whom the ceiling kept out of the latest sums
