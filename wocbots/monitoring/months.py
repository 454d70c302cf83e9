"""Each month's figures, from its decisions and the outcomes that have come."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.registry import rules_of, unit_named
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import counted
from wocbots.monitoring.decision_log import Decided, DecisionLog, Month
from wocbots.monitoring.findings import with_findings
from wocbots.monitoring.report import COMPLETE, QUANTILES, Absence, Band, MonitorReport, Period
from wocbots.targets.measures import Figures, Truth
from wocbots.training.estimates import Estimate, mean_of, ratio_of, share_of
from wocbots.training.roc_auc import roc_auc, roc_auc_interval

BANDS = 5
FEWEST_IN_A_BAND = 10
FEWEST_FOR_A_REFERENCE = 100  # verdicts in the month that the others' predictions are compared with


def monitor_report(crowd: Crowd, log: DecisionLog) -> MonitorReport:
    """Return the report on the decisions of the question whose live release is `crowd`."""
    periods: list[Period] = []
    reference = None
    for month in log.months:
        decided = month.decided.take(~np.isnan(month.decided.figures[0]))
        period, ranked = _volume(month, decided), np.sort(decided.figures[0])
        if len(ranked):
            period = _with_outcomes(_with_predictions(period, crowd, decided, ranked), crowd, decided)
            if reference is not None:
                period = replace(period, psi=_stability_index(reference, ranked))
            elif len(ranked) >= FEWEST_FOR_A_REFERENCE:
                reference = ranked
        periods.append(with_findings(period, periods, crowd))
    target = crowd.target
    return MonitorReport(
        tuple(periods),
        crowd.question,
        crowd.labels.target,
        target.task,
        crowd.labels.positive,
        score="roc_auc" if target.has_threshold else "d2",
        quantity=unit_named(rules_of(crowd).unit).quantity if target.has_classes else "prediction",
        notes=tuple(_notes(log)),
    )


def _notes(log: DecisionLog) -> Iterator[str]:
    if log.passed_over:
        decisions = counted(log.passed_over, "decision")
        yield f"Left out: {decisions} by releases with other labels or rules than the live one."
    if log.held:
        yield (
            f"Held, and so perhaps wrong: {counted(log.held, 'outcome')}. These figures count held outcomes too. "
            "`wocbots status` says why they are held."
        )


def _volume(month: Month, decided: Decided) -> Period:
    releases = month.decided.releases
    absences = [
        Absence(name, month.away.get(name, 0), month.no_record.get(name, 0))
        for name in sorted({*month.away, *month.no_record})
    ]
    absences.sort(key=lambda each: -each.away - each.no_record)
    return Period(
        month.name,
        len(releases),
        len(releases) - len(decided.releases),
        int(releases.min()),
        int(releases.max()),
        month.absent,
        tuple(absences),
    )


def _with_predictions(period: Period, crowd: Crowd, decided: Decided, ranked: Floats) -> Period:
    quantiles = tuple(np.quantile(ranked, QUANTILES).tolist())
    period = replace(period, mean_prediction=float(ranked.mean()), quantiles=quantiles)
    if crowd.target.has_classes:
        shares = np.bincount(_classes_said(crowd, decided), minlength=len(crowd.labels.names)) / len(ranked)
        period = replace(period, verdicts=dict(zip(crowd.labels.names, shares.tolist(), strict=True)))
    if crowd.target.has_threshold and unit_named(rules_of(crowd).unit).is_probability:
        period = replace(period, expected_roc_auc=roc_auc(ranked, ranked))
    return period


def _classes_said(crowd: Crowd, decided: Decided) -> Ints:
    figure, *details = decided.figures
    if crowd.target.has_threshold:
        return (figure >= decided.thresholds).astype(int)
    return crowd.target.decision(figure, tuple(details))[0]


def _with_outcomes(period: Period, crowd: Crowd, decided: Decided) -> Period:
    known, target = decided.take(~np.isnan(decided.labels)), crowd.target
    if not len(known.labels):
        return period
    cases = _count_distinct(decided.cases)
    answered = cases if known is decided else _count_distinct(known.cases)
    groups = None if answered == len(known.cases) else np.unique(known.cases, return_inverse=True)[1]
    figure, *details = known.figures * (known.exposures / known.asked_exposures)
    figures, values = (figure, tuple(details)), target.typed(known.labels)
    happened = known.labels
    if target.has_classes and not target.has_threshold:
        happened = (_classes_said(crowd, known) == values).astype(np.float64)
    observed, share = _mean(happened, groups, target.has_classes), answered / cases
    period = replace(
        period,
        outcomes=len(values),
        known=share,
        complete=share >= COMPLETE,
        expected=float(figure.mean()),
        observed=float(happened.mean()),
        observed_low=observed.low if observed else None,
        observed_high=observed.high if observed else None,
        least=float(happened.mean() * share) if target.has_classes else None,
        most=float(happened.mean() * share + 1 - share) if target.has_classes else None,
        calibration=_bands(figure, happened, groups, target.has_classes),
        measures=target.measures(*figures, values, weights := np.ones(len(values))),
    )
    if (values == values[0]).all():
        return period
    truth = Truth(target, values, weights, known.exposures if crowd.labels.exposure else None)
    return _with_scores(period, figures, truth, groups)


def _with_scores(period: Period, figures: Figures, truth: Truth, groups: Ints | None) -> Period:
    ours, baseline = (truth.target.deviance(*each, truth.values) for each in (figures, truth.baseline()))
    if baseline.any():
        period = replace(period, d2=float(1 - ours.sum() / baseline.sum()))
    if unexplained := ratio_of(ours, baseline, groups):
        period = replace(period, d2_low=1 - unexplained.high, d2_high=min(1 - unexplained.low, 1))
    if not truth.target.has_threshold:
        return period
    low, high = roc_auc_interval(figures[0], truth.values, groups=groups) or (None, None)
    score = roc_auc(figures[0], truth.values.astype(np.float64))
    return replace(period, roc_auc=score, roc_auc_low=low, roc_auc_high=high)


def _bands(figure: Floats, happened: Floats, groups: Ints | None, is_share: bool) -> tuple[Band, ...]:
    if len(figure) < BANDS * FEWEST_IN_A_BAND:
        return ()
    places, bands = np.quantile(figure, np.arange(1, BANDS) / BANDS).searchsorted(figure), []
    for rows in (np.flatnonzero(places == place) for place in range(BANDS)):
        if len(rows) and (seen := _mean(happened[rows], None if groups is None else groups[rows], is_share)):
            bands.append(Band(len(rows), float(figure[rows].mean()), seen.value, seen.low, seen.high))
    return tuple(bands)


def _mean(happened: Floats, groups: Ints | None, is_share: bool) -> Estimate | None:
    return share_of(happened == 1, groups) if is_share else mean_of(happened, groups)


def _count_distinct(values: Ints) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(values))))


def _stability_index(reference: Floats, ranked: Floats) -> float:
    """Return the population stability index of sorted predictions, over the deciles of the sorted reference."""
    edges = reference[np.arange(1, 10) * len(reference) // 10]
    counts = (np.diff([0, *each.searchsorted(edges), len(each)]) + 0.5 for each in (reference, ranked))
    was, now = (each / each.sum() for each in counts)
    return float((now - was) @ np.log(now / was))
