"""A crowd learns what real columns hold, and gives the same answer however they are written later."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from wocbots import CrowdClassifier
from wocbots.data.arrays import sigmoid
from wocbots.data.labels.values import parse_labels
from wocbots.errors import InputError
from wocbots.learners.encoders import fit_encoder

pytestmark = pytest.mark.filterwarnings("error")

ROWS, PAST = 3000, 2000
LARGEST = np.finfo(float).max


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fitted(X, log_odds, **settings):
    """A crowd of one agent, the later rows' labels, and the best ROC AUC that can be had on them."""
    y = np.random.default_rng(1).random(ROWS) < sigmoid(log_odds)
    crowd = CrowdClassifier(1, random_state=0, **settings).fit(X[:PAST], y[:PAST])
    return crowd, y[PAST:], roc_auc_score(y[PAST:], np.asarray(log_odds)[PAST:])


def chances(crowd, X):
    return crowd.predict_proba(X[PAST:])[:, 1]


def assert_learns(X, log_odds, **settings):
    crowd, y, best = fitted(X, log_odds, **settings)
    assert roc_auc_score(y, chances(crowd, X)) > best - 0.02
    return crowd


def saved(crowd, tmp_path):
    crowd.save(tmp_path / "c.crowd")
    return CrowdClassifier.load(tmp_path / "c.crowd")


def test_flags_and_labels_are_the_same_as_booleans_and_as_numbers(random, tmp_path):
    flags = pd.DataFrame({"a": random.random(ROWS) < 0.4, "b": random.integers(0, 2, ROWS)})
    crowd = saved(assert_learns(flags, 2 * flags.a - 2 * flags.b), tmp_path)
    swapped = flags.astype({"a": int, "b": bool})
    assert np.array_equal(chances(crowd, swapped), chances(crowd, flags))
    assert parse_labels(pd.DataFrame({"target": ["1", "0"]}), crowd.crowd_.labels).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("dtype", "kind"), [("boolean", "b"), ("Int64", "i"), ("bool[pyarrow]", "b"), (object, "b")]
)
def test_nullable_labels_come_back_as_they_were(dtype, kind):
    X = np.arange(40.0)[:, None]
    crowd = CrowdClassifier(1, epochs=1).fit(X, pd.Series(X[:, 0] % 3 == 0).astype(dtype))
    assert crowd.predict(X).dtype.kind == kind


@pytest.mark.parametrize("wild", [[LARGEST, LARGEST], [LARGEST, -LARGEST], [1e160], [999_999_999_999]])
def test_a_few_wild_cells_leave_a_column_in_use(random, tmp_path, wild):
    X = pd.DataFrame({"ratio": random.normal(size=ROWS)})
    log_odds = 2 * X.ratio
    X.loc[: len(wild) - 1, "ratio"] = wild
    crowd = assert_learns(X, log_odds)
    (model,) = crowd._runner.models.values()
    assert model.encoders["ratio"].deviation == pytest.approx(1, abs=0.1)
    assert np.array_equal(saved(crowd, tmp_path).predict_proba(X), crowd.predict_proba(X))


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=30), st.booleans())
def test_any_finite_numbers_give_finite_inputs(numbers, with_labels):
    cells = np.array(numbers)
    encoder = fit_encoder(cells, np.arange(len(cells)) % 2 == 0, with_labels)
    assert np.isfinite(encoder.encode(np.append(cells, [LARGEST, -LARGEST, 0, 5e-324]))).all()


def test_an_agent_with_no_finite_opinion_stops_the_training(random, monkeypatch):
    monkeypatch.setattr("wocbots.learners.encoders._mean_and_deviation", lambda *_: (np.nan, 1.0))
    X = pd.DataFrame({"ratio": random.normal(size=ROWS)})
    with pytest.raises(InputError, match='no finite opinion on some rows of "ratio"'):
        fitted(X, X.ratio, epochs=1)


def test_codes_in_digits_are_learned_one_by_one_and_known_without_their_zeros(random):
    codes, place = random.choice(np.arange(1000, 30_000), 40, replace=False), random.integers(0, 40, ROWS)
    log_odds = 1.5 * random.normal(size=40)[place]
    padded = pd.DataFrame({"area": [f"{code:05}" for code in codes[place]]})
    crowd = assert_learns(padded, log_odds)
    assert np.array_equal(chances(crowd, padded.astype(int)), chances(crowd, padded))
    assert_learns(codes[place, None], log_odds, kinds={0: "category"})


