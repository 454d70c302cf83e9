"""`evaluate` with classes, numbers and weights."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

from tests.made_up.policies import QUESTIONS, policies
from tests.page_checks import alike, check_layout, is_on_first_screen
from tests.samples import loans
from wocbots import CrowdClassifier, CrowdRegressor

KNOWN, NEW, RATED = policies(600), policies(600, seed=1), ["age", "power", "area"]
NEW["stands_for"] = np.where(NEW["age"] > 0.5, 4, 1)
AGENTS = [["age", "area"], ["power"]]


@cache
def fitted(task):
    y = KNOWN[QUESTIONS[task]["target"]]
    if task == "multiclass":
        return CrowdClassifier(AGENTS, random_state=0, epochs=30).fit(KNOWN[RATED], y)
    crowd = CrowdRegressor(AGENTS, task=task, random_state=0, epochs=30)
    return crowd.fit(KNOWN[[*RATED, "years"]], y, exposure=QUESTIONS[task].get("exposure"))


@pytest.fixture
def files(tmp_path):
    def save(crowd, frame=NEW):
        if not (path := tmp_path / "a.crowd").exists():
            crowd.save(path)
        frame.to_csv(tmp_path / "new.csv", index=False)
        return path, tmp_path / "new.csv"

    return save


@pytest.fixture
def found(wocbots, files):
    def evaluate(task, *flags, frame=NEW):
        result = wocbots("evaluate", *files(fitted(task), frame), *flags, "--json")
        assert result.ok, result.error
        return json.loads(result.out)

    return evaluate


def test_classes_get_scikit_learns_weighted_scores_and_confusion_matrix(found):
    printed, crowd = found("multiclass", "--weight=stands_for"), fitted("multiclass")
    truth, called, weights = NEW["queue"], crowd.predict(NEW), {"sample_weight": NEW["stands_for"]}
    assert printed["measures"]["crowd"] == approx(
        {
            "d2": metrics.d2_log_loss_score(truth, crowd.predict_proba(NEW), **weights),
            "accuracy": metrics.accuracy_score(truth, called, **weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, called, **weights),
            "log_loss": metrics.log_loss(truth, crowd.predict_proba(NEW), **weights),
        }
    )
    assert printed["confusion"]["counts"] == metrics.confusion_matrix(truth, called, **weights).tolist()
    assert all(
        low < printed["measures"]["crowd"][name] < high for name, (low, high) in printed["intervals"].items()
    )
    assert printed["conclusion"]["advice"].startswith("The crowd is worth using on cases like these.")


@pytest.mark.parametrize(("task", "power"), [("regression", 0), ("poisson", 1), ("tweedie", 1.5)])
def test_numbers_get_scikit_learns_weighted_scores_and_deciles(found, task, power):
    printed, crowd, weights = found(task, "--weight=stands_for"), fitted(task), NEW["stands_for"]
    truth, said, years = NEW[QUESTIONS[task]["target"]], crowd.predict(NEW), NEW["years"] ** bool(power)
    ours, baseline = (
        metrics.mean_tweedie_deviance(truth, each, sample_weight=weights, power=power)
        for each in (said, years * (weights @ truth) / (weights @ years))
    )
    scores, top = printed["measures"]["crowd"], (said / years).rank() > 540
    assert scores["d2"] == approx(1 - ours / baseline)
    assert scores["interval_coverage"] == approx(
        np.average(truth.between(*crowd.predict_interval(NEW).T), weights=weights)
    )
    assert all(low < scores[name] < high for name, (low, high) in printed["intervals"].items())
    assert [each["rows"] for each in printed["deciles"]] == [60] * 10
    highest = printed["deciles"][-1]["calibration"]
    assert (highest["said"], highest["seen"]["value"]) == approx(
        [weights[top] @ each[top] / (weights[top] @ years[top]) for each in (said, truth)]
    )
    assert "worth using" in printed["conclusion"]["advice"]


def test_yes_or_no_weights_give_the_scores_of_repeated_rows_and_narrow_no_interval(wocbots, saved):
    frame = loans(1000, seed=1).assign(stands_for=lambda rows: np.where(rows["default"] == "no", 5, 1))
    weighted, repeated = (
        json.loads(wocbots("evaluate", *saved(frame=rows), "--id=id", "--by=job", "--json", *flags).out)
        for rows, flags in (
            (frame, ["--weight=stands_for"]),
            (frame.loc[frame.index.repeat(frame["stands_for"])], []),
        )
    )
    assert weighted["scores"] == approx(repeated["scores"] | {"rows": 1000})
    assert weighted["confusion"] == repeated["confusion"]
    assert all(
        weighted["intervals"][name] == approx(ends, abs=0.01) for name, ends in repeated["intervals"].items()
    )
    for ours, theirs in zip(weighted["breakdown"]["parts"], repeated["breakdown"]["parts"], strict=True):
        assert (ours["called"], ours["calibration"]["said"]) == approx(
            (theirs["called"], theirs["calibration"]["said"])
        )


@pytest.mark.parametrize("task", ["multiclass", "poisson"])
def test_an_agents_worth_is_the_same_left_out_or_removed(wocbots, found, tmp_path, task):
    whole, without = found(task), found(task, "--without=power")
    lost = whole["measures"]["crowd"]["d2"] - without["measures"]["crowd"]["d2"]
    assert without["left_out"]["adds"] == approx(lost) and without["left_out"]["adds_low"] > 0
    assert wocbots("remove", tmp_path / "a.crowd", "agent-02").ok
    comparison = found(task, "--release=1")["comparison"]
    assert comparison["conclusion"].startswith("Release 1 is better than release 2 in D²")
    assert comparison["differences"]["d2"]["difference"] == approx(lost, abs=0.03)


@pytest.mark.parametrize(
    ("task", "frame", "advice"),
    [
        ("multiclass", NEW.assign(queue=KNOWN["queue"]), "no better than guessing"),
        ("regression", NEW.assign(premium=KNOWN["premium"]), "no better than guessing"),
        ("poisson", NEW.assign(claims=0), "too few to judge by"),
        ("multiclass", NEW[:1], "too few to judge by"),
        ("tweedie", NEW.assign(**dict.fromkeys(RATED)), "gave no verdict on any"),
        ("multiclass", NEW.assign(**dict.fromkeys(RATED)), "gave no verdict on any"),
        ("tweedie", NEW.assign(cost=1.5 * NEW["cost"]), "But its predictions are off"),
        ("regression", NEW.assign(premium=NEW["premium"] + 40 * KNOWN["age"]), "Its intervals held only"),
    ],
)
def test_the_advice_names_what_is_wrong(found, task, frame, advice):
    assert advice in found(task, "--by=area", frame=frame)["conclusion"]["advice"]


def test_by_flags_the_part_that_drifted_and_not_one_that_happens_to_have_no_claim(found):
    frame = NEW.assign(branch=np.resize(["east", "west"], 600))
    frame.loc[frame["branch"] == "west", "cost"] *= 2
    frame.loc[frame.index[frame["cost"] == 0][:5], "branch"] = "new"
    parts = found("tweedie", "--by=branch", frame=frame)["breakdown"]["parts"]
    assert [each["name"] for each in parts if each["calibration"]["is_off"]] == ["west"]


def test_a_threshold_and_a_missing_exposure_are_refused(wocbots, files):
    crowd = fitted("poisson")
    assert "only for the task binary" in wocbots("evaluate", *files(crowd), "--threshold=0.3").error
    assert 'no column "years"' in wocbots("evaluate", *files(crowd, NEW.drop(columns="years"))).error


@pytest.mark.parametrize("task", ["multiclass", "tweedie"])
def test_the_report_opens_with_its_advice_and_fits_every_screen(wocbots, files, open_page, tmp_path, task):
    crowd, frame = fitted(task), pd.concat([NEW, NEW[:3].assign(age=np.nan, power=np.nan, area=None)])
    if task == "multiclass":
        crowd = CrowdClassifier(AGENTS, random_state=0, epochs=10).fit(
            KNOWN[RATED], KNOWN["queue"].map(alike)
        )
        frame["queue"] = frame["queue"].map(alike)
    result = wocbots("evaluate", *files(crowd, frame), "--by=area", "--report", tmp_path / "r.html")
    assert result.ok, result.error
    page = open_page(tmp_path / "r.html")
    assert "worth using" in page.text_content("#conclusion p") and is_on_first_screen(page, "#conclusion p")
    if task == "multiclass":
        matrix = page.text_content("[aria-label='The confusion matrix']")
        assert all(word in matrix for word in ("fast", "manual", "slow", "no verdict"))
    else:
        page.click("#deciles summary")
        assert page.locator("#deciles tbody tr").count() == 10
    check_layout(f"evaluate-{task}", page)


@pytest.mark.parametrize(
    ("task", "chart"),
    [("multiclass", "The confusion matrix"), ("regression", "The share of labels within their intervals")],
)
def test_a_report_has_the_chart_that_suits_its_task(wocbots, files, task, chart):
    assert f'aria-label="{chart}' in wocbots("evaluate", *files(fitted(task)), "--report=-").out
