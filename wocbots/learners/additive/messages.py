"""What the holder of the labels and a party send each other. `rows` are places among the party's training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from wocbots.data.arrays import Ints
from wocbots.targets.fractions import ZERO_OR_ONE, Fractions
from wocbots.targets.target import PerOutput

MOST_SUMS = 700  # in one question
LONGEST_QUESTION = 2**21  # bytes, once it is sealed


@dataclass(frozen=True)
class Answer:
    """The noisy answers to one question. The aggregator keeps them, and sends them again at every later training."""

    question: bytes  # sealed by the party
    rows: Ints  # those of the summed rows that are still in the training
    weights: Ints
    values: Ints  # in the question's steps. The last are missing if the party's bits ran out.
    deviation: float  # of the noise on each, where a label is a fraction from 0 to 1
    draws: int = 1  # of noise, since each correction adds one
    changes: bytes = b""  # if labels were corrected since: each row's encrypted change, to be summed alike


@dataclass(frozen=True)
class Offer:
    """Rows whose labels an agent has not summed yet at this stage."""

    rows: Ints
    weights: Ints  # by which each label was multiplied, so that a person's rows together count as one at most
    labels: bytes  # encrypted; all the rows' for the first output, then for the next
    deviation: float  # of the noise that the sums will get
    bits: int  # that the answers should take, if the party's limit is to last the training
    bits_left: int = 0  # for this stage and all of the agent's later ones


@dataclass(frozen=True)
class Briefing:
    """All that one agent is told of the labels before it asks for sums at one stage."""

    base_rate: PerOutput  # the mean fraction, from noisy counts
    rho: float  # of its first opinion on a new person, which says how noisy its answers tend to be
    earlier: Sequence[Answer] = ()
    offer: Offer | None = None
    voices: Sequence[str] = ()  # names for the opinions that it hears, by which a later training finds them
    fractions: Fractions = ZERO_OR_ONE  # the task and, for numbers, their noisy mean and deviation


@dataclass(frozen=True)
class Sums:
    """An agent sends these for each earlier answer that has changes, and then for the offer."""

    ciphertexts: bytes  # each sum, less what the agent expects it to be
    question: bytes = b""  # sealed. This and the step come only with the sums for an offer.
    step: int = 1  # to which the answers are rounded
