"""A party's having no record of a row is news, and its being away is not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.samples import round_of
from wocbots import CrowdClassifier
from wocbots.crowd.answers import Batch
from wocbots.crowd.explain.explanation import explain
from wocbots.crowd.explain.reasons import reasons_for, reasons_of
from wocbots.crowd.pooling.confidence import ACCURACY_OF_LEVELS, NEVER, tightened
from wocbots.crowd.rules.deliberate.revision import Baseline, labelled_opinions, reweighed
from wocbots.crowd.rules.deliberate.second_thoughts import heard_before
from wocbots.crowd.rules.outcomes import Reported
from wocbots.data.arrays import logit, sigmoid
from wocbots.data.columns.parsing import parse
from wocbots.reports.explanation.page import explanation_page

COLUMNS = [["income", "age"], ["score", "debts"], ["spend", "visits"]]
LENDER, BUREAU, SHOP = PARTIES = "agent-01", "agent-02", "agent-03"
LACKED = ["the risky", "the safe", "low scores", "low incomes", "the unpredictable"]


def applicants(lacked, rows, seed):
    """Their columns, whether they default, and whom the bureau has no record of."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 6)), columns=np.ravel(COLUMNS))
    risk = -1.3 - 0.8 * frame.income - 1.5 * frame.score + 0.6 * frame.spend + 0.5 * frame.age * frame.score
    cause = {"low scores": frame.score, "low incomes": frame.income}.get(lacked, random.normal(size=rows))
    unheld = np.array(cause + 0.5 * random.normal(size=rows) < -0.5)
    changed = {"the risky": risk + 2, "the safe": risk - 1.5, "the unpredictable": 0.2}.get(lacked, risk)
    frame.loc[unheld, COLUMNS[1]] = np.nan
    return frame, random.random(rows) < sigmoid(np.where(unheld, changed, risk)), unheld


@cache
def fitted(lacked):
    frame, labels, _ = applicants(lacked, 16_000, 0)
    return CrowdClassifier(COLUMNS, random_state=0).fit(frame, labels)


def verdicts(lacked, frame, without=()):
    return round_of(fitted(lacked)._runner, frame, without)[1].verdicts


@pytest.mark.parametrize("lacked", LACKED)
def test_the_mean_probability_is_the_true_rate_among_those_whom_a_party_lacks(lacked):
    frame, labels, unheld = applicants(lacked, 20_000, 1)
    for without in ((), [LENDER], [SHOP]):
        probability = verdicts(lacked, frame, without).probability
        for rows in (unheld, ~unheld):
            assert probability[rows].mean() == approx(labels[rows].mean(), abs=0.03)


@pytest.mark.parametrize("lacked", LACKED)
@pytest.mark.parametrize("down", [[LENDER], [BUREAU], [SHOP], [BUREAU, SHOP]])
def test_an_outage_shifts_no_one_and_each_level_keeps_its_accuracy(lacked, down):
    frame, labels, _ = applicants(lacked, 20_000, 1)
    given = verdicts(lacked, frame, down)
    assert given.probability.mean() == approx(labels.mean(), abs=0.03)
    assert_levels_hold(given, labels)


def assert_levels_hold(given, labels):
    right = (given.probability >= 0.5) == labels
    for level, accuracy in enumerate(ACCURACY_OF_LEVELS):
        rows = right[given.level == level]
        assert rows.sum() >= accuracy * len(rows) - 2 * np.sqrt(len(rows) * accuracy * (1 - accuracy))
    assert (given.level < 3).sum() > 1000  # so that the levels were put to the test


def test_having_no_record_has_a_share_and_being_away_has_none():
    runner, (frame, _, unheld) = fitted("the risky")._runner, applicants("the risky", 20, 1)
    shares = []
    for without in ((), [BUREAU]):
        story = explain(runner.crowd, round_of(runner, frame[unheld][:1], without)[0], 0, "")
        assert story.total == approx(logit(story.probability), abs=1e-6)
        assert story.base == approx(logit(runner.crowd.base_rate), abs=0.01)
        shares.append(story.agents[1].share)
    assert shares[0] > 0.5 and shares[1] == 0


