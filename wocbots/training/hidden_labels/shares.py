"""How an agent's budget is shared among the stages, and the steps of its survey."""

from collections.abc import Sequence
from math import sqrt

from wocbots.learners.additive.limits import NAMES_STEP, candidates, column_steps
from wocbots.learners.additive.small_tables import budget_used

FOR_THE_COUNT = 0.03  # of a party's budget: a count of each kind of label, which sets its limit in bits
# Each of the two runs has its own noise, so they tell this part of what one run over all the rows would.
IN_TWO_RUNS = 0.8**2 + 0.2**2
FOR_CHOOSING_COLUMNS, FOR_WEIGHING_NAMES = 0.4, 0.08
MOST_FOR_THOUGHTS = 0.6
# The rows for half of that, where rho is 1. Pairs can be learned only from many rows, or with little noise.
ROWS_FOR_HALF = 4000


def rho_by_stage(rho: float, rows: int, stages: int, has_many_names: bool = False) -> list[float]:
    """Share an agent's budget among its stages, given how many rows it learns from."""
    if stages == 1:
        return [rho]
    thoughts = MOST_FOR_THOUGHTS / (1 + ROWS_FOR_HALF / (rows * sqrt(rho)))
    if has_many_names:  # each name has few rows, so the first opinion needs more
        thoughts /= 2
    return [rho * (1 - thoughts), *[rho * thoughts / (stages - 1)] * (stages - 1)]


def survey_shares(columns: int, rows: int, has_many_names: bool) -> dict[int, float]:
    """Return the part of an agent's budget for each step of its survey. Most agents need none."""
    # An early step spreads its part over more columns, and a strong column that it misses is not asked about again.
    needs = {step: sqrt(min(candidates(step), columns)) for step in column_steps(columns, rows)}
    shares = {step: FOR_CHOOSING_COLUMNS * need / sum(needs.values()) for step, need in needs.items()}
    if has_many_names and columns > 1:  # a lone column has no others to be weighed against
        shares[NAMES_STEP] = FOR_WEIGHING_NAMES
    return shares


def rows_worth(rows: int, variance: float, columns: int, by_stage: Sequence[float]) -> float:
    """Return how many rows with plain labels would tell as much of each column's trend as these do with noise."""
    used = IN_TWO_RUNS * sum(by_stage) * budget_used(rows, columns, by_stage[0])
    chance, noise = rows * variance, (columns + 1) / (2 * used)
    return rows * chance / (chance + noise)
