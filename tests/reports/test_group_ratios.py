"""`evaluate --by`: several columns, and each group's rates as ratios to the largest group's."""

import json

import numpy as np
import pytest
from pytest import approx

from tests.page_checks import check_layout
from tests.reports.test_task_scores import NEW, fitted
from tests.samples import features, labels, loans, trained
from wocbots.training.estimates import ratio_between, share_of

ROWS = loans(900, seed=1).assign(band=lambda rows: np.where(rows["age"] < 35, "young", "older"))


def ratios(printed, column):
    (found,) = (each for each in printed["breakdowns"] if each["column"] == column)
    return found["reference"], {part["name"]: part["ratios"] for part in found["parts"]}


def test_each_column_gives_ratios_of_the_selection_and_error_rates(wocbots, saved):
    flags = *saved(frame=ROWS), "--by=band", "--by=job", "--by=BAND"
    printed = json.loads(wocbots("evaluate", *flags, "--json").out)
    assert [each["column"] for each in printed["breakdowns"]] == ["band", "job"]
    reference, found = ratios(printed, "band")
    called, truth, young = trained().predict(features(ROWS)) == "yes", labels(ROWS), ROWS["band"] == "young"
    for name, hits, among in [
        ("selection_rate", called, True),
        ("false_positive_rate", called, ~truth),
        ("false_negative_rate", ~called, truth),
    ]:
        ratio = found["young"][name]
        assert ratio["value"] == approx(hits[young & among].mean() / hits[~young & among].mean())
        assert ratio["low"] < ratio["value"] < ratio["high"]
        assert found["older"][name]["value"] == 1
    assert reference == "older" and found["young"]["selection_rate"]["low"] > 1
    text = wocbots("evaluate", *flags).out
    assert (
        text.count("As ratios to") == 2
        and f"young  {found['young']['selection_rate']['value']:.2f} (" in text
    )


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("multiclass", ["error_rate", *(f'called "{name}"' for name in sorted(set(NEW["queue"])))]),
        ("poisson", ["mean_prediction", "mean_label", "mean_absolute_error"]),
    ],
)
def test_other_tasks_compare_what_was_predicted_and_the_errors(wocbots, tmp_path, task, names):
    (crowd := fitted(task)).save(tmp_path / "a.crowd")
    NEW.assign(strong=(strong := NEW["power"] > NEW["power"].quantile(0.7)).map(str)).to_csv(
        tmp_path / "new.csv"
    )
    printed = wocbots("evaluate", tmp_path / "a.crowd", tmp_path / "new.csv", "--by=strong", "--json").out
    found = max(ratios(json.loads(printed), "strong")[1].items())[1]
    assert list(found) == names
    said = crowd.predict(NEW)
    above, below = (said != NEW["queue"], np.ones(len(NEW))) if task == "multiclass" else (said, NEW["years"])
    means = [above[rows].sum() / below[rows].sum() for rows in (strong, ~strong)]
    assert found[names[0]]["value"] == approx(means[0] / means[1])


@pytest.mark.parametrize(("rows", "rate"), [(30, 0.05), (200, 0.4)])
def test_a_ratios_interval_holds_the_truth_nineteen_times_in_twenty(rows, rate):
    random = np.random.default_rng(0)
    found = [
        ratio_between(share_of(random.random(rows) < rate), share_of(random.random(400) < 0.25))
        for _ in range(400)
    ]
    assert 0.92 <= np.mean([each.low <= rate / 0.25 <= each.high for each in found]) <= 0.985


def test_there_is_no_ratio_to_a_rate_of_zero_or_of_no_rows():
    some, none = share_of(np.arange(50) < 9), share_of(np.zeros(50, bool))
    assert ratio_between(some, none) is None and ratio_between(share_of(np.zeros(0, bool)), some) is None
    assert (found := ratio_between(none, some)).value == found.low == 0 < found.high


def test_the_page_has_a_table_of_ratios_for_each_column(wocbots, saved, open_page, tmp_path):
    assert wocbots(
        "evaluate", *saved(frame=ROWS), "--by=band", "--by=job", "--report", tmp_path / "r.html"
    ).ok
    page = open_page(tmp_path / "r.html")
    assert [each.locator("tbody tr").count() for each in page.locator(".ratios").all()] == [1, 3]
    check_layout("evaluate-ratios", page, widths=(390,))
