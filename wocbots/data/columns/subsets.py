"""Sharing a table's columns among agents."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, comb
from random import Random

from wocbots.errors import InputError

SUBSET_SIZE = 4  # columns an agent, unless it takes more to cover them all
USUAL_AGENTS = 26
MOST_AGENTS = 1000


def choose_subsets(columns: Sequence[str], agents: int | None, seed: int) -> list[tuple[str, ...]]:
    """Choose each agent's columns, so that all are used about as often, and each beside as many others as possible."""
    if agents is not None and not 1 <= agents <= MOST_AGENTS:
        raise InputError(f"A crowd has from 1 to {MOST_AGENTS:,} agents, not {agents:,}.")
    size = min(SUBSET_SIZE, ceil(len(columns) / 2))
    agents = agents or min(USUAL_AGENTS, comb(len(columns), size), max(2 * len(columns), 3))
    size = max(size, ceil(len(columns) / agents))
    random = Random(seed)
    uses: Counter[str] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    subsets = []
    for _ in range(agents):
        subset: list[str] = []
        for _ in range(size):
            choices = [name for name in random.sample(columns, len(columns)) if name not in subset]
            costs = {name: (uses[name], sum(together[name, held] for held in subset)) for name in choices}
            subset.append(min(costs, key=costs.__getitem__))
        uses.update(subset)
        together.update((one, other) for one in subset for other in subset)
        subsets.append(tuple(sorted(subset, key=columns.index)))
    return subsets
