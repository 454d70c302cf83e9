"""Dealing a table's columns to agents."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, comb
from random import Random

from wocbots.errors import InputError

HAND = 4  # columns an agent, unless it takes more to deal them all
USUAL_AGENTS = 26
MOST_AGENTS = 1000


def deal(columns: Sequence[str], agents: int | None, seed: int) -> list[tuple[str, ...]]:
    """A hand for each agent. Every column is dealt about as often, with as many different companions as it can."""
    if agents is not None and not 1 <= agents <= MOST_AGENTS:
        raise InputError(f"A crowd has from 1 to {MOST_AGENTS:,} agents, not {agents:,}.")
    size = min(HAND, ceil(len(columns) / 2))
    agents = agents or min(USUAL_AGENTS, comb(len(columns), size), max(2 * len(columns), 3))
    size = max(size, ceil(len(columns) / agents))
    random = Random(seed)
    dealt: Counter[str] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    hands = []
    for _ in range(agents):
        hand: list[str] = []
        for _ in range(size):
            choices = [name for name in random.sample(columns, len(columns)) if name not in hand]
            hand.append(
                min(choices, key=lambda name: (dealt[name], sum(together[name, held] for held in hand)))
            )
        dealt.update(hand)
        together.update((one, other) for one in hand for other in hand)
        hands.append(tuple(sorted(hand, key=columns.index)))
    return hands
