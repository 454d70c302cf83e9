import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import wocbots
from tests.made_up.policies import policies
from tests.samples import COLUMN_SETS, features, labels, loans, trained
from wocbots import CrowdClassifier, CrowdRegressor

NEW = features(loans(300, 1))
KNOWN, QUOTES, RATED = policies(600), policies(400, seed=1), ["age", "power", "area"]
NEEDS_SKILL = re.compile(r"_train\b|_classes\b|_weight")  # the other checks are of the interface alone
FOLDS_RULE_IT_OUT = "it shuffles the weighted rows, and folds are drawn by the rows' order"


def quick(**options):
    return CrowdClassifier(**{"agents": 2, "epochs": 30, "random_state": 0} | options)


def mean_auc(X, y):
    splits = (train_test_split(X, y, test_size=0.25, stratify=y, random_state=seed) for seed in range(5))
    return np.mean(
        [
            roc_auc_score(y1, CrowdClassifier(random_state=0).fit(X0, y0).predict_proba(X1)[:, 1])
            for X0, X1, y0, y1 in splits
        ]
    )


def test_the_public_names():
    assert sorted(wocbots.__all__) == [
        "AsyncClient",
        "Client",
        "CrowdClassifier",
        "CrowdRegressor",
        "WocbotsError",
    ]
    assert {"predict", "explain", "report_outcomes", "roster"} <= set(dir(wocbots.Client))


@pytest.mark.slow
def test_default_settings_on_cancer():
    assert mean_auc(*load_breast_cancer(return_X_y=True, as_frame=True)) >= 0.98


@pytest.mark.slow
def test_default_settings_on_movies(data):
    movies = pd.read_csv(data / "tables/movies.csv")
    assert mean_auc(movies.drop(columns=["id", "outcome"]), movies["outcome"]) >= 0.83


@pytest.mark.slow
def test_with_shuffled_labels_the_reported_auc_is_chance():
    X, y = load_breast_cancer(return_X_y=True)
    shuffles = (np.random.default_rng(seed).permutation(y) for seed in range(20))
    assert np.mean(
        [CrowdClassifier(4, random_state=0).fit(X, each).scores_.roc_auc for each in shuffles]
    ) == approx(0.5, abs=0.03)


@parametrize_with_checks(
    [quick(epochs=20), CrowdRegressor(2, epochs=20, random_state=0)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{each}_data": FOLDS_RULE_IT_OUT for each in ("dense", "sparse")
    },
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator if NEEDS_SKILL.search(repr(check)) else clone(estimator).set_params(epochs=2))


def test_it_works_in_a_pipeline_under_cross_validation_and_search():
    X, y = load_breast_cancer(return_X_y=True)
    assert (
        cross_val_score(make_pipeline(StandardScaler(), quick()), X, y, cv=2, scoring="roc_auc").min() > 0.97
    )
    assert GridSearchCV(quick(), {"agents": [1, [[9], [11]]]}, cv=2).fit(X, y).best_params_ == {"agents": 1}


def test_columns_are_matched_by_name_in_pandas_and_polars():
    expected = trained().predict_proba(NEW)
    assert np.array_equal(trained().predict_proba(NEW.iloc[:, ::-1].assign(extra=1)), expected)
    assert np.array_equal(trained().predict_proba(pl.from_pandas(NEW)), expected)
    with pytest.raises(ValueError, match=r'has no column "income"\. Did you mean "incomes"'):
        trained().predict(NEW.rename(columns={"income": "incomes"}))


@pytest.mark.parametrize(
    "pair", [(0, 1), (2, -7), (False, True), ("0", "1"), ("stays", "leaves"), (1.0, 2.0)]
)
def test_any_two_labels_come_back_as_they_were_also_from_a_file(pair, tmp_path):
    frame = loans(200)
    y = np.array(pair)[labels(frame).astype(int)]
    crowd = quick().fit(features(frame), y)
    crowd.save(tmp_path / "a.crowd")
    loaded = CrowdClassifier.load(tmp_path / "a.crowd")
    assert (
        loaded.predict(NEW).tolist() == crowd.predict(NEW).tolist()
        and loaded.classes_.dtype.kind == y.dtype.kind
    )
    assert (
        np.array_equal(loaded.predict_proba(NEW), crowd.predict_proba(NEW))
        and loaded.scores_ == crowd.scores_
    )


