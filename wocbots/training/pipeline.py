"""Taking agents through training, wherever they are: first a holdout run for honest scores, then for good.

A first crowd and a newcomer go through the same stages. The agents already there only lend the opinions
they gave in their own training, and join the walk, so none of them is changed.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from uuid import uuid4

import numpy as np

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.hearing import Hearing, Listening, listening_to
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalLink
from wocbots.crowd.pooling.confidence import NEVER
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run
from wocbots.crowd.pooling.trust import Trust
from wocbots.crowd.pooling.weighing import fit_pool
from wocbots.crowd.refusals import hear_if_allowed
from wocbots.crowd.rules.registry import rules_named, rules_of
from wocbots.data.arrays import Bools, Floats
from wocbots.data.columns.column import Labels
from wocbots.data.labels.sampling import UNSTATED, Sampling
from wocbots.errors import InputError
from wocbots.learners.rethinking import Rethinker, opinions_without
from wocbots.learners.stage import HELD_BACK, StageRequest, StageTrainer
from wocbots.training.holdout import HoldoutRun, confidence_cuts
from wocbots.training.walk import TrainingWalk, take_training_walk

STAGES = ("first opinions", "second thoughts", "second thoughts again")

Walker = Callable[[Crowd, Collection[str]], TrainingWalk]  # for a crowd, and its newcomers


@dataclass(frozen=True)
class Trained:
    crowd: Crowd
    out_of_fold: OutOfFold
    holdout: HoldoutRun
    # For each party just trained: the holdout's opinions, had no other agent heard that party.
    without: Mapping[str, Floats] = field(default_factory=dict)


def empty_crowd(settings: Settings, labels: Labels, id_column: str, sampling: Sampling = UNSTATED) -> Crowd:
    rules_named(settings.rules).check(settings)
    crowd = Crowd(uuid4().hex, settings, labels, id_column, (), (), Trust({}), 0.5, (NEVER,) * 3)
    return replace(crowd, group_column=sampling.group_column, time_column=sampling.time_column)


def walk_here(crowd: Crowd, newcomers: Collection[str]) -> TrainingWalk:
    return run_now(take_training_walk(crowd, newcomers, LocalLink(crowd)))


class Pipeline:
    """`progress` is told of each stage as it begins. With a `rethinker`, what each party is worth is measured."""

    def __init__(
        self,
        trainer: StageTrainer,
        progress: Callable[[str], object] = lambda doing: None,
        walker: Walker = walk_here,
        rethinker: Rethinker | None = None,
        without: Mapping[str, Floats] | None = None,
    ) -> None:
        """`without` is that of a training that has just ended, whose parties' worth is to be carried on."""
        self._earlier_without = without or {}
        self._trainer = trainer
        self._progress = progress
        self._walker = walker
        self._rethinker = rethinker

    def train(self, crowd: Crowd, rows: OutOfFold, newcomers: Sequence[Agent]) -> Trained:
        """The crowd with the newcomers trained and added."""
        crowd, rows, without = self._take_through_stages(crowd, rows, newcomers)
        return replace(fit_trust(crowd, rows), without=without)

    def _take_through_stages(
        self, crowd: Crowd, rows: OutOfFold, newcomers: Sequence[Agent]
    ) -> tuple[Crowd, OutOfFold, dict[str, Floats]]:
        version = uuid4().hex[:12]
        self._newcomers = [replace(agent, version=version) for agent in newcomers]
        self._crowd, self._rows = replace(crowd, agents=(*crowd.agents, *self._newcomers)), rows
        self._met: TrainingWalk | None = None
        crowd.settings.require_arena_for(self._crowd.agents)
        first_run = (
            ("Learning", rows.final, version) if rows.is_holdout_final else ("Holdout run:", rows.holdout, "")
        )
        holdout, hearing = self._run(*first_run)
        without = self._without_each(holdout, hearing)
        final, hearing = (
            (holdout, hearing) if rows.is_holdout_final else self._run("Learning", rows.final, version)
        )
        if self._met and hearing:
            self._crowd = replace(self._crowd, walk=self._met.walk, hearings=(*crowd.hearings, hearing))
        return self._crowd, replace(rows, holdout=holdout, final=final), without

    def _without_each(self, holdout: Run, hearing: Hearing | None) -> dict[str, Floats]:
        """Of newcomers only: those who heard an earlier party no longer have the models of their holdout run."""
        if self._rethinker is None:
            return {}
        scored, without = self._rows.scored[holdout.folds == HELD_BACK], {}
        newcomers = (agent.party or agent.name for agent in self._newcomers)
        for party in dict.fromkeys([*self._earlier_without, *newcomers]):
            run = holdout
            if (earlier := self._earlier_without.get(party)) is not None:
                run = Run(holdout.folds, holdout.opinions.copy())
                run.opinions[:, : earlier.shape[1], self._rows.scored] = earlier
            absent = [agent.name for agent in self._crowd.agents if party in (agent.party, agent.name)]
            opinions = opinions_without(absent, self._crowd.agents, run, hearing, self._rethinker)
            without[party] = opinions[..., scored]
        return without

    def _run(self, doing: str, earlier: Run, version: str) -> tuple[Run, Hearing | None]:
        settings, folds = self._crowd.settings, earlier.folds
        run = Run(folds, np.pad(earlier.opinions, ((0, 0), (0, len(self._newcomers)), (0, 0))))
        said = {agent.name: run.opinions[:, place] for place, agent in enumerate(self._crowd.agents)}
        labels = np.where(folds == HELD_BACK, np.nan, self._rows.labels)
        names = [agent.name for agent in self._newcomers]
        rules, seed, epochs = settings.rules, settings.seed, settings.epochs
        first = StageRequest(names, version, 0, rules, seed, epochs, labels, folds, self._rows.weights)
        self._progress(f"{doing} {STAGES[0]}")
        for name, opinion in self._trainer(first).items():
            said[name][0] = opinion
            said[name][1:] = 0 * opinion  # all that a solitary agent adds; NaN where it sits out
        if all(each.solitary for each in self._newcomers):
            return run, None
        listenings = []
        for stage in range(1, len(run.opinions)):
            self._progress(f"{doing} {STAGES[stage]}")
            met = self._met = self._met or self._walk(run)
            listenings.append(self._listening(run, stage, met))
            for heard in hear_if_allowed(listenings[-1], said, met.unheard, met.refused_by, len(folds)):
                request = replace(first, agents=list(heard.places), stage=stage, heard=heard)
                for name, thought in self._trainer(request).items():
                    said[name][stage] = thought
        if self._met is None:
            return run, None
        return run, Hearing(version, tuple(listenings), self._met.unheard, self._met.refused_by)

    def _walk(self, run: Run) -> TrainingWalk:
        """Whom an agent accepts may depend on everyone's record, so the walk follows the first opinions."""
        known = self._known(run.opinions[:1], _unseen(self._crowd, run))
        crowd = replace(self._crowd, trust=rules_of(self._crowd).first_trust(self._crowd, *known))
        return self._walker(crowd, [agent.name for agent in self._newcomers if not agent.solitary])

    def _listening(self, run: Run, stage: int, met: TrainingWalk) -> Listening:
        names = tuple(agent.name for agent in self._crowd.agents)
        known = self._known(run.opinions[:stage], run.folds != HELD_BACK)
        return listening_to(fit_pool(names, *known), met.heard)

    def _known(self, opinions: Floats, rows: Bools) -> tuple[Floats, Bools, Floats]:
        """The opinions on these rows, and the labels and weights by which they are pooled for the agents to hear."""
        return opinions[..., rows], self._rows.labels[rows], self._rows.weights[rows]


