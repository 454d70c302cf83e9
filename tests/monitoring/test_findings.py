"""What monitoring warns of, and what it refuses to conclude from the outcomes that come first."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tests.monitoring.stored_months import known_only, month, report_on
from wocbots.reports.monitor.tables import monitor_text


def test_honest_months_have_no_warning_and_their_intervals_hold_the_truth():
    (truth,), periods = report_on(month(0, 200_000)).periods, report_on(*map(month, range(1, 101))).periods
    assert not any(each.warnings or each.notes for each in periods)
    for name in ("roc_auc", "d2", "observed"):
        held = [low < getattr(truth, name) < high for _, low, high in (each.score(name) for each in periods)]
        assert 0.88 <= np.mean(held) < 1
    assert truth.expected_roc_auc == approx(truth.roc_auc, abs=0.005)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"extra_risk": 0.6}, "run too low"),
        ({"extra_risk": -0.8}, "run too high"),
        ({"signal": 0.4, "extra_risk": 0.5}, "The ROC AUC fell"),
        ({"shift": 1}, "spread unlike those of 2030-01"),
    ],
)
def test_each_kind_of_trouble_has_its_own_warning(change, words):
    (warning,) = report_on(month(0), month(1), month(2, **change)).periods[-1].warnings
    assert words in warning


def test_defaults_that_are_reported_first_do_not_pass_for_the_month():
    whole = month(1)
    report = report_on(month(0), known_only(whole, (whole.labels == 1) | (whole.cases < 100)))
    early = report.periods[-1]
    assert early.observed > 0.6 and not early.complete and not early.warnings
    assert (early.least, early.most) == approx((whole.labels.mean(), early.least + 1 - early.known))
    assert "provisional" in monitor_text(report) and "Outcomes have come for only 16% of" in early.notes[0]


def test_an_incomplete_month_is_blamed_for_what_no_awaited_outcome_could_undo():
    bad = month(1, extra_risk=1.5)
    (warning,) = report_on(known_only(bad, bad.labels == 1)).periods[0].warnings
    assert "run too low" in warning and f"will average at least {bad.labels.mean():.1%}" in warning


def test_a_month_with_no_outcome_one_label_or_no_verdict_says_so():
    rows = month(0)
    undecided = replace(known_only(rows, False), figures=np.nan * rows.figures)
    report = report_on(known_only(rows, False), replace(rows, labels=0 * rows.labels), undecided, month(1, 1))
    awaited, alike, silent, lone = report.periods
    assert (awaited.outcomes, awaited.roc_auc, awaited.notes) == (0, None, ("No outcome has come yet.",))
    assert (alike.roc_auc, alike.observed) == (None, 0) and "Every outcome is the same" in alike.notes[0]
    assert (silent.no_verdict, silent.mean_prediction, lone.warnings) == (2000, None, ())
    assert "nan" not in monitor_text(report)


def test_a_case_that_was_asked_about_three_times_awaits_one_outcome():
    rows = month(0, 600)
    (period,) = report_on(known_only(replace(rows, cases=rows.cases // 3), rows.cases % 3 == 2)).periods
    assert (period.decisions, period.outcomes, period.known, period.complete) == (600, 200, 1, True)
