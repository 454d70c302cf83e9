"""Taking agents through training, wherever they are: first a rehearsal for honest scores, then for good.

A first crowd and a newcomer take the same course. The agents already there only lend the opinions
they gave in their own training, so none of them is asked anything or changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from uuid import uuid4

import numpy as np

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.out_of_fold import OutOfFold, Run
from wocbots.crowd.pool import Pool
from wocbots.crowd.tally import PAPER_SURENESS
from wocbots.crowd.trust import Trust, first_record
from wocbots.crowd.weighing import fit_pool, listening_to, with_pool
from wocbots.errors import InputError
from wocbots.tables.arrays import Bools, Floats, Ints
from wocbots.tables.columns import Labels
from wocbots.training.holdout import HoldoutRun, sureness
from wocbots.training.stage_request import FOLDS, HELD_BACK, StageRequest, StageTrainer

FEWEST_OF_A_LABEL = 3
PLENTY_OF_ROWS = 15_000  # a tenth of these is hardly missed, so the crowd is trained once, without them
STAGES = ("first opinions", "second thoughts", "second thoughts again")


@dataclass(frozen=True)
class Trained:
    crowd: Crowd
    out_of_fold: OutOfFold
    rehearsal: HoldoutRun


def empty_crowd(settings: Settings, labels: Labels, id_column: str) -> Crowd:
    """A crowd with nobody in it yet."""
    return Crowd(
        uuid4().hex, settings, labels, id_column, (), (), Trust({}), base_rate=0.5, sureness=PAPER_SURENESS
    )


def deal_folds(
    crowd: Crowd,
    ids: Sequence[str],
    fingerprints: Ints,
    labels: Bools,
    weights: Floats | None = None,
    originals: Ints | None = None,
) -> OutOfFold:
    """The training rows dealt into folds, with no opinions on them yet. A copy goes where its original does."""
    random = np.random.default_rng(crowd.settings.seed)
    dealt, places = np.unique(np.arange(len(labels)) if originals is None else originals, return_inverse=True)
    count, plenty = FOLDS[crowd.settings.rules], len(dealt) >= PLENTY_OF_ROWS
    taught = _deal(labels[dealt], 10 if plenty else 5, random) > 0
    rehearsal = np.full(len(dealt), HELD_BACK, np.int8)
    rehearsal[taught] = _deal(labels[dealt][taught], count, random)
    final = rehearsal if plenty else _deal(labels[dealt], count, random)
    nobody = np.zeros((crowd.settings.stages, 0, len(labels)), np.float32)
    weights = np.ones(len(labels)) if weights is None else weights
    return OutOfFold(
        tuple(ids), fingerprints, labels, weights, Run(rehearsal[places], nobody), Run(final[places], nobody)
    )


def require_both_labels(labels: Labels, positive: Bools) -> None:
    for label, count in ((labels.positive, positive.sum()), (labels.negative, (~positive).sum())):
        if count < FEWEST_OF_A_LABEL:
            raise InputError(
                f'Too few rows of one class: {count} with "{label}" in "{labels.target}". '
                f"Training needs at least {FEWEST_OF_A_LABEL} of each label."
            )


def require_overlap(holder: str, held: Bools, out_of_fold: OutOfFold, near_misses: int) -> None:
    """Refuse a newcomer that holds too few of the training ids to learn from."""
    if min(out_of_fold.labels[held].sum(), (~out_of_fold.labels[held]).sum()) >= FEWEST_OF_A_LABEL:
        return
    problem = (
        f"{holder} holds only {held.sum():,} of the training ids, and needs {FEWEST_OF_A_LABEL} of each label."
        if held.any()
        else f"{holder} has no ids in common with the training rows."
    )
    raise InputError(
        f"{problem} {near_miss_hint(near_misses) or 'Check that both sides name the right id column.'}"
    )


def near_miss_hint(count: int) -> str:
    hint = 'differ only in leading zeros (007 and 7), letter case or a final ".0". Ids are matched as text'
    return f"{count:,} ids {hint}, so write them the same way on both sides." if count else ""


def run_pipeline(
    crowd: Crowd,
    out_of_fold: OutOfFold,
    newcomers: Sequence[Agent],
    classroom: StageTrainer,
    progress: Callable[[str], object] = lambda doing: None,
) -> Trained:
    """The crowd with the newcomers trained and added. `progress` is told of each stage as it begins."""
    version = uuid4().hex[:12]
    crowd = replace(crowd, agents=(*crowd.agents, *(replace(agent, version=version) for agent in newcomers)))
    crowd.settings.require_arena_for(crowd.agents)

    def teach(doing: str, run: Run, version: str) -> Run:
        opinions = np.pad(run.opinions, ((0, 0), (0, len(newcomers)), (0, 0)))
        for stage in range(len(opinions)):
            progress(f"{doing} {STAGES[stage]}")
            lesson = _lesson(crowd, out_of_fold, Run(run.folds, opinions[:stage]), version)
            opinions[stage, -len(newcomers) :] = classroom(lesson)
        return Run(run.folds, opinions)

    rehearsal = None if out_of_fold.is_rehearsal_final else teach("Rehearsing", out_of_fold.rehearsal, "")
    final = teach("Learning", out_of_fold.final, version)
    return fit_trust(crowd, replace(out_of_fold, rehearsal=rehearsal or final, final=final))


def fit_trust(crowd: Crowd, out_of_fold: OutOfFold) -> Trained:
    """Fit the trust and the confidence levels of a crowd whose agents have all given their evidence."""
    crowd = replace(crowd, base_rate=float(np.average(out_of_fold.labels, weights=out_of_fold.weights)))
    held_back = out_of_fold.rehearsal.folds == HELD_BACK
    rehearsal = HoldoutRun(
        replace(crowd, trust=_trust(crowd, out_of_fold, out_of_fold.rehearsal)),
        out_of_fold.rehearsal.opinions[..., held_back],
        out_of_fold.labels[held_back],
    )
    trust = (
        rehearsal.crowd.trust
        if out_of_fold.is_rehearsal_final
        else _trust(crowd, out_of_fold, out_of_fold.final)
    )
    if trust.pool:
        return Trained(replace(crowd, trust=trust, sureness=sureness(rehearsal)), out_of_fold, rehearsal)
    if len(trust.suspended) == len(crowd.agents):
        raise InputError(
            "No agent reached 50% accuracy, so paper rules drop them all. Try the default rules."
        )
    return Trained(replace(crowd, trust=trust), out_of_fold, rehearsal)


def dismiss(crowd: Crowd, out_of_fold: OutOfFold, names: Sequence[str]) -> Trained:
    """The crowd without these agents. Those who listened to them estimate what they would have said."""
    stay = [agent.name not in names for agent in crowd.agents]
    agents = tuple(agent for agent in crowd.agents if agent.name not in names)
    if not agents:
        raise InputError("That would leave the crowd with no agents.")
    rehearsal, final = (
        Run(run.folds, run.opinions[:, stay]) for run in (out_of_fold.rehearsal, out_of_fold.final)
    )
    crowd = replace(crowd, agents=agents, columns=tuple(crowd.columns_for(agents)))
    return fit_trust(crowd, replace(out_of_fold, rehearsal=rehearsal, final=final))


def _deal(labels: Bools, piles: int, random: np.random.Generator) -> Ints:
    """A pile for each row, with each label's rows dealt out in turn from pile 0."""
    dealt = np.zeros(len(labels), np.int8)
    for side in (labels, ~labels):
        dealt[side] = random.permutation(int(side.sum())) % piles
    return dealt