def test_the_page_and_the_reasons_show_what_having_no_record_counted_for():
    frame, _, unheld = applicants("the risky", 20, 1)
    runner, row = fitted("the risky")._runner, frame[unheld][:1].assign(income=0.0, spend=0.0)
    transcript = runner.hold_round(Batch(1, (), parse(row, runner.crowd.schema.columns), reasons=1))
    story = explain(runner.crowd, transcript, 0, "")
    assert f"{story.agents[1].share:+.3f}" in explanation_page(story)
    assert reasons_of(reasons_for(runner.crowd, transcript, 0.3, 1), 0) == ("score, debts: left blank",)


def test_levels_hold_where_an_agent_abstains_that_never_did_in_training():
    frame, labels, _ = applicants("the unpredictable", 20_000, 1)
    assert_levels_hold(verdicts("the unpredictable", frame.assign(income=np.nan, age=np.nan)), labels)


def test_gaps_at_random_count_for_nothing():
    assert not fitted("anyone").crowd_.trust.pool.missingness.any()


def test_a_listener_learns_nothing_of_whom_a_party_that_refuses_it_holds():
    runner, (frame, _, unheld) = fitted("the risky")._runner, applicants("the risky", 20, 1)
    lacked, heard = frame[unheld], []
    for rows in (lacked, lacked.assign(score=1.0, debts=0.0)):
        transcript = round_of(runner, rows)[0]
        refused = replace(transcript, context=replace(transcript.context, refused_by={SHOP: (BUREAU,)}))
        groups = heard_before(1, runner.crowd, refused)
        heard.append({name: group.by(name) for group in groups for name in group.places})
    assert np.array_equal(heard[0][SHOP], heard[1][SHOP])
    assert not np.allclose(heard[0][LENDER], heard[1][LENDER])


def test_a_saved_crowd_gives_the_same_verdicts_for_any_roster(tmp_path):
    fitted("the risky").save(tmp_path / "loans.crowd")
    runner, frame = CrowdClassifier.load(tmp_path / "loans.crowd")._runner, applicants("the risky", 200, 1)[0]
    for without in ((), [BUREAU]):
        loaded, given = round_of(runner, frame, without)[1].verdicts, verdicts("the risky", frame, without)
        assert loaded.probability == approx(given.probability, abs=1e-9)
        assert np.array_equal(loaded.level, given.level)


def trust_after(frame, labels, without=()):
    classifier, numbers = fitted("the risky"), np.arange(len(frame))
    transcript = round_of(classifier._runner, frame, without)[0]
    known = labelled_opinions(classifier.crowd_, [Reported(0, transcript, [], numbers, numbers, labels)])
    return reweighed(
        classifier.crowd_, Baseline(classifier.crowd_.trust.pool, classifier._out_of_fold), known
    )


def worth_of_no_record(trust):
    return np.diff(trust.pool.missingness[:, 1]).item()


def test_outcomes_from_an_outage_do_not_count_as_rows_that_the_party_lacks():
    frame, labels, _ = applicants("the risky", 10_000, 2)
    trust, before = trust_after(frame, labels, [BUREAU]), fitted("the risky").crowd_.trust
    assert not trust.suspended
    assert worth_of_no_record(trust) == approx(worth_of_no_record(before), abs=0.15)


def test_outcomes_change_what_having_no_record_is_worth():
    frame, labels, unheld = applicants("the risky", 10_000, 2)
    trust = trust_after(frame, labels | (unheld & (np.arange(len(frame)) % 3 == 0)))
    assert not trust.suspended
    assert worth_of_no_record(trust) > worth_of_no_record(fitted("the risky").crowd_.trust) + 0.1


def test_a_party_that_falsely_claims_to_have_no_record_is_suspended():
    frame, labels, _ = applicants("the risky", 500, 2)
    assert not trust_after(frame, labels).suspended
    assert list(trust_after(frame.assign(score=np.nan, debts=np.nan), labels).suspended) == [BUREAU]


def test_a_cut_is_raised_only_as_far_as_its_rows_fall_short():
    sure = np.repeat([0.97, 0.9, 0.86, 0.75], 20)
    right = np.concatenate([np.arange(20) >= wrong for wrong in (4, 0, 20, 2)])
    assert tightened((0.95, 0.85, 0.7), sure[60:], right[60:]) == (0.95, 0.85, 0.7)
    assert tightened((0.95, 0.85, 0.7), sure[:40], np.zeros(40, bool)) == (NEVER, NEVER, NEVER)
    assert tightened((0.95, 0.85, 0.7), sure[20:60], right[20:60]) == (0.95, 0.9, 0.9)
