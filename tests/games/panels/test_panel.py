import numpy as np
import pandas as pd
import pytest

from wocbots.data.arrays import sigmoid
from wocbots.games.panels.panel import study_panels
from wocbots.games.panels.pooling import cross_validate, fit_pool

PEOPLE = ["echo 1", "echo 2", "echo 3", "echo 4", "expert", "guesser", "contrarian"]


def forecasts_and_outcomes(questions):
    """Four people repeat one weak source. The expert has a strong one; the contrarian reads a third backward."""
    rng = np.random.default_rng(0)
    outcomes = rng.uniform(size=questions) < 0.5
    weak, strong, third = (
        size * np.where(outcomes, 1, -1) + rng.normal(size=questions) for size in (0.3, 1.0, 0.6)
    )
    log_odds = np.column_stack([weak] * 4 + [strong, rng.normal(size=questions), -third])
    return sigmoid(log_odds + rng.normal(0, 0.3, log_odds.shape)), outcomes


def history(questions=200, still_open=0):
    forecasts, outcomes = forecasts_and_outcomes(questions)
    wide = pd.DataFrame(forecasts, columns=PEOPLE).assign(
        question=[f"q{number:03}" for number in range(questions)],
        outcome=np.where(np.arange(questions) < still_open, np.nan, outcomes),
    )
    return wide.melt(["question", "outcome"], var_name="forecaster", value_name="probability")


@pytest.fixture(scope="module")
def panel():
    (panel,) = study_panels(history(260, still_open=60).sample(frac=0.9, random_state=0))
    return panel


def test_trust_goes_to_what_a_person_adds(panel):
    trust = panel.forecasters["trust"]
    assert (trust.index[0], trust.index[-1]) == ("expert", "contrarian")
    assert trust["contrarian"] < 0
    assert trust.filter(like="echo").sum() < trust["expert"]


def test_those_who_share_a_source_are_grouped_and_those_who_are_merely_right_are_not(panel):
    assert sorted(panel.forecasters["group"].dropna().index) == PEOPLE[:4]
    assert panel.forecasters.loc["echo 1", "closest"].startswith("echo")


def test_score_foretells_how_the_pool_does_on_open_questions(panel):
    outcomes = forecasts_and_outcomes(260)[1][:60]
    pooled, mean = (((panel.open_questions[name] - outcomes) ** 2).mean() for name in ("pooled", "mean"))
    assert (pooled, mean) == pytest.approx((panel.score.pooled, panel.score.mean), abs=0.04)
    assert pooled < mean - 0.08


def test_cross_validation_never_sees_a_questions_own_outcome():
    forecasts, outcomes = forecasts_and_outcomes(30)
    flipped = outcomes ^ (np.arange(30) == 0)
    before, after = cross_validate(forecasts, outcomes), cross_validate(forecasts, flipped)
    assert before[0] == after[0]
    assert not np.allclose(before, after)


def test_trust_leaves_equal_weights_as_the_history_grows():
    forecasts, outcomes = forecasts_and_outcomes(200)
    spreads = [fit_pool(forecasts[:known], outcomes[:known]).weights.std() for known in (2, 20, 200)]
    assert spreads == sorted(spreads)


def test_team_with_no_history_gets_equal_trust_and_no_score():
    rows = {"question": "q", "forecaster": ["a", "b"], "probability": [0.9, 0.5], "outcome": np.nan}
    (panel,) = study_panels(pd.DataFrame(rows))
    assert (panel.score, panel.forecasters["trust"].tolist()) == (None, [1, 1])
    assert panel.open_questions.loc["q"].to_dict() == pytest.approx(
        {"answers": 2, "mean": 0.7, "pooled": 0.75}
    )


def test_lone_forecaster_with_one_kind_of_outcome_is_a_panel():
    (panel,) = study_panels(history(20).query("forecaster == 'expert'").assign(outcome=1.0, probability=0.6))
    assert panel.score.mean == pytest.approx(0.16)
    assert panel.score.pooled < 0.02


def test_score_does_not_depend_on_the_order_of_rows_or_the_case_of_a_question():
    rows = history(20)
    retyped = rows.sample(frac=1, random_state=0).replace({"question": {"q007": "Q007"}})
    assert study_panels(retyped)[0].score == study_panels(rows)[0].score


def test_people_with_no_question_in_common_are_separate_panels():
    one = history(20)
    other = history(30).assign(
        question=lambda rows: "x" + rows["question"], forecaster=lambda rows: "x" + rows["forecaster"]
    )
    panels = study_panels(pd.concat([one, other], ignore_index=True))
    assert [panel.resolved for panel in panels] == [20, 30]
    assert panels[0].score == study_panels(one)[0].score


def test_pool_beats_the_mean_on_the_science_panels(data):
    scores = [panel.score for panel in study_panels(pd.read_csv(data / "forecasts/forecasts_science.csv"))]
    assert len(scores) == 5
    assert np.mean([score.mean for score in scores]) == pytest.approx(0.171, abs=0.001)
    assert np.mean([score.pooled for score in scores]) <= 0.07


def test_pool_keeps_up_with_the_mean_on_the_short_basketball_panels(data):
    scores = [panel.score for panel in study_panels(pd.read_csv(data / "forecasts/forecasts_ncaa.csv"))]
    assert len(scores) == 9
    assert np.mean([score.pooled - score.mean for score in scores]) <= 0.006