def test_the_same_seed_gives_the_same_crowd():
    frame = loans(200)
    one, same, other = (
        quick(random_state=seed).fit(features(frame), labels(frame)).predict_proba(NEW) for seed in (1, 1, 2)
    )
    assert np.array_equal(one, same) and not np.allclose(one, other)


def test_a_row_with_no_verdict_gets_the_base_rate_and_a_warning():
    with pytest.warns(UserWarning, match=r"1 rows have no verdict .* agent-01 \(blank cells\)"):
        assert trained().predict_proba(pd.DataFrame(None, [0], NEW.columns))[0, 1] == approx(
            labels(loans()).mean()
        )


def test_unseen_categories_are_counted():
    with pytest.warns(UserWarning, match='3 cells of "job" held a category that training never met'):
        trained().predict(NEW[:3].assign(job="astronaut"))


def test_class_and_sample_weights_move_the_probabilities():
    frame = loans(400)
    X, y = features(frame), labels(frame)
    heavy, weighted = (
        quick(agents=COLUMN_SETS, class_weight={True: 4, False: 1}).fit(X, y),
        quick(agents=COLUMN_SETS).fit(X, y, 1 + 3 * y),
    )
    assert np.array_equal(heavy.predict_proba(NEW), weighted.predict_proba(NEW))
    assert heavy.predict_proba(NEW)[:, 1].mean() > y.mean() + 0.15


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_three_rows_of_a_class_are_enough_and_two_are_not(rules):
    X = np.r_[0:3, 10:13][:, None].astype(float)
    assert quick(rules=rules, epochs=100).fit(X, [0, 0, 0, 1, 1, 1]).predict([[0], [12]]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="Too few rows of one class: 2"):
        quick().fit(X, [0, 0, 0, 0, 1, 1])


def test_a_loaded_crowd_takes_an_arrays_columns_in_their_first_order(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 4))
    crowd = quick(agents=[[2], [0, 1]], epochs=np.int64(30)).fit(X, X[:, 0] + X[:, 2] > 0)
    crowd.save(tmp_path / "a.crowd")
    assert np.array_equal(CrowdClassifier.load(tmp_path / "a.crowd").predict_proba(X), crowd.predict_proba(X))


def test_copies_of_a_row_do_not_flatter_the_scores():
    def reported(seed):
        X, y = np.random.default_rng(seed).normal(size=(150, 8)), np.arange(150) < 40
        rows = np.r_[:150, np.tile(np.arange(40), 5)]
        return CrowdClassifier(4, random_state=0).fit(X[rows], y[rows]).scores_.roc_auc

    assert np.mean([reported(seed) for seed in range(6)]) == approx(0.5, abs=0.1)


def test_a_column_that_is_the_label_draws_a_warning():
    with pytest.warns(UserWarning, match='"default" alone gives the label away'):
        quick(epochs=1).fit(loans(200).drop(columns="id"), labels(loans(200)))


