"""A model of few rows tells much of each one's label. So a small table's agent asks less than ε allows, and fits less.

Here `rho` is the budget of the agent's first opinion.
"""

from math import ceil, sqrt

FEW_COLUMNS = 6
ROWS_FOR_FULL_USE, NOISE_FOR_FULL_USE, LEAST_USE = 1400, 32, 0.5
ROWS_FOR_FULL_SIZE, NOISE_FOR_FULL_SIZE, LEAST_SIZE = 6000, 210, 0.2
# An agent that holds back some budget also asks few sums, rounds them coarsely, and is slower to believe them.
ROWS_A_SUM, COARSE_STEP, CAUTION = 60, 1.0, 3.0


def budget_used(rows: int, columns: int, rho: float) -> float:
    """Return the part of each stage's budget that its sums use. Spread over many columns, a little teaches nothing."""
    part = max((rows / ROWS_FOR_FULL_USE) ** 2, _noise(rho) / NOISE_FOR_FULL_USE, LEAST_USE)
    return min(part * sqrt(max(columns / FEW_COLUMNS, 1)), 1)


def sums_asked(new_rows: int, rows: int, columns: int) -> int:
    """Return how many sums an agent that holds back some budget asks about its new rows. Each tells of their labels."""
    return max(new_rows // ROWS_A_SUM, 1 + ceil(columns * new_rows / max(rows, 1)))


def effect_size(rows: int, rho: float) -> float:
    """Return the variance that its effects are expected to have, beside those of a large table."""
    return min(max(rows / ROWS_FOR_FULL_SIZE, _noise(rho) / NOISE_FOR_FULL_SIZE, LEAST_SIZE), 1)


def _noise(rho: float) -> float:
    """Return the noise's variance, where a label moves the sums by 1. Enough noise hides the labels by itself."""
    return 1 / (2 * rho)
