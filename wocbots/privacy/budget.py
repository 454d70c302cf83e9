"""What noisy sums cost in differential privacy. docs/explanations/private-labels.md has the calculation.

Costs are kept as the rho of zero-concentrated differential privacy, since those of several answers simply add up
(Bun and Steinke, 2016), and are shown as the epsilon that goes with DELTA.
"""

from math import erf, sqrt

import numpy as np

from wocbots.errors import InputError

EPSILON = 4.0  # of one training
MAX_EPSILON = 8.0  # of one person within a year
DELTA = 1e-5
EPSILONS = 0.01, 1e6  # the least and the most that may be asked for

# For every order a > 1, rho gives epsilon = a * rho + slack(a) (Canonne, Kamath and Steinke, 2020). Each order gives
# a true bound, so searching a finite list of them can only err on the safe side.
_ORDERS = 1 + np.geomspace(1e-4, 1e5, 8000)
_SLACK = np.log(1 / (DELTA * _ORDERS)) / (_ORDERS - 1) + np.log1p(-1 / _ORDERS)


def require_epsilon(epsilon: float) -> None:
    least, most = EPSILONS
    if not least <= epsilon <= most:
        raise InputError(
            f"Epsilon must be a positive number from {least} to {most:,.0f}, but got {epsilon:g}. "
            f"The default is {EPSILON:g}, and a smaller one hides the labels better."
        )


def require_within(epsilon: float, ceiling: float) -> None:
    if epsilon > ceiling:
        raise InputError(
            f"This training would spend ε = {epsilon:g}, but nobody may lose more than ε = {ceiling:g} within a year. "
            f"Give --epsilon {ceiling:g} or less, or start the aggregator with a higher --max-epsilon."
        )


def epsilon_of(rho: float) -> float:
    return max(float((_ORDERS * rho + _SLACK).min()), 0.0) if rho else 0.0


def rho_of(epsilon: float) -> float:
    """Return the largest rho that stays within this epsilon."""
    return float(((epsilon - _SLACK) / _ORDERS).max())


def best_guess(epsilon: float) -> float:
    """Return how often noisy sums of this cost can settle an even chance about one person, if all else is known."""
    return (1 + erf(sqrt(rho_of(epsilon)) / 2)) / 2


def deviation_for(rho: float, sensitivity: float) -> float:
    """Return the deviation of Gaussian noise that costs `rho`, where one label moves the sums by `sensitivity`."""
    # The sensitivity is a Euclidean distance.
    return sensitivity / sqrt(2 * rho)