@pytest.mark.parametrize("options", [{"agents": []}, {"agents": 2.5}, {"epochs": 2.5}, {"rules": "papr"}])
def test_a_wrong_parameter_is_a_value_error(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        quick(**options).fit(NEW, np.arange(300) % 2)


@pytest.mark.parametrize("names", [("fast", "manual", "slow"), (10, 9, -1)])
def test_three_classes_come_back_as_they_were_also_from_a_file(names, tmp_path):
    known, renamed = policies(2000), dict(zip(("fast", "manual", "slow"), names, strict=True))
    y, truth = (each["queue"].map(renamed) for each in (known, QUOTES))
    crowd = quick().fit(known[RATED], y)
    crowd.save(tmp_path / "a.crowd")
    loaded = CrowdClassifier.load(tmp_path / "a.crowd")
    assert loaded.classes_.tolist() == sorted(names) and loaded.score(QUOTES, truth) > 0.7
    assert np.array_equal(loaded.predict_proba(QUOTES), crowd.predict_proba(QUOTES))
    assert loaded.measures_ == crowd.measures_ and not hasattr(loaded, "scores_")
    with pytest.warns(UserWarning, match="no verdict"):
        shares = loaded.predict_proba(pd.DataFrame(None, [0], RATED))[0]
    assert shares == approx(y.value_counts(normalize=True).sort_index().to_numpy())
    with pytest.raises(ValueError, match=r"CrowdClassifier\.load"):
        CrowdRegressor.load(tmp_path / "a.crowd")


def test_a_heavier_class_of_three_is_called_more_often():
    plain, heavy = (
        quick(class_weight=weights).fit(KNOWN[RATED], KNOWN["queue"]).predict(QUOTES)
        for weights in (None, {"slow": 5})
    )
    assert (heavy == "slow").mean() > (plain == "slow").mean() + 0.1


def test_counts_follow_their_exposure_also_from_a_file(tmp_path):
    crowd = CrowdRegressor(2, task="poisson", random_state=0, epochs=30, range=(0, 50))
    crowd.fit(KNOWN[[*RATED, "years"]], KNOWN["claims"], exposure="years").save(tmp_path / "a.crowd")
    loaded = CrowdRegressor.load(tmp_path / "a.crowd")
    assert (loaded.task, loaded.range) == ("poisson", (0, 50)) and loaded.measures_ == crowd.measures_
    assert {name for agent in loaded.crowd_.agents for name in agent.columns} == set(RATED)
    counts, (lower, upper) = loaded.predict(QUOTES), loaded.predict_interval(QUOTES).T
    assert np.array_equal(counts, crowd.predict(QUOTES[RATED], exposure=QUOTES["years"]))
    assert counts.sum() == approx(QUOTES["claims"].sum(), rel=0.1)
    assert QUOTES["claims"].between(lower, upper).mean() == approx(0.9, abs=0.06)
    assert float(loaded.explain(QUOTES[:1]).prediction) == approx(counts[0])
    assert set(loaded.predict_reasons(QUOTES, 1).ravel()) >= {"age", "power"}
    with pytest.warns(UserWarning, match="an exposure of 1"):
        assert loaded.predict(QUOTES[RATED]) * QUOTES["years"].to_numpy() == approx(counts)
    with pytest.warns(UserWarning, match="no verdict"):
        blank = loaded.predict(pd.DataFrame(None, [0], RATED), exposure=[2])
    assert blank == approx([2 * KNOWN["claims"].sum() / KNOWN["years"].sum()])
    with pytest.raises(ValueError, match=r"CrowdRegressor\.load"):
        CrowdClassifier.load(tmp_path / "a.crowd")


@pytest.mark.parametrize(
    ("estimator", "y", "more", "message"),
    [
        (quick(costs=(5, 1)), KNOWN["queue"], {}, "Only binary"),
        (quick(rules="paper"), KNOWN["queue"], {}, "Only binary"),
        (quick(), np.arange(600) % 21, {}, "21 classes"),
        (CrowdRegressor(task="poison"), KNOWN["claims"], {}, 'Did you mean "poisson"'),
        (CrowdRegressor(task="binary"), KNOWN["claims"], {}, "use `CrowdClassifier`"),
        (CrowdRegressor(task="poisson"), KNOWN["premium"], {}, "a count is a whole number"),
        (CrowdRegressor(task="tweedie"), -KNOWN["cost"], {}, "can't be negative"),
        (
            CrowdRegressor(task="tweedie"),
            KNOWN["cost"],
            {"exposure": np.zeros(600)},
            "An exposure is above 0",
        ),
        (CrowdRegressor(), KNOWN["cost"], {"exposure": KNOWN["years"]}, "poisson or tweedie"),
        (CrowdRegressor(), KNOWN["queue"], {}, "could not convert string"),
    ],
)
def test_labels_that_dont_suit_the_estimator_are_refused(estimator, y, more, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(KNOWN[RATED], y, **more)
