"""Outcomes that are one-sided or swapped are stored, and change nothing that is live until the picture is whole."""

import numpy as np
import pytest

from tests.samples import labels, loans, round_of, trained
from wocbots.client.local import LocalCrowd
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin

PAST, FRESH = loans(3000, 1), loans(1000, 2)
DEFAULTS, REPAID = PAST[labels(PAST)], PAST[~labels(PAST)]


def crowd_that_decided(path, rows):
    trained().save(path)
    decide(path, rows)
    return LocalCrowd(path)


def decide(path, rows):
    transcript, tallied = round_of(trained()._runner, rows)
    with at_rest.writing(path) as file, file.transaction():
        file.decisions.add(1, rows["id"].tolist(), transcript, tallied.verdicts.probability, Origin("web"))


@pytest.fixture
def crowd(location):
    return crowd_that_decided(location, PAST)


def report(crowd, rows):
    return crowd.report_outcomes(rows[["id", "default"]], id_column="id")


def swapped(rows):
    return rows.assign(default=np.where(labels(rows), "no", "yes"))


def mean_probability(crowd):
    return crowd.predict(FRESH).probability.mean()


@pytest.mark.parametrize(("first", "second", "common"), [(DEFAULTS, REPAID, "yes"), (REPAID, DEFAULTS, "no")])
def test_one_side_waits_for_the_other_and_then_both_count(crowd, first, second, common):
    before = mean_probability(crowd)
    receipt = report(crowd, first)
    assert (receipt.new, receipt.release) == (
        len(first),
        0,
    ) and f'more of them are "{common}"' in receipt.held
    assert report(crowd, second[: len(second) // 2]).held and report(crowd, first[:1]).held
    assert mean_probability(crowd) == before and crowd.status().outcomes > len(first)

    receipt = report(crowd, second)
    assert (receipt.held, receipt.release, receipt.live) == ("", 2, True)
    assert crowd.status().members[0].record.outcomes == len(PAST)
    assert mean_probability(crowd) == pytest.approx(labels(FRESH).mean(), abs=0.02)


def test_defaults_that_come_a_few_at_a_time_are_held_however_long_the_honest_history(crowd):
    assert report(crowd, PAST[:2500]).live
    error, late = abs(mean_probability(crowd) - labels(FRESH).mean()), PAST[2500:][labels(PAST[2500:])]
    receipts = [report(crowd, late[start : start + 8]) for start in range(0, 120, 8)]
    assert receipts[0].live and receipts[-1].held and report(crowd, late).held
    assert abs(mean_probability(crowd) - labels(FRESH).mean()) < error + 0.01


def test_the_last_repayments_count_although_they_have_one_label(crowd):
    assert report(crowd, PAST.drop(REPAID.index[::5])).live
    assert report(crowd, REPAID[::5][10:]).live


def test_a_real_change_of_the_rate_counts_once_every_decision_has_its_outcome(location):
    recession = PAST.drop(REPAID.index[len(REPAID) // 3 :])
    assert report(crowd_that_decided(location, recession), recession).live


def test_a_real_change_that_has_counted_holds_up_no_later_report(location):
    recession, later = PAST[:2000].drop(REPAID.index[200:], errors="ignore"), PAST[2000:]
    crowd = crowd_that_decided(location, FRESH)
    assert report(crowd, FRESH[:20]).live
    decide(location, recession)
    assert report(crowd, recession).live
    decide(location, later)
    assert report(crowd, later[::10]).live


def test_a_lender_may_report_only_on_those_whom_it_approved(crowd):
    approved = PAST[crowd.predict(PAST).probability < 0.3]
    receipts = [report(crowd, approved[start : start + 300]) for start in range(0, len(approved), 300)]
    assert all(each.live and not each.suspended for each in receipts)


@pytest.mark.parametrize("rows", [100, 1500])
def test_swapped_labels_suspend_nobody_and_count_once_corrected(crowd, rows):
    assert report(crowd, PAST[2000:]).live
    before = mean_probability(crowd)
    receipt = report(crowd, swapped(PAST[:rows]))
    assert "swapped" in receipt.held and not receipt.suspended and mean_probability(crowd) == before
    receipt = report(crowd, PAST[:rows])
    assert (receipt.corrected, receipt.held, receipt.live, receipt.suspended) == (rows, "", True, {})


def test_an_honest_report_does_not_cover_for_a_swapped_one(crowd):
    assert report(crowd, swapped(PAST[2500:])).held and report(crowd, PAST[:1000]).held
    assert report(crowd, PAST[2500:]).live


def test_held_outcomes_stay_out_of_a_release_that_changes_the_agents(crowd):
    report(crowd, DEFAULTS)
    crowd.remove("agent-01")
    assert mean_probability(crowd) == pytest.approx(labels(FRESH).mean(), abs=0.03)


def test_the_newest_outcomes_are_a_fair_sample_in_whatever_order_they_were_reported(crowd, monkeypatch):
    monkeypatch.setattr("wocbots.crowd.rules.deliberate.rules.ROWS_WEIGHED", 500)
    assert report(crowd, DEFAULTS).held and report(crowd, REPAID).live
    assert mean_probability(crowd) == pytest.approx(labels(FRESH).mean(), abs=0.03)


@pytest.mark.parametrize("expired", [100, 2900])
def test_outcomes_stay_held_when_a_retention_deletes_their_decisions(location, expired):
    crowd = crowd_that_decided(path := location, PAST[:expired])
    decide(path, PAST[expired:])
    assert report(crowd, DEFAULTS[:-1]).held
    with at_rest.writing(path) as file, file.transaction():
        file.erasure.erase(range(1, expired + 1))
    assert report(crowd, DEFAULTS[-1:]).held


def test_held_outcomes_expire_by_age_like_any_other(crowd, location):
    assert report(crowd, DEFAULTS).held
    with at_rest.reading(location) as file:
        assert len(file.outcomes.due("9999", None, len(PAST))) == len(DEFAULTS)
