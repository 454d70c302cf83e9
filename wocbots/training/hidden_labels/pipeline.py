"""Taking agents through training apart from all who have seen a label, so that what they hear costs nothing more."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run
from wocbots.data.arrays import Bools, Floats
from wocbots.training.hidden_labels.imagined_labels import imagined_labels
from wocbots.training.pipeline import Pipeline, Trained, fit_trust


class HiddenPipeline(Pipeline):
    """Its stages have neither labels, weights nor folds to pass on. The trainer gets its noisy sums elsewhere.

    There is one run, since a second would need its own sums. Its opinions stand for both of the crowd's.
    """

    def train(self, crowd: Crowd, rows: OutOfFold, newcomers: Sequence[Agent]) -> Trained:
        crowd.settings.require_arena_for([*crowd.agents, *newcomers])
        hidden = np.array([crowd.never_saw_labels(agent.name) for agent in crowd.agents], bool)
        peers = replace(
            crowd, agents=tuple(each for each in crowd.agents if crowd.never_saw_labels(each.name))
        )
        learned, run, without = self._take_through_stages(peers, _unlabelled(rows, hidden), newcomers)
        new = slice(len(peers.agents), None)
        hearings = [replace(each, labels_hidden=True) for each in learned.hearings[len(crowd.hearings) :]]
        agents = (*crowd.agents, *learned.agents[new])
        crowd = replace(learned, agents=agents, hearings=(*crowd.hearings, *hearings))

        def joined(earlier: Floats, ours: Floats) -> Floats:
            return np.concatenate([earlier, ours[:, new]], axis=1)

        holdout, final = (
            Run(each.folds, joined(each.opinions, run.final.opinions)) for each in (rows.holdout, rows.final)
        )
        without = {
            party: joined(rows.holdout.opinions[..., rows.scored], said) for party, said in without.items()
        }
        return replace(fit_trust(crowd, replace(rows, holdout=holdout, final=final)), without=without)

    def _known(self, opinions: Floats, rows: Bools) -> tuple[Floats, Bools, Floats]:
        """Sorted by the opinions, since the file's order settles ties and may follow the labels."""
        opinions = opinions[..., rows]
        opinions = opinions[..., np.lexsort(np.concatenate(opinions))]
        return opinions, imagined_labels(opinions), np.ones(rows.sum())


def _unlabelled(rows: OutOfFold, agents: np.ndarray) -> OutOfFold:
    """Just which rows are held back, and these agents' opinions."""
    run = Run(np.minimum(rows.holdout.folds, 0), rows.holdout.opinions[:, agents])
    blank, even = np.zeros(len(run.folds), bool), np.ones(len(run.folds))
    return OutOfFold(rows.ids, rows.fingerprints, blank, even, run, run, set_aside=rows.set_aside)