def _lesson(crowd: Crowd, out_of_fold: OutOfFold, so_far: Run, version: str) -> StageRequest:
    settings, stage = crowd.settings, len(so_far.opinions)
    labels = np.where(so_far.folds == HELD_BACK, np.nan, out_of_fold.labels)
    lesson = StageRequest(
        version,
        stage,
        settings.rules,
        settings.seed,
        settings.epochs,
        labels,
        so_far.folds,
        out_of_fold.weights,
    )
    if not stage:
        return lesson
    listening = listening_to(_pool(crowd, out_of_fold, so_far))
    return replace(lesson, listening=listening, heard=listening.hear(so_far.opinions))


def _pool(crowd: Crowd, out_of_fold: OutOfFold, run: Run) -> Pool:
    taught, names = run.folds != HELD_BACK, tuple(agent.name for agent in crowd.agents)
    return fit_pool(names, run.opinions[..., taught], out_of_fold.labels[taught], out_of_fold.weights[taught])


def _trust(crowd: Crowd, out_of_fold: OutOfFold, run: Run) -> Trust:
    names = tuple(agent.name for agent in crowd.agents)
    unseen = run.folds == 0 if crowd.settings.rules == "paper" else run.folds != HELD_BACK
    opinions, labels = run.opinions[..., unseen], out_of_fold.labels[unseen]
    records = {name: first_record(first, labels) for name, first in zip(names, opinions[0], strict=True)}
    if crowd.settings.rules == "deliberate":
        return with_pool(records, _pool(crowd, out_of_fold, run), opinions)
    dropped = "dropped for an accuracy under 50%"
    return Trust(
        {name: replace(each, suspended=dropped * (each.accuracy < 0.5)) for name, each in records.items()}
    )
