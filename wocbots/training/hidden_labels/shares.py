"""How one training's budget is shared among parties, their agents and the stages."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

from wocbots.crowd.agent import Agent
from wocbots.learners.additive.small_tables import budget_used
from wocbots.privacy.budget import rho_of

MOST_FOR_THOUGHTS = 0.6
ROWS_FOR_HALF = 500  # of that, where rho is 1: pairs can be learned only from many rows, or with little noise


def rho_by_agent(epsilon: float, agents: Sequence[Agent]) -> dict[str, float]:
    """Share the budget out. Each party hears what the others learned, so together they keep within `epsilon`."""
    parties, rho = Counter(agent.party for agent in agents), rho_of(epsilon)
    return {agent.name: rho / len(parties) / parties[agent.party] for agent in agents}


def rho_by_stage(rho: float, rows: int, stages: int) -> list[float]:
    """Share an agent's budget among its stages, given how many rows it learns from."""
    if stages == 1:
        return [rho]
    thoughts = MOST_FOR_THOUGHTS / (1 + ROWS_FOR_HALF / (rows * sqrt(rho)))
    return [rho * (1 - thoughts), *[rho * thoughts / (stages - 1)] * (stages - 1)]


def rows_worth(rows: int, base_rate: float, columns: int, rho: float, stages: int) -> float:
    """Return how many rows with plain labels would tell as much of each column's trend as these do with noise."""
    used = rho * budget_used(rows, columns, rho_by_stage(rho, rows, stages)[0])
    chance, noise = rows * base_rate * (1 - base_rate), (columns + 1) / (2 * used)
    return rows * chance / (chance + noise)
