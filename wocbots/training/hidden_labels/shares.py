"""How an agent's budget is shared among the stages."""

from collections.abc import Sequence
from math import sqrt

from wocbots.learners.additive.small_tables import budget_used

FOR_THE_COUNT = 0.03  # of a party's budget: a count of the positive labels, which sets its limit in bits
IN_TWO_RUNS = (
    0.8**2 + 0.2**2
)  # of what one run over all the rows would tell, since each run has its own noise
MOST_FOR_THOUGHTS = 0.6
ROWS_FOR_HALF = 500  # of that, where rho is 1: pairs can be learned only from many rows, or with little noise


def rho_by_stage(rho: float, rows: int, stages: int) -> list[float]:
    """Share an agent's budget among its stages, given how many rows it learns from."""
    if stages == 1:
        return [rho]
    thoughts = MOST_FOR_THOUGHTS / (1 + ROWS_FOR_HALF / (rows * sqrt(rho)))
    return [rho * (1 - thoughts), *[rho * thoughts / (stages - 1)] * (stages - 1)]


def rows_worth(rows: int, base_rate: float, columns: int, by_stage: Sequence[float]) -> float:
    """Return how many rows with plain labels would tell as much of each column's trend as these do with noise."""
    used = IN_TWO_RUNS * sum(by_stage) * budget_used(rows, columns, by_stage[0])
    chance, noise = rows * base_rate * (1 - base_rate), (columns + 1) / (2 * used)
    return rows * chance / (chance + noise)
