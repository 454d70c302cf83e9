"""Interaction, truth and scoring policies: how an agent behaves in a meeting."""

from dataclasses import dataclass

from wocbots.crowd.equations import Stance
from wocbots.crowd.pooling.trust import Record
from wocbots.data.arrays import Floats


@dataclass(frozen=True)
class Peer:
    """What an interaction policy knows of an agent."""

    name: str
    record: Record


def always(me: Peer, other: Peer) -> bool:
    return True


def selective(me: Peer, other: Peer, argument: str = "0.05") -> bool:
    """Decline agents whose accuracy is more than `argument` below one's own."""
    return other.record.prior_accuracy >= me.record.prior_accuracy - read_margin(argument)


def read_margin(text: str) -> float:
    if not -1 <= (margin := float(text)) <= 1:
        raise ValueError("accuracies differ by 1 at most")
    return margin


def truthful(opinion: Floats) -> Floats:
    return opinion


def deceiving(opinion: Floats) -> Floats:
    return -opinion


def stubborn(listener: Stance, speaker: Stance) -> Floats:
    return listener.belief
