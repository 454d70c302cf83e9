"""Which agents and crowds the WoC-Bots paper's table and figures compare, and the scoring of them all for one seed."""

from collections.abc import Iterator
from itertools import combinations, cycle, islice
from typing import NamedTuple

from benchmarks.paper.trial import FilmSplit, PaperAgents, Subset
from wocbots.crowd.crowd import Vote

BUDGET, COUNT, AVERAGE, RUNTIME, POPULARITY = FIVE = (
    "budget",
    "vote_count",
    "vote_average",
    "runtime",
    "tmdb_popularity",
)
VOTES: tuple[Vote, ...] = ("unweighted", "accuracy", "trust")
EPOCHS = (1, 2, 5, 10, 20, 30, 40, 50)
FEW, FULL = 5, 50

# Each agent of Table 3, with the accuracy that the paper gives it after 5 and after 50 epochs.
TABLE_3: dict[Subset, tuple[float, float]] = {
    (BUDGET, "revenue"): (98, 100),
    (BUDGET, AVERAGE, COUNT): (77.2, 77.6),
    (BUDGET, POPULARITY, AVERAGE, COUNT): (75.4, 75.7),
    (BUDGET, COUNT): (75.7, 75.5),
    (BUDGET, POPULARITY, "tmdb_vote_average", "tmdb_vote_count"): (72.8, 74.9),
    (BUDGET, "tmdb_vote_count", "ml_vote_count"): (73, 73.4),
    (BUDGET, "ml_vote_average", "ml_vote_count"): (62.2, 64.1),
    (BUDGET, "ml_vote_count"): (60.3, 61.9),
    (BUDGET, "tmdb_vote_average"): (60.9, 61.4),
    (BUDGET, RUNTIME): (53.9, 56.4),
}


def five_agents(*columns: str) -> list[Subset]:
    """Budget with each other column, then all the columns, then budget with two. Copies make up the number."""
    first, *rest = columns
    subsets = [(first, *others) for size in (1, len(rest), 2) for others in combinations(rest, size)]
    return list(islice(cycle(subsets), 5))


def every_agent(*columns: str) -> list[Subset]:
    """One for each set of two or more columns."""
    return [subset for size in range(2, len(columns) + 1) for subset in combinations(columns, size)]


FIGURE_2 = {
    "all five and revenue": five_agents(*FIVE, "revenue"),
    "all five": five_agents(*FIVE),
    "no runtime": five_agents(BUDGET, COUNT, AVERAGE, POPULARITY),
    "no vote_count": five_agents(BUDGET, AVERAGE, RUNTIME, POPULARITY),
    "budget, vote_count": five_agents(BUDGET, COUNT),
    "budget, vote_average": five_agents(BUDGET, AVERAGE),
}
FIGURE_3 = {
    "budget, vote_count": 4 * every_agent(BUDGET, COUNT),
    "budget, vote_count, popularity": every_agent(BUDGET, COUNT, POPULARITY),
    "no runtime": every_agent(BUDGET, COUNT, AVERAGE, POPULARITY),
    "no vote_average": every_agent(BUDGET, COUNT, RUNTIME, POPULARITY),
    "no budget": every_agent(COUNT, AVERAGE, RUNTIME, POPULARITY),
    "all five": every_agent(*FIVE),
}


class SeedScore(NamedTuple):
    part: str
    setup: str
    method: str  # a way of voting, "no meetings", "MLP" or "alone"
    epochs: int
    accuracy: float


def scores(split: FilmSplit, curve: tuple[int, ...]) -> Iterator[SeedScore]:
    """`curve` are the epochs of Figure 4, FEW and FULL among them."""
    alone = [[subset] for subset in TABLE_3]
    for epochs in curve:
        others = [*FIGURE_2.values(), *FIGURE_3.values()] if epochs == FULL else []
        agents = PaperAgents(split, [FIGURE_2["all five"], *alone, *others], epochs)
        for subset in TABLE_3:
            yield SeedScore("table 3", ", ".join(subset), "alone", epochs, agents.alone(subset))
        if epochs == FULL:
            yield from _crowds(agents, "figure 2", FIGURE_2, VOTES)
            yield from _crowds(agents, "figure 3", FIGURE_3, ("trust",))
        else:
            accuracy = agents.together(FIGURE_2["all five"], ["trust"])["trust"]
            yield SeedScore("figure 2", "all five", "trust", epochs, accuracy)
    yield from _mlps(split)


def _crowds(
    agents: PaperAgents, part: str, crowds: dict[str, list[Subset]], votes: tuple[Vote, ...]
) -> Iterator[SeedScore]:
    for setup, subsets in crowds.items():
        for vote, accuracy in agents.together(subsets, votes).items():
            yield SeedScore(part, setup, vote, FULL, accuracy)
        yield SeedScore(
            part, setup, "no meetings", FULL, agents.together(subsets, ["trust"], meet=False)["trust"]
        )


def _mlps(split: FilmSplit) -> Iterator[SeedScore]:
    curves: dict[Subset, list[float]] = {}
    for part, crowds in (("figure 2", FIGURE_2), ("figure 3", FIGURE_3)):
        for setup, subsets in crowds.items():
            columns = tuple(sorted({name for subset in subsets for name in subset}))
            if columns not in curves:
                curves[columns] = split.mlp_accuracies(columns, FULL)
            for epochs, accuracy in enumerate(curves[columns], start=1):
                yield SeedScore(part, setup, "MLP", epochs, accuracy)