def test_the_region_na_is_no_blank(random, tmp_path):
    which = random.integers(0, 3, ROWS)
    X = pd.DataFrame(
        {"region": pd.Categorical.from_codes(which - 1, ["NA", "EU"]), "noise": random.random(ROWS)}
    )
    crowd = saved(assert_learns(X, np.array([2, -2, 0])[which]), tmp_path)
    blank, named = crowd.predict_proba(pd.DataFrame({"region": [None, "NA"], "noise": 0.5}))[:, 1]
    assert (blank, named) == pytest.approx(sigmoid([2, -2]), abs=0.05)


@pytest.mark.parametrize(
    ("risk", "days", "cycles"),
    [
        (lambda at: 2 * (at.hour < 6) + 2 * (at.day_of_week >= 5) - 1, 300, ["day", "week"]),
        (lambda at: 3 * (at.day >= 28) - 1, 300, ["month"]),
        (lambda at: 1.5 * np.cos(2 * np.pi * at.day_of_year / 365), 1500, ["year"]),
    ],
)
def test_the_cycles_of_a_timestamp_carry_on_into_later_rows(random, tmp_path, risk, days, cycles):
    at = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(random.integers(0, days * 1440, ROWS)), "min")
    X = pd.DataFrame({"at": at})
    crowd = assert_learns(X, risk(at))
    (model,) = crowd._runner.models.values()
    assert [each.cycle for each in model.encoders["at"].cycles] == cycles
    loaded = saved(crowd, tmp_path)
    for written in (at.strftime("%b %d, %Y %I:%M %p"), at.as_unit("s").asi8, at.to_julian_date() - 2415018.5):
        assert chances(loaded, pd.DataFrame({"at": written})) == pytest.approx(chances(crowd, X), abs=1e-6)


def test_times_of_day_and_durations_are_learned(random):
    minutes = random.integers(0, 30 * 1440, ROWS)
    night = 3 * (minutes % 1440 < 360) - 1
    assert_learns(pd.DataFrame({"since": pd.to_timedelta(minutes, "min")}), night)
    assert_learns(pd.DataFrame({"clock": pd.to_datetime(minutes, unit="m").strftime("%I:%M %p")}), night)


def test_sparse_matrices_give_what_dense_ones_do(random):
    dense = random.normal(size=(ROWS, 3)) * (random.random((ROWS, 3)) < 0.5)
    expected = chances(fitted(dense, dense[:, 0], epochs=1)[0], dense)
    for X in (
        sparse.csr_matrix(dense),
        sparse.csc_array(dense),
        pd.DataFrame(dense).astype(pd.SparseDtype(float, 0)),
    ):
        assert np.array_equal(chances(fitted(X, dense[:, 0], epochs=1)[0], X), expected)


def test_object_arrays_and_lists_give_what_their_frame_does(random):
    X = pd.DataFrame({"job": random.choice(["cook", "clerk", None], ROWS), "pay": random.normal(size=ROWS)})
    log_odds = X.pay + 2 * (X.job == "cook")
    expected = chances(fitted(X, log_odds, epochs=1)[0], X)
    for plain in (X.to_numpy(), X.to_numpy().tolist()):
        assert np.array_equal(chances(fitted(plain, log_odds, epochs=1)[0], plain), expected)


@pytest.mark.parametrize("names", [["pay", "age"], ["x0", "x1"], None])
def test_a_loaded_crowd_has_the_feature_names_that_it_had(random, tmp_path, names):
    X = random.normal(size=(ROWS, 2))
    crowd = saved(fitted(pd.DataFrame(X, columns=names) if names else X, X[:, 0], epochs=1)[0], tmp_path)
    assert list(getattr(crowd, "feature_names_in_", [])) == (names or [])


def test_a_crowd_whose_fit_failed_is_not_fitted(random):
    X = pd.DataFrame({"pay": random.normal(size=ROWS)})
    for crowd in (CrowdClassifier(), fitted(X, X.pay, epochs=1)[0]):
        with pytest.raises(InputError, match="Too few rows"):
            crowd.fit(X[:4], ["a", "b", "a", "b"])
        with pytest.raises(NotFittedError):
            crowd.predict(X)
