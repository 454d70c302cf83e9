"""The limit on how much a party's answers can carry, whatever code the party runs.

Each noisy sum is rounded and counted at the length of its signed exp-Golomb code, and answering stops at the limit.
All that a party is sent can thus be read off that many bits. This is post-processing, so it costs no privacy.
"""

import numpy as np

from wocbots.data.arrays import Floats, Ints

MOST_BITS = 5000  # for one party in one training
# Of those, for each kind of label: it has a noisy count in each of two runs, of 32 bits at most.
FOR_THE_COUNTS = 64
# Of the information in a party's labels. The base rate is an estimate, so this leaves room below a quarter.
SHARE_OF_INFORMATION = 1 / 5


def bits_allowed(people: float, rates: Floats | float) -> float:
    """Return the part of the information in these people's labels that a party may be sent.

    `rates` are the shares of some kinds of label, and the rest are one more. A label tells no less than its kind.
    """
    shares = np.append(rates, 1 - np.sum(rates)).clip(1e-12)
    return float(SHARE_OF_INFORMATION * people * -(shares @ np.log2(shares)))


def code_lengths(values: Ints) -> Ints:
    """Return the bits in each value's code: 1 for zero, 3 for ±1, 5 for ±2 and ±3, and so on."""
    return 2 * np.frexp(np.abs(values))[1].astype(np.int64) + 1


def within_limit(noisy: Ints, step: int, bits: int) -> Ints:
    """Round the sums to whole steps, and return as many of the first as fit in these bits."""
    values = np.rint(noisy / step).astype(np.int64)
    return values[code_lengths(values).cumsum() <= bits]
