"""The limit on how much a party's answers can carry, whatever code the party runs.

Each noisy sum is rounded and counted at the length of its signed exp-Golomb code, and answering stops at the limit.
All that a party is sent can thus be read off that many bits. This is post-processing, so it costs no privacy.
"""

from math import log

import numpy as np

from wocbots.data.arrays import Ints, entropy

MOST_BITS = 5000  # for one party in one training
FOR_THE_COUNTS = (
    64  # of those: the base rate comes from a noisy count in each of two runs, of 32 bits at most
)
# Of the information in a party's labels. The base rate is an estimate, so this leaves room below a quarter.
SHARE_OF_INFORMATION = 1 / 5


def bits_allowed(people: int, base_rate: float) -> float:
    """Return the part of the information in these people's labels that a party may be sent."""
    return SHARE_OF_INFORMATION * people * entropy(base_rate) / log(2)


def code_lengths(values: Ints) -> Ints:
    """Return the bits in each value's code: 1 for zero, 3 for ±1, 5 for ±2 and ±3, and so on."""
    return 2 * np.frexp(np.abs(values))[1].astype(np.int64) + 1


def within_limit(noisy: Ints, step: int, bits: int) -> Ints:
    """Round the sums to whole steps, and return as many of the first as fit in these bits."""
    values = np.rint(noisy / step).astype(np.int64)
    return values[code_lengths(values).cumsum() <= bits]
