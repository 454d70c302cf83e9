"""Taking agents through training, wherever they are: first a holdout run for honest scores, then for good.

A first crowd and a newcomer go through the same stages. The agents already there only lend the opinions
they gave in their own training, and join the walk, so none of them is changed.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from uuid import uuid4

import numpy as np

from wocbots.crowd.crowd import Crowd, Schema, Settings
from wocbots.crowd.pooling.confidence import EVEN, ConfidenceScale
from wocbots.crowd.pooling.last_stage_fitting import fit_last_stage
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run
from wocbots.crowd.pooling.trust import Trust
from wocbots.crowd.rules.registry import rules_named, rules_of
from wocbots.data.arrays import Bools, Floats
from wocbots.data.columns.column import Labels
from wocbots.data.labels.sampling import UNSTATED, Sampling
from wocbots.errors import InputError
from wocbots.learners.learner import HELD_BACK, Learner
from wocbots.targets.registry import target_for
from wocbots.training.holdout import HoldoutRun, confidence_cuts, holdout_run
from wocbots.training.intervals import with_absences, with_intervals, with_removal
from wocbots.training.stages import NoAgentLeftError, Stages, unseen_rows
from wocbots.training.walk import Walker, walk_here


@dataclass(frozen=True)
class Trained:
    crowd: Crowd
    out_of_fold: OutOfFold
    holdout: HoldoutRun
    # For each party just trained: the holdout's opinions, had no other agent heard that party.
    without: Mapping[str, Floats] = field(default_factory=dict)


def empty_crowd(settings: Settings, labels: Labels, id_column: str, sampling: Sampling = UNSTATED) -> Crowd:
    rules, target = rules_named(settings.rules), target_for(labels)
    rules.check(settings)
    if not rules.takes_any_task:
        target.require_yes_or_no(f"--rules {settings.rules}")
    schema = Schema(
        id_column,
        group_column=sampling.group_column,
        time_column=sampling.time_column,
        weight_column=sampling.weight_column,
    )
    confidence = ConfidenceScale(measured_from=EVEN if rules.confidence_cuts else None)
    return Crowd(uuid4().hex, settings, labels, schema, (), Trust({}), 0.5, confidence, target=target)


class Pipeline:
    """Trains the agents of any mix of learners. `progress` is told of each stage as it begins.

    With `measures_parties`, it also finds what each party is worth on the held-back rows.
    """

    def __init__(
        self,
        learners: Sequence[Learner],
        progress: Callable[[str], object] = lambda doing: None,
        walker: Walker = walk_here,
        measures_parties: bool = False,
    ) -> None:
        self._learners = learners
        self._progress = progress
        self._walker = walker
        self._measures_parties = measures_parties

    def train(self, crowd: Crowd, rows: OutOfFold) -> Trained:
        """Return the crowd with the learners' agents added. Those who see labels come last, and so can hear all."""
        newcomers = [agent for each in self._learners for agent in each.agents]
        crowd.settings.require_arena_for([*crowd.agents, *newcomers])
        if not crowd.agents:
            crowd = replace(crowd, target=crowd.target.fitted(rows.labels, rows.weights))
        trained = None
        for sees_labels in (False, True):
            learners = [each for each in self._learners if each.sees_labels == sees_labels and each.agents]
            if learners:
                with suppress(NoAgentLeftError):
                    trained = self._add(learners, crowd, rows, trained.without if trained else {})
                    crowd, rows = trained.crowd, trained.out_of_fold
        if trained is None:
            raise NoAgentLeftError("Training stopped, and the crowd is as it was.")
        return trained

    def _add(
        self, learners: Sequence[Learner], crowd: Crowd, rows: OutOfFold, without: Mapping[str, Floats]
    ) -> Trained:
        """Train one group of learners. `without` is that of the group before."""
        sees_labels = learners[0].sees_labels
        stages = Stages(learners, crowd, rows if sees_labels else None, self._progress, self._walker)
        runs_twice = not rows.is_holdout_final
        doing, version = ("Holdout run:", "") if runs_twice else ("Learning", stages.version)
        holdout = stages.run(doing, rows.holdout, version)
        without = _without_each(stages, holdout, rows.scored, without) if self._measures_parties else {}
        if runs_twice:
            final = stages.run("Learning", rows.final, stages.version)
        else:
            added = holdout.opinions[:, len(crowd.agents) :]
            final = Run(rows.final.folds, np.concatenate([rows.final.opinions, added], axis=1))
        crowd, rows, excluded = stages.crowd, replace(rows, holdout=holdout, final=final), stages.excluded
        trained = (
            remove_agents(replace(crowd, intervals=None), rows, excluded)
            if excluded
            else fit_trust(crowd, rows)
        )
        stay = [agent.name not in excluded for agent in crowd.agents]
        without = {party: said[:, stay] for party, said in without.items()}
        return replace(trained, crowd=with_absences(trained.crowd, trained.holdout, without), without=without)


