"""Taking newcomers through the stages together: first opinions, the walk, and then second thoughts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import compress
from uuid import uuid4

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing, Listening, listening_to
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run
from wocbots.crowd.pooling.weighing import fit_pool
from wocbots.crowd.refusals import hear_if_allowed
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.errors import StateError
from wocbots.learners.learner import HELD_BACK, Learner, StageLabels, StageRequest
from wocbots.targets.fractions import fractions_of
from wocbots.targets.target import Values
from wocbots.training.hidden_labels.imagined_labels import imagined_labels
from wocbots.training.walk import TrainingWalk, Walker

STAGES = ("first opinions", "second thoughts", "second thoughts again")


class NoAgentLeftError(StateError):
    """The learners left out all of their agents."""


class Stages:
    """The runs of one group of learners, of which either all see labels or none does.

    `truth` is None if none does. The newcomers then hear only those of the crowd who never saw a label,
    pooled by labels that are imagined, so that what they hear costs no more privacy.
    Their target is then unit-free, since the crowd's holds exact statistics of the labels.
    The opinions that go in and come out are always the whole crowd's, and the newcomers' come last.
    """

    def __init__(
        self,
        learners: Sequence[Learner],
        crowd: Crowd,
        truth: OutOfFold | None,
        progress: Callable[[str], object],
        walker: Walker,
    ) -> None:
        self._learners = learners
        self._truth = truth
        self._whole = crowd.target
        self._target = crowd.target if truth else fractions_of(crowd.target).unit_free
        self._progress = progress
        self._walker = walker
        self.version = uuid4().hex[:12]
        self.newcomers = [replace(agent, version=self.version) for each in learners for agent in each.agents]
        self._everyone = (*crowd.agents, *self.newcomers)
        audible = [truth is not None or agent.name not in crowd.saw_labels for agent in crowd.agents]
        self._audible = np.array([*audible, *(True for _ in self.newcomers)])
        self._crowd = replace(
            crowd, agents=tuple(compress(self._everyone, self._audible)), target=self._target
        )
        self._met: TrainingWalk | None = None
        self._hearing: Hearing | None = None  # of the last run

    @property
    def crowd(self) -> Crowd:
        """Return the crowd with the newcomers, who hear what they did in the last run. Its trust is not fitted yet."""
        crowd = replace(self._crowd, agents=self._everyone, target=self._whole)
        if self._met and self._hearing:
            return replace(crowd, walk=self._met.walk, hearings=(*crowd.hearings, self._hearing))
        return crowd

    @property
    def excluded(self) -> list[str]:
        """Return the newcomers that their learners have stopped training."""
        staying = {agent.name for each in self._learners for agent in each.agents}
        return [agent.name for agent in self.newcomers if agent.name not in staying]

    def run(self, doing: str, earlier: Run, version: str) -> Run:
        """Take the newcomers through every stage, and return the run with their opinions added."""
        room = (0, 0), (0, len(self.newcomers)), (0, 0)
        run = Run(earlier.folds, np.pad(earlier.opinions, room, constant_values=np.nan))
        said = self._said(run.opinions)
        first = self._first_request(run.folds, version)
        self._progress(f"{doing} {STAGES[0]}")
        for name, opinion in self._learn(first).items():
            # A solitary agent adds nothing later, and has NaN where it has no opinion.
            said[name][:] = 0 * np.atleast_2d(opinion)[0]
            self._target.at_stage(said[name], 0)[:] = opinion
        if all(each.solitary for each in self.newcomers):
            return run
        listenings = []
        for stage in range(1, len(run.opinions) // self._target.outputs):
            self._progress(f"{doing} {STAGES[stage]}")
            met = self._met = self._met or self._walk(run)
            listenings.append(self._listening(run, stage, met))
            for heard in hear_if_allowed(
                listenings[-1], said, met.declined_peers, met.refused_by, len(run.folds)
            ):
                voices = {name: listenings[-1].names_heard_by(name) for name in heard.places}
                request = replace(first, agents=list(heard.places), stage=stage, heard=heard, voices=voices)
                for name, thought in self._learn(request).items():
                    self._target.at_stage(said[name], stage)[:] = thought
        if met_before := self._met:
            silenced = met_before.declined_peers, met_before.refused_by
            self._hearing = Hearing(version, tuple(listenings), *silenced, labels_hidden=self._truth is None)
        return run

    def rethink_without(self, party: str, opinions: Floats) -> Floats:
        """Return the last run's opinions on its held-back rows, had the newcomers not heard this party.

        Striking out just the party's own opinions would not do, since the others' second thoughts carry them too.
        """
        opinions, hearing = opinions.copy(), self._hearing
        if hearing is None:
            return opinions
        absent = {agent.name for agent in self._everyone if party in (agent.party, agent.name)}
        said = {name: each for name, each in self._said(opinions).items() if name not in absent}
        declined_peers = {name: authors for name, authors in hearing.declined_peers.items() if name in said}
        for stage, listening in enumerate(hearing.stages, start=1):
            groups = hear_if_allowed(listening, said, declined_peers, hearing.refused_by, opinions.shape[-1])
            heard = {name: group.by(name) for group in groups for name in group.places}
            for learner, names in self._by_learner(heard):
                for name, thought in learner.rethink(stage, {each: heard[each] for each in names}).items():
                    self._target.at_stage(said[name], stage)[:] = thought
        return opinions

    def _said(self, opinions: Floats) -> dict[str, Floats]:
        """Return a view of the opinions (stages, rows) of each agent that may be heard."""
        return {self._everyone[place].name: opinions[:, place] for place in np.flatnonzero(self._audible)}

    def _first_request(self, folds: Ints, version: str) -> StageRequest:
        settings, held_back, labels = self._crowd.settings, folds == HELD_BACK, None
        if self._truth:
            values = self._truth.labels_within(self._crowd.labels.range)
            labels = StageLabels(np.where(held_back, np.nan, values), folds, self._truth.weights)
        names = [agent.name for agent in self.newcomers]
        return StageRequest(
            names,
            version,
            0,
            settings.rules,
            settings.seed,
            settings.epochs,
            held_back,
            labels,
            target=self._target,
        )

    def _learn(self, request: StageRequest) -> dict[str, Floats]:
        opinions: dict[str, Floats] = {}
        for learner, names in self._by_learner(request.agents):
            opinions |= learner.learn(replace(request, agents=names))
        if len(self.excluded) == len(self.newcomers):
            raise NoAgentLeftError
        return opinions

    def _by_learner(self, names: Collection[str]) -> list[tuple[Learner, list[str]]]:
        """Return each learner that trains any of these agents, with those agents."""
        trained = [(each, {agent.name for agent in each.agents}) for each in self._learners]
        return [(each, asked) for each, own in trained if (asked := [name for name in names if name in own])]

    def _walk(self, run: Run) -> TrainingWalk:
        """Take the walk. It follows the first opinions, since whom an agent accepts may depend on everyone's record."""
        rows = unseen_rows(self._crowd, run) if self._truth else run.folds != HELD_BACK
        trust = rules_of(self._crowd).first_trust(
            self._crowd, *self._known(run.opinions[: self._target.outputs], rows)
        )
        excluded = self.excluded
        staying = tuple(agent for agent in self._crowd.agents if agent.name not in excluded)
        walkers = [
            agent.name for agent in self.newcomers if not agent.solitary and agent.name not in excluded
        ]
        return self._walker(replace(self._crowd, agents=staying, trust=trust), walkers, self._truth is None)

    def _listening(self, run: Run, stage: int, met: TrainingWalk) -> Listening:
        names = tuple(agent.name for agent in self._crowd.agents)
        known = self._known(run.opinions[: stage * self._target.outputs], run.folds != HELD_BACK)
        return listening_to(fit_pool(names, *known, self._target, self._crowd.monotonic), met.heard)

    def _known(self, opinions: Floats, rows: Bools) -> tuple[Floats, Values, Floats]:
        """Return the audible opinions on these rows, and the labels and weights by which they are pooled."""
        if self._truth:
            return opinions[..., rows], self._truth.labels[rows], self._truth.weights[rows]
        opinions = opinions[:, self._audible][..., rows]
        # Sorted, since the file's order would settle ties, and may follow the labels.
        opinions = opinions[..., np.lexsort(np.concatenate(opinions))]
        return opinions, imagined_labels(opinions, self._target), np.ones(rows.sum())


def unseen_rows(crowd: Crowd, run: Run) -> Bools:
    """Return the rows whose opinions came from a copy of the model that learned from the other folds."""
    return np.isin(run.folds, range(rules_of(crowd).recipe.copies))
