"""How outcomes suspend agents and refit the weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.last_stage_fitting import reweigh_last_stage
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.pooling.pool import Pool
from wocbots.crowd.pooling.trust import Trust, count_right
from wocbots.crowd.pooling.weighing import reweigh, with_pool
from wocbots.crowd.rules.deliberate import plausibility
from wocbots.crowd.rules.deliberate.audit import Auditor, LabelledOpinions
from wocbots.crowd.rules.deliberate.second_thoughts import missed_someone
from wocbots.crowd.rules.outcomes import OutcomeLog, Reported
from wocbots.data.arrays import Bools

ROWS_WEIGHED = 20_000  # the most training rows, and the most outcomes, that weights are refitted to
ROWS_AUDITED = 500  # at a time, from the newest back
ROWS_TO_CLEAR = 200  # sound opinions since its last failed audit, after which an agent counts again


def labelled_opinions(crowd: Crowd, reports: Sequence[Reported]) -> LabelledOpinions:
    """Join the reports, oldest outcome first, and drop the rows on which no current model gave an opinion."""
    pool = crowd.trust.pool
    assert pool is not None
    opinions, counted, away, missed = [], [], [], []
    is_telling = np.isin(np.arange(len(pool.agents)), pool.with_everyone.telling)[:, None]
    for transcript in (each.transcript for each in reports):
        names = crowd.unchanged_since(transcript.context.roster)
        said = {name: each for name, each in transcript.by_author().items() if name in names}
        opinions.append(pool.line_up(said, transcript.rows))
        asked = np.array([[name in said] for name in pool.agents]).repeat(transcript.rows, axis=1)
        in_good_standing = np.array([[name not in transcript.context.suspended] for name in pool.agents])
        bore_on_it = ~np.isnan(opinions[-1][0]) | (asked & is_telling)
        counted.append(in_good_standing & bore_on_it)
        away.append(~asked)
        missing = [[missed_someone(name, crowd, transcript.context)] for name in pool.agents]
        missed.append(np.repeat(missing, transcript.rows, axis=1))
    joined = LabelledOpinions(
        np.concatenate(opinions, axis=-1),
        np.hstack(counted),
        np.hstack(away),
        np.hstack(missed),
        np.concatenate([each.labels / each.exposures for each in reports]),
        np.concatenate([np.broadcast_to(each.exposures, len(each.labels)) for each in reports]),
        np.concatenate([each.numbers for each in reports]),
        np.concatenate([each.decisions for each in reports]),
    )
    order = np.argsort(joined.numbers)
    answered = ~np.isnan(joined.opinions[0]).all(axis=0)
    known = joined.take(order[answered[order]])
    return replace(known, labels=crowd.target.typed(known.labels))


class Baseline:
    """What the training rows alone say of the agents. No outcome changes it."""

    def __init__(self, pool: Pool, out_of_fold: OutOfFold) -> None:
        sample = np.random.default_rng(0).permutation(len(out_of_fold.labels))[:ROWS_WEIGHED]
        opinions, labels = out_of_fold.final.opinions[..., sample], out_of_fold.labels[sample]
        exposures = np.ones(len(sample)) if out_of_fold.exposures is None else out_of_fold.exposures[sample]
        self.rows = plausibility.TrainedOn(opinions, labels, exposures)
        self.weights = out_of_fold.weights[sample]
        self.extreme_labels = np.array([(given := out_of_fold.given_labels).min(), given.max()])
        self.pool = reweigh(pool, opinions, labels, self.weights)
        self.auditor = Auditor(self.pool, *self.rows)


def reweighed(
    crowd: Crowd, baseline: Baseline, known: LabelledOpinions, log: OutcomeLog | None = None
) -> Trust:
    """Suspend those who fail their audit, and refit the weights to training and sound outcomes.

    If the `log` has new outcomes, they must be plausible.
    """
    is_judged = log and (log.added or log.corrected)
    if is_judged and not crowd.target.has_classes:
        plausibility.require_within_reach(known, baseline.extreme_labels)
    suspended, sound = _audit(baseline.auditor, known)
    excluded = [place for place, reason in suspended.items() if reason]
    if log and is_judged:
        _require_plausible(crowd, baseline, known, sound, excluded, log)

    trained_on, labels, exposures = baseline.rows
    opinions = np.concatenate([trained_on, sound.opinions], axis=-1)
    weights = np.append(baseline.weights, baseline.weights.mean() * sound.exposures / exposures.mean())
    away = np.pad(sound.away, ((0, 0), (len(labels), 0)))
    pool = reweigh(baseline.pool, opinions, labels := np.concatenate([labels, sound.labels]), weights, away)
    if last_stage := crowd.trust.last_stage:
        last_stage = reweigh_last_stage(last_stage, pool, opinions, labels, weights)
    records = {}
    for place, name in enumerate(pool.agents):
        outcomes, right = count_right(
            crowd.target.at_stage(known.opinions[:, place], 0), known.labels, crowd.target
        )
        record, reason = crowd.trust.records[name], suspended.get(place, "")
        records[name] = replace(record, outcomes=outcomes, right=right, suspended=reason)
    opinions[:, excluded], away[excluded] = np.nan, True
    return replace(with_pool(records, pool, opinions, away), last_stage=last_stage)


def _require_plausible(
    crowd: Crowd,
    baseline: Baseline,
    known: LabelledOpinions,
    sound: LabelledOpinions,
    suspects: Sequence[int],
    log: OutcomeLog,
) -> None:
    """Raise if the log's new outcomes must be held."""
    trained, training = baseline.pool, baseline.rows
    latest = known.take(is_new := _are_among(known, [*log.added, *log.corrected]))
    names = [trained.agents[place] for place in suspects]
    plausibility.require_not_swapped(latest, trained.log_odds(latest.opinions), names, crowd)
    is_added, words = _are_among(sound, log.added), plausibility.words_for_sides(crowd.labels)
    for expected, sides in zip(plausibility.expectations(trained, sound, training), words, strict=True):
        plausibility.require_both_sides(expected, sound.decisions, is_added, log.unreported, sides)
    if not crowd.target.has_classes:
        plausibility.require_same_scale(next(plausibility.expectations(trained, known, training)), is_new)


def _are_among(known: LabelledOpinions, reports: Sequence[Reported]) -> Bools:
    return np.isin(known.numbers, np.concatenate([[], *(each.numbers for each in reports)]))


def _audit(auditor: Auditor, known: LabelledOpinions) -> tuple[dict[int, str], LabelledOpinions]:
    """Return each agent's result on the newest rows that can judge it, and the opinions with suspect ones removed."""
    results: dict[int, str] = {}
    spoken = np.zeros(len(known.counted), int)
    opinions, away, sound = known.opinions.copy(), known.away.copy(), np.ones(len(known.labels), bool)
    for end in range(len(sound), 0, -ROWS_AUDITED):
        rows = slice(max(end - ROWS_AUDITED, 0), end)
        block = known.take(rows)
        suspects = auditor.suspects(block)
        spoken += (~np.isnan(block.opinions[0])).sum(axis=1)
        results = dict.fromkeys(np.flatnonzero(spoken >= ROWS_TO_CLEAR).tolist(), "") | suspects | results
        sound[rows] = ~block.counted[list(suspects)].any(axis=0)
        opinions[:, list(suspects), rows], away[list(suspects), rows] = np.nan, True
    return results, replace(known, opinions=opinions, away=away).take(sound)
