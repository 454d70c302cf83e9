"""The ways of voting. In a swarm (Grimes and Breen, 2023), agents follow presenters until enough of them agree.

In each pass a random fifth of the agents present, and every other agent draws a presenter to follow. If too few votes
agree, each follower meets its presenter, and another pass begins. If no pass settles a row, each agent votes for its
own side, weighted by its certainty. A roster that is too small for a swarm votes by trust.
"""

from collections.abc import Sequence

import numpy as np

from wocbots.crowd.arena.talking import Stance, persuaded
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules import Unit
from wocbots.crowd.rules.paper.equations import trust_weighted_votes
from wocbots.data.arrays import Floats, Ints

VOTES = Unit(
    name="votes",
    digits=1,
    is_probability=False,
    quantity="share of the votes",
    measure="share of the votes for",
    title="Votes for",
    legend="Each share is a vote, for (+) or against (-)",
    page_legend="The shares are votes, and add up to the verdict's margin.",
)
FEWEST_AGENTS = 10  # for a swarm
AGREEMENT_NEEDED = [(1.0, 0)] + [(0.9, 1)] * 100 + [(0.75, 2)] * 50  # at each pass, with the level it earns
LOW = 3
DRAWS = 3  # the first, and two more for an agent that is unhappy with its presenter


def votes_of(crowd: Crowd, stances: dict[str, Stance], rows: int) -> tuple[Floats, Ints | None]:
    """Return each agent's signed votes (agents, rows), with confidence levels if the way of voting has its own."""
    vote = crowd.settings.vote
    if vote == "swarm" and len(stances) >= FEWEST_AGENTS:
        return swarm_votes(list(stances.values()), crowd.settings.seed)
    votes = np.zeros((len(stances), rows))
    for place, (name, stance) in enumerate(stances.items()):
        accuracy = crowd.trust.records[name].prior_accuracy
        fixed = {"unweighted": 100.0, "accuracy": 100 * accuracy}
        count = fixed[vote] if vote in fixed else trust_weighted_votes(accuracy, stance.trust)
        votes[place] = np.nan_to_num(np.sign(stance.belief).astype(np.float64)) * count
    return votes, None


def swarm_votes(stances: Sequence[Stance], seed: int) -> tuple[Floats, Ints]:
    """Return each agent's signed votes (agents, rows), and each row's confidence level."""
    swarm = Swarm(stances)
    votes, levels = np.zeros(swarm.belief.shape), np.full(swarm.belief.shape[1], LOW)
    rows = np.arange(len(levels))
    random = np.random.default_rng(seed)
    for needed, level in AGREEMENT_NEEDED:
        # Every draw is made for the agents and not for the rows, so no row's verdict depends on another.
        presenters = random.choice(len(stances), max(2, len(stances) // 5), replace=False)
        chosen = swarm.choose(presenters, random.random((DRAWS, len(stances))))
        cast = swarm.votes(chosen)
        count = np.abs(cast).sum(axis=0)
        settled = (count > 0) & (count + np.abs(cast.sum(axis=0)) >= 2 * needed * count)
        votes[:, rows[settled]], levels[rows[settled]] = cast[:, settled], level
        rows, swarm.belief, swarm.trust = rows[~settled], swarm.belief[:, ~settled], swarm.trust[:, ~settled]
        if not len(rows):
            break
        swarm.meet(presenters, chosen[:, ~settled])
    votes[:, rows] = np.nan_to_num(swarm.belief)
    return votes, levels


class Swarm:
    """Every agent's stance on the rows that are still unsettled."""

    def __init__(self, stances: Sequence[Stance]) -> None:
        self.belief: Floats = np.array([stance.belief for stance in stances], np.float64)
        self.trust: Floats = np.array([stance.trust for stance in stances])
        self._confidence = np.array([stance.confidence for stance in stances])
        self._performance = np.array([stance.prior_performance for stance in stances])

    def choose(self, presenters: Ints, draws: Floats) -> Ints:
        """Return whom each agent follows (agents, rows), from uniform draws (DRAWS, agents).

        A presenter follows itself.
        """
        appeal = self.trust + (self._confidence + (self._performance - 0.7) / 0.6)[:, None]
        bounds = np.where(np.isnan(self.belief), 0, appeal)[presenters].cumsum(axis=0)
        chosen, *redrawn = (
            presenters[(draw[:, None, None] * bounds[-1] > bounds).sum(axis=1)] for draw in draws
        )
        for other in redrawn:
            disagrees = self.belief * np.take_along_axis(self.belief, chosen, axis=0) < 0
            outperforms = self._performance[:, None] > self._performance[chosen]
            chosen = np.where(disagrees & outperforms, other, chosen)
        chosen[presenters] = presenters[:, None]
        return chosen

    def votes(self, chosen: Ints) -> Floats:
        """Return one vote from each agent, for its presenter's side."""
        sides = np.sign(np.take_along_axis(self.belief, chosen, axis=0))
        return np.where(np.isnan(self.belief), 0, np.nan_to_num(sides))

    def meet(self, presenters: Ints, chosen: Ints) -> None:
        """Have each follower in turn meet its presenter."""
        rows = np.arange(self.belief.shape[1])
        for agent in np.setdiff1d(np.arange(len(chosen)), presenters):
            follower, presenter = self._stance(np.full(len(rows), agent)), self._stance(chosen[agent])
            self.belief[agent] = persuaded(follower, presenter)
            self.belief[chosen[agent], rows] = persuaded(presenter, follower)

    def _stance(self, agents: Ints) -> Stance:
        """Return a stance made of one given agent for each row."""
        at = agents, np.arange(len(agents))
        return Stance(self.belief[at], self.trust[at], self._confidence[agents], self._performance[agents])
