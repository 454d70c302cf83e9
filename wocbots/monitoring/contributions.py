"""How each agent does alone, and what each party adds, on the stored outcomes.

Both are measured on first opinions. The others' second thoughts echo a party, so they would hide its absence.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.outcomes import Reported
from wocbots.crowd.worth import Worth
from wocbots.data.arrays import Floats, Ints
from wocbots.targets.measures import Figures, Truth
from wocbots.training.estimates import main_score_difference
from wocbots.training.holdout import HoldoutRun
from wocbots.training.roc_auc import roc_auc

FEWEST_OUTCOMES = 30

Outcomes = Sequence[tuple[Crowd, Reported]]  # each with a release of the agents that gave its opinions


def agent_scores(live: Crowd, outcomes: Outcomes) -> dict[str, float]:
    """Return the main score of each agent's first opinions, on the outcomes that it had an opinion on."""
    said: dict[str, list[tuple[Reported, Figures]]] = defaultdict(list)
    for crowd, reported in outcomes:
        for name, figures in _first_verdicts(crowd, reported).items():
            said[name].append((reported, figures))
    scores = {}
    for name in (agent.name for agent in live.agents if agent.name in said):
        reports, parts = zip(*said[name], strict=True)
        figure, details = _joined(parts)
        if (spoke := ~np.isnan(figure)).sum() >= FEWEST_OUTCOMES:
            figures = figure[spoke], tuple(each[spoke] for each in details)
            scores[name] = _main_score(figures, _truth(live, reports).take(spoke))
    return {name: score for name, score in scores.items() if score is not None}


def party_worths(live: Crowd, outcomes: Outcomes) -> dict[str, Worth]:
    """Return each party's worth on its training's held-out rows and on the outcomes together.

    A party's worth depends on who else is there, so only decisions by a crowd of the same parties count.
    """
    alike = [(crowd, reported) for crowd, reported in outcomes if _parties(crowd) == _parties(live)]
    with_everyone, worths = [_verdicts(*each) for each in alike], {}
    for party in filter(live.agents_of, dict.fromkeys([*live.worths, *sorted(_parties(live))])):
        heard = [
            (reported, together, _verdicts(crowd, reported, party))
            for (crowd, reported), together in zip(alike, with_everyone, strict=True)
            if reported.transcript.counted().keys() & set(crowd.agents_of(party))
        ]
        if found := [each for each in (live.worths.get(party), _worth(live, heard)) if each]:
            worths[party] = sum(found[1:], found[0])
    return worths


def _worth(live: Crowd, heard: Sequence[tuple[Reported, Figures, Figures]]) -> Worth | None:
    if (count := sum(len(reported.labels) for reported, *_ in heard)) < FEWEST_OUTCOMES:
        return None
    reports, together, without = zip(*heard, strict=True)
    gain = main_score_difference(_joined(together), _joined(without), _truth(live, reports), _people(reports))
    return Worth(gain.difference, gain.low, gain.high, outcomes=count) if gain else None


def _verdicts(crowd: Crowd, reported: Reported, without: str = "") -> Figures:
    """Return the verdicts from the first opinions of those who counted, less one party."""
    transcript, first = reported.transcript, slice(crowd.target.outputs)
    opinions = np.full((len(transcript.opinions), len(crowd.agents), transcript.rows), np.nan, np.float32)
    counted, left_out = transcript.counted(), crowd.agents_of(without)
    for place, agent in enumerate(crowd.agents):
        if agent.name in counted:
            opinions[:, place] = 0 * counted[agent.name]
            opinions[first, place] = counted[agent.name][first]
        else:
            left_out.append(agent.name)
    exposures = np.asarray(reported.exposures) if crowd.labels.exposure else None
    run = HoldoutRun(
        replace(crowd, intervals=None), opinions, reported.labels, np.ones(transcript.rows), exposures
    )
    verdicts = run.tallied(left_out).verdicts
    return verdicts.probability, verdicts.details


def _first_verdicts(crowd: Crowd, reported: Reported) -> Mapping[str, Figures]:
    """Return what each agent would have predicted alone. The pool knows how far off centre its opinions run."""
    target, pool, found = crowd.target, crowd.trust.pool, {}
    for name, said in reported.transcript.by_author().items():
        scores = target.at_stage(said, 0)
        if pool:
            scores = scores - pool.neutral[pool.agents.index(name)][..., None] + pool.base
        figure, details = target.figures(target.mean(scores))
        found[name] = figure * reported.exposures, details
    return found


def _main_score(figures: Figures, truth: Truth) -> float | None:
    if truth.target.has_threshold:
        return roc_auc(figures[0], truth.values.astype(np.float64))
    return None if (parts := truth.unexplained(figures)) is None else 1 - float(parts.sum())


def _parties(crowd: Crowd) -> set[str]:
    return {agent.party for agent in crowd.agents if agent.party}


def _truth(live: Crowd, reports: Sequence[Reported]) -> Truth:
    labels: Floats = np.concatenate([each.labels for each in reports])
    exposures = np.hstack([each.exposures for each in reports]) if live.labels.exposure else None
    return Truth(live.target, live.target.typed(labels), np.ones(len(labels)), exposures)


def _people(reports: Sequence[Reported]) -> Ints:
    """Return a number for each outcome, which those of one id share."""
    places: dict[object, int] = {}
    return np.array(
        [places.setdefault(each or object(), len(places)) for report in reports for each in report.ids]
    )


def _joined(parts: Sequence[Figures]) -> Figures:
    figures, details = zip(*parts, strict=True)
    return np.concatenate(figures), tuple(map(np.concatenate, zip(*details, strict=True)))
