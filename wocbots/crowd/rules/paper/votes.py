"""The ways of voting."""

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.equations import Stance, trust_weighted_votes
from wocbots.crowd.rules.paper import swarm
from wocbots.data.arrays import Floats, Ints


def votes_of(crowd: Crowd, stances: dict[str, Stance], rows: int) -> tuple[Floats, Ints | None]:
    """Return each agent's signed votes (agents, rows), with confidence levels if the way of voting has its own."""
    vote = crowd.settings.vote
    if vote == "swarm" and len(stances) >= swarm.FEWEST_AGENTS:
        return swarm.swarm_votes(list(stances.values()), crowd.settings.seed)
    votes = np.zeros((len(stances), rows))
    for place, (name, stance) in enumerate(stances.items()):
        accuracy = crowd.trust.records[name].prior_accuracy
        fixed = {"unweighted": 100.0, "accuracy": 100 * accuracy}
        count = fixed[vote] if vote in fixed else trust_weighted_votes(accuracy, stance.trust)
        votes[place] = np.nan_to_num(np.sign(stance.belief).astype(np.float64)) * count
    return votes, None
