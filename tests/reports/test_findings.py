"""What `evaluate` concludes, counts and breaks down."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

from tests.e2e.games.pages import look
from tests.samples import features, labels, loans, trained
from wocbots.reports.evaluation.breakdown import parts_by
from wocbots.reports.evaluation.yes_or_no import saving_of
from wocbots.training.estimates import mean_of, share_of


@pytest.fixture
def found(wocbots, saved):
    def evaluate(frame, *flags, rules="deliberate"):
        result = wocbots("evaluate", *saved(rules, frame), *flags, "--json")
        assert result.ok, result.error
        return json.loads(result.out)

    return evaluate


def unanswerable(frame, rows):
    frame = frame.astype({"age": float})
    frame.loc[frame.index[:rows], features(frame).columns] = np.nan
    return frame


def test_a_row_with_no_verdict_is_never_right(found):
    frame = loans(300, seed=1)
    rest, whole = found(frame[100:]), found(unanswerable(frame, 100))
    assert whole["scores"]["undecided"] == 100
    assert whole["scores"]["accuracy"] == approx(rest["scores"]["accuracy"] * 200 / 300)
    assert whole["scores"]["precision"] == approx(rest["scores"]["precision"])
    positives = int(labels(frame[:100]).sum())
    undecided = {"undecided_positives": positives, "undecided_negatives": 100 - positives}
    assert whole["confusion"] == rest["confusion"] | undecided
    assert "will need deciding some other way" in whole["conclusion"]["advice"]
    nothing = found(unanswerable(frame, 300), "--threshold", 0.1)["scores"]
    assert [nothing[each] for each in ("accuracy", "balanced_accuracy", "recall")] == [0, 0, 0]


def test_log_loss_is_scikit_learns_even_for_unanimous_votes(found):
    frame = loans(300, seed=1)
    votes = trained("paper").predict_proba(features(frame))[:, 1]
    assert (votes == ~labels(frame)).any()
    assert found(frame, rules="paper")["scores"]["log_loss"] == approx(metrics.log_loss(labels(frame), votes))


def test_confusion_counts_and_the_saving_are_those_at_the_threshold(found):
    frame = loans(600, seed=1)
    printed, truth = found(frame, "--threshold", 0.2), labels(frame)
    (right_no, alarms), (misses, right_yes) = metrics.confusion_matrix(
        truth, trained().predict_proba(features(frame))[:, 1] >= 0.2
    )
    assert list(printed["confusion"].values()) == [right_yes, misses, 0, alarms, right_no, 0]
    assert all(low < printed["scores"][name] < high for name, (low, high) in printed["intervals"].items())
    saving = 1 - (4 * misses + alarms) / (~truth).sum()
    conclusion = printed["conclusion"]
    assert not conclusion["is_warning"]
    assert "worth using" in conclusion["advice"]
    assert "as much as 4 false alarms" in conclusion["findings"][2]
    assert f'cost {saving:.0%} less than calling every row "yes"' in conclusion["findings"][2]


def test_a_crowd_no_better_than_guessing_gets_a_warning_first(wocbots, saved):
    frame = loans(300, seed=1).assign(default=loans(300, seed=2)["default"])
    result = wocbots("evaluate", *saved(frame=frame))
    assert result.out.startswith("Don't rely on these verdicts")
    assert "Warning: the crowd is no better than guessing" in result.notes


@pytest.mark.parametrize(
    ("frame", "flags", "advice"),
    [
        (loans(15, seed=1), (), "too few to judge by"),
        (loans(), (), "trained on some"),
        (loans(300, seed=1), ("--threshold", 0.9999), 'doesn\'t clearly beat calling them all "no"'),
    ],
)
def test_no_approval_rests_on_a_poor_test_or_a_poor_threshold(found, frame, flags, advice):
    conclusion = found(frame, *flags)["conclusion"]
    assert conclusion["is_warning"]
    assert advice in conclusion["advice"]


def test_a_threshold_that_calls_nearly_every_row_positive_is_not_approved_for_lack_of_misses(found):
    frame = loans(300, seed=1)
    printed = found(frame, "--threshold", np.sort(trained().predict_proba(features(frame))[:, 1])[8])
    assert printed["confusion"]["misses"] == 0 < printed["confusion"]["true_negatives"]
    assert 'doesn\'t clearly beat calling them all "yes"' in printed["conclusion"]["advice"]


@pytest.mark.parametrize(("miss_cost", "departures"), [(1, 10), (5, 15), (20, 40), (50, 200)])
def test_a_threshold_that_saves_nothing_seldom_seems_to(miss_cost, departures):
    random, rows = np.random.default_rng(0), np.arange(1000)
    departs = rows < departures
    chance = np.where(departs, 1 / (1 + miss_cost), 0.6)
    lows = [
        saving_of(departs, random.random(1000) < chance, True, miss_cost, rows, np.ones(1000)).low
        for _ in range(300)
    ]
    assert np.mean(np.array(lows) > 0) <= 0.04


def test_rows_with_no_verdict_at_all_get_no_roc_auc(found):
    frame = unanswerable(loans(300, seed=1), 100).assign(branch=np.repeat(["closed", "open"], [100, 200]))
    closed, opened = found(frame, "--by", "branch")["breakdown"]["parts"]
    assert closed["roc_auc"] is None and opened["roc_auc"]["value"] > 0.7
    conclusion = found(frame[:100])["conclusion"]
    assert "gave no verdict on any" in conclusion["advice"] and "ranks" not in str(conclusion["findings"])


def test_a_share_of_the_votes_is_not_called_a_probability(wocbots, saved, tmp_path):
    crowd, table = saved("paper")
    text = wocbots("evaluate", crowd, table, "--by", "job", "--report", tmp_path / "r.html").out
    assert wocbots("outcomes", crowd, table, "--id", "id").ok
    for shown in (text, (tmp_path / "r.html").read_text(), wocbots("decisions", crowd).out):
        assert "share of the votes" in shown and "probabilit" not in shown.lower()


@pytest.mark.parametrize(
    ("names", "in_order"),
    [
        (["Jan", "apr", "August", "Sept.", "dec"], True),
        (["Mon", "Thursday", "Fri", "Sun"], True),
        (["Jan", "Feb", "Mar", "Apr", "Dec", "9", "unknown"], True),
        (["April", "Bob", "March"], False),
        (["week 2", "week 9", "week 10"], False),
    ],
)
def test_months_weekdays_and_numbered_names_keep_their_order(names, in_order):
    parts = parts_by(pd.DataFrame({"by": names[::-1]}), "by")
    assert (list(parts.cells.names[: len(names)]), parts.in_order) == (names, in_order)


def test_bands_of_big_numbers_have_different_names():
    names = parts_by(pd.DataFrame({"by": 10**9 + np.arange(100)}), "by").cells.names
    assert names[:2] == ("1,000,000,000 to 1,000,000,019", "1,000,000,020 to 1,000,000,039")


def test_an_id_that_comes_five_times_narrows_no_interval(found):
    frame = loans(200, seed=1)
    once, repeated = (found(each, "--id", "id")["intervals"] for each in (frame, pd.concat([frame] * 5)))
    assert all(repeated[name] == approx(once[name], abs=0.002) for name in once)


@pytest.mark.parametrize("estimate", [mean_of, share_of])
def test_intervals_on_grouped_rows_hold_the_truth_about_95_times_in_100(estimate):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(60), 8)
    samples = (random.random(480) < random.beta(0.6, 1.4, 60)[groups] for _ in range(600))
    found = [estimate(hits.astype(float) if estimate is mean_of else hits, groups) for hits in samples]
    assert 0.92 <= np.mean([each.low <= 0.3 <= each.high for each in found]) <= 0.98


def test_by_gives_each_months_rates_and_flags_the_one_that_drifted(wocbots, saved, open_page, tmp_path):
    frame = loans(1200, seed=1).assign(applied=np.tile(["2031-01-31", "2030-12-01", "2031-02-07"], 400))
    frame.loc[frame["applied"].eq("2031-02-07") & (frame["age"] % 3 == 0), "default"] = "yes"
    result = wocbots(
        "evaluate", *saved(frame=frame), "--by", "Applied", "--json", "--report", tmp_path / "r.html"
    )
    printed = json.loads(result.out)
    parts = {each["name"]: each for each in printed["breakdown"]["parts"]}
    assert list(parts) == ["2030-12", "2031-01", "2031-02"]
    assert [each["calibration"]["is_off"] for each in parts.values()] == [False, False, True]
    rows, january = frame[::3], parts["2031-01"]
    chance, truth = trained().predict_proba(features(rows))[:, 1], labels(rows)
    assert (january["calibration"]["said"], january["calibration"]["seen"]["value"]) == approx(
        (chance.mean(), truth.mean())
    )
    assert [january[each] for each in ("called", "recall", "false_alarms")] == approx(
        [(chance >= 0.5)[among].mean() for among in (slice(None), truth, ~truth)]
    )
    assert january["roc_auc"]["value"] == approx(metrics.roc_auc_score(truth, chance))
    for screen in ("desktop", "phone"):
        page = open_page(tmp_path / "r.html", screen)
        assert page.text_content("h1 + #conclusion p") == printed["conclusion"]["advice"]
        assert "the probabilities are off in 2031-02" in page.text_content("#conclusion")
        assert page.locator(".breakdown.scores td:first-child").all_text_contents() == list(parts)
        look("evaluate-by", page)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["North", " north", None, "East"], ["North", "North", "(blank)", "East"]),
        ([10, 9, None], ["10", "9", "(blank)"]),
        (["2030-01-31", None, "2030-02-01"], ["2030-01", "(blank)", "2030-02"]),
        (range(100), [f"{each // 20 * 20} to {each // 20 * 20 + 19}" for each in range(100)]),
        (
            ["a", "a", *(f"b{each:02}" for each in range(41))],
            ["a", "a", *(f"b{each:02}" for each in range(38)), *["(3 others)"] * 3],
        ),
        ([None, None], ["(blank)"] * 2),
    ],
    ids=["text", "numbers", "dates", "bands", "many", "blank"],
)
def test_any_column_divides_the_rows_into_a_few_named_parts(cells, names):
    parts = parts_by(pd.DataFrame({"by": cells}), "by").cells
    assert [parts.names[code] for code in parts.codes] == names


def test_by_needs_a_column_that_is_there(wocbots, saved):
    assert 'Did you mean "job"?' in wocbots("evaluate", *saved(), "--by", "jop").error
