"""The order of a training: first the parties from whom labels are hidden, and then those who see them and hear all."""

from collections.abc import Callable, Sequence
from functools import partial

from wocbots.aggregator.train.own_training import OwnNewcomer, OwnStages
from wocbots.aggregator.train.remote_stages import NodeTrainer, RemoteStages
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.refusals import Names
from wocbots.store.store import Store
from wocbots.training.pipeline import Trained


class TrainingRun:
    def __init__(
        self, remote: RemoteStages, refusals: Names, store: Store, progress: Callable[[str], object]
    ) -> None:
        self.epsilon: float | None = None  # that it spent
        self.notes: list[str] = []
        self._remote = remote
        self._walk = partial(remote.walk, refusals)
        self._store = store
        self._progress = progress

    def train(
        self,
        crowd: Crowd,
        rows: OutOfFold,
        parties: Sequence[NodeTrainer],
        own: OwnNewcomer | None,
        epsilon: float,
    ) -> Trained:
        """On a thread."""
        in_house = [agent for each in parties if not each.node.is_blind for agent in each.agents]
        in_house.sort(key=lambda agent: agent.name)
        stages = OwnStages(own, self._remote.learn, self._walk, self._remote.rethink)
        outside, more = [each for each in parties if each.node.is_blind], bool(in_house or own)
        if not (outside and (first := self._train_hidden(crowd, rows, outside, epsilon, more))):
            return stages.train(crowd, rows, in_house, self._progress, {})
        if not more:
            return first
        return stages.train(first.crowd, first.out_of_fold, in_house, self._progress, first.without)

    def _train_hidden(
        self, crowd: Crowd, rows: OutOfFold, parties: Sequence[NodeTrainer], epsilon: float, more: bool
    ) -> Trained | None:
        """None if all were left out, and there are `more` to train."""
        from wocbots.aggregator.train.hidden_stages import AllLeftOutError, HiddenStages  # which loads scipy

        stages = HiddenStages(
            parties, rows, self._remote, partial(self._walk, labels_hidden=True), self._store
        )
        try:
            trained = stages.train(crowd, epsilon, self._progress)
        except AllLeftOutError:
            if not more:
                raise
            self.epsilon, self.notes = stages.epsilon or None, stages.notes
            return None
        self.epsilon, self.notes = stages.epsilon, stages.notes
        return trained