def _without_each(
    stages: Stages, holdout: Run, scored: Bools, earlier: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Return the opinions on the scored rows without each party of this training.

    The crowd's other parties can't be measured: those who heard them no longer have the models of their holdout run.
    """
    held_back, without = holdout.folds == HELD_BACK, {}
    parties = [agent.party or agent.name for agent in stages.newcomers if agent.name not in stages.excluded]
    for party in dict.fromkeys([*earlier, *parties]):
        opinions = holdout.opinions[..., held_back]
        if party in earlier:
            opinions[:, : earlier[party].shape[1], scored[held_back]] = earlier[party]
        without[party] = stages.rethink_without(party, opinions)[..., scored[held_back]]
    return without


def fit_trust(crowd: Crowd, rows: OutOfFold) -> Trained:
    """Fit the trust, and the confidence levels or the intervals, of a crowd whose agents have all been trained."""
    target, rules = crowd.target, rules_of(crowd)
    mean = target.average(target.encode(rows.labels), rows.weights)
    crowd = replace(crowd, base_rate=float(target.figures(np.reshape(mean, (*target.shape, 1)))[0][0]))
    crowd = replace(crowd, trust=_trust(crowd, rows, rows.holdout))
    holdout = holdout_run(replace(crowd, intervals=None), rows, rows.scored)
    trust = crowd.trust if rows.is_holdout_final else _trust(crowd, rows, rows.final)
    confidence = replace(crowd.confidence, cuts=rules.confidence_cuts or confidence_cuts(holdout))
    crowd = replace(crowd, trust=trust, confidence=confidence)
    if len(dropped := rules.excluded(crowd)) == len(crowd.agents):
        raise InputError(f"Every agent was {dropped.popitem()[1]}. Try the default rules.")
    return Trained(with_intervals(crowd, rows, holdout), rows, holdout)


def remove_agents(crowd: Crowd, rows: OutOfFold, names: Sequence[str]) -> Trained:
    """Return the crowd without these agents. Those who listened to them estimate what they would have said."""
    stay = [agent.name not in names for agent in crowd.agents]
    agents = tuple(agent for agent in crowd.agents if agent.name not in names)
    if not agents:
        raise InputError("That would leave the crowd with no agents.")
    holdout, final = (Run(run.folds, run.opinions[:, stay]) for run in (rows.holdout, rows.final))
    columns = tuple(crowd.columns_for(agents))
    profiles = {
        each.name: crowd.schema.profiles[each.name] for each in columns if each.name in crowd.schema.profiles
    }
    rest = replace(crowd.with_schema(columns=columns, profiles=profiles), agents=agents)
    trained = fit_trust(rest, replace(rows, holdout=holdout, final=final))
    return replace(trained, crowd=with_removal(trained.crowd, crowd, rows, names, trained.holdout))


def _trust(crowd: Crowd, rows: OutOfFold, run: Run) -> Trust:
    """Fit the trust to the run's opinions, with the aggregator's last stage if some agent never saw a label.

    Second thoughts that learn from exact labels leave that stage nothing to find.
    """
    unseen = unseen_rows(crowd, run)
    known = run.opinions[..., unseen], rows.labels[unseen], rows.weights[unseen]
    trust = rules_of(crowd).first_trust(crowd, *known)
    if trust.pool is None or len(crowd.saw_labels) == len(crowd.agents):
        return trust
    return replace(trust, last_stage=fit_last_stage(trust.pool, *known, run.folds[unseen]))