def fit_trust(crowd: Crowd, rows: OutOfFold) -> Trained:
    """Fit the trust and the confidence levels of a crowd whose agents have all been trained."""
    crowd = replace(crowd, base_rate=float(np.average(rows.labels, weights=rows.weights)))
    held_back, rules = rows.scored, rules_of(crowd)
    crowd = replace(crowd, trust=_trust(crowd, rows, rows.holdout))
    weights = (np.ones(len(held_back)) if rows.score_weights is None else rows.score_weights)[held_back]
    said, labels = rows.holdout.opinions[..., held_back], rows.labels[held_back]
    holdout = HoldoutRun(crowd, said, labels, weights / weights.mean())
    trust = crowd.trust if rows.is_holdout_final else _trust(crowd, rows, rows.final)
    crowd = replace(crowd, trust=trust, confidence_cuts=rules.confidence_cuts or confidence_cuts(holdout))
    if len(dropped := rules.left_out(crowd)) == len(crowd.agents):
        raise InputError(f"Every agent was {dropped.popitem()[1]}. Try the default rules.")
    return Trained(crowd, rows, holdout)


def remove_agents(crowd: Crowd, rows: OutOfFold, names: Sequence[str]) -> Trained:
    """The crowd without these agents. Those who listened to them estimate what they would have said."""
    stay = [agent.name not in names for agent in crowd.agents]
    agents = tuple(agent for agent in crowd.agents if agent.name not in names)
    if not agents:
        raise InputError("That would leave the crowd with no agents.")
    holdout, final = (Run(run.folds, run.opinions[:, stay]) for run in (rows.holdout, rows.final))
    own = {name: model for name, model in crowd.own.items() if name not in names}
    columns = tuple(crowd.columns_for(agents))
    profiles = {each.name: crowd.profiles[each.name] for each in columns if each.name in crowd.profiles}
    crowd = replace(crowd, agents=agents, columns=columns, own=own, profiles=profiles)
    return fit_trust(crowd, replace(rows, holdout=holdout, final=final))


def _trust(crowd: Crowd, rows: OutOfFold, run: Run) -> Trust:
    rules, unseen = rules_of(crowd), _unseen(crowd, run)
    return rules.first_trust(crowd, run.opinions[..., unseen], rows.labels[unseen], rows.weights[unseen])


def _unseen(crowd: Crowd, run: Run) -> Bools:
    return np.isin(run.folds, range(rules_of(crowd).recipe.copies))
