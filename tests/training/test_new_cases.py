"""A printed score is what new cases get, though rows repeat, drift or stand for many."""

import json
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from tests.made_up.monthly_rows import STEADY, monthly
from wocbots import CrowdClassifier
from wocbots.client.local import LocalCrowd
from wocbots.crowd.crowd import Settings
from wocbots.data.arrays import sigmoid
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column, Labels
from wocbots.data.labels.sampling import Sampling
from wocbots.errors import InputError
from wocbots.learners.encoders import fit_encoder
from wocbots.store import at_rest
from wocbots.training.folds import assign_folds
from wocbots.training.holdout import confidence_cuts
from wocbots.training.pipeline import empty_crowd, fit_trust
from wocbots_cli.main import app

COLUMNS = [*STEADY, "arrears"]
KNOWN, NEW = monthly(200, 10), monthly(4000, 1, seed=1)
SMALL = monthly(60, 4)
MONTH = Column("month", "number")


def classifier(**options):
    return CrowdClassifier(**{"agents": 2, "random_state": 0} | options)


def holds(crowd, X, y):
    scores = crowd.scores_
    return scores.roc_auc_low < roc_auc_score(y, crowd.predict_proba(X)[:, 1]) < scores.roc_auc_high


def wocbots(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def fit(folder, frame, *flags):
    frame.to_csv(folder / "rows.csv", index=False)
    quick = "--target=default", "--agent=income,arrears", "--epochs=1"
    return wocbots("fit", folder / "rows.csv", f"--out={folder / 'a.crowd'}", *quick, *flags)


def stored_rows(folder):
    with at_rest.reading(folder / "a.crowd") as file:
        return file.training_rows.read(file.crowd())


def folds_of(labels, ids=(), **sampling):
    crowd = empty_crowd(Settings(), Labels("y", "0", "1"), "")
    return assign_folds(crowd, ids, np.zeros(len(labels), np.uint64), labels, Sampling(**sampling))


def test_split_row_by_row_a_customers_months_flatter_the_score():
    crowd = classifier().fit(KNOWN[COLUMNS], KNOWN["default"], groups=np.arange(len(KNOWN)))
    real = roc_auc_score(NEW["default"], crowd.predict_proba(NEW)[:, 1])
    assert crowd.scores_.roc_auc_low > real + 0.1


def test_with_groups_the_score_is_that_of_new_customers():
    crowd = classifier().fit(KNOWN[[*COLUMNS, "id"]], KNOWN["default"], groups="id")
    assert holds(crowd, NEW[COLUMNS], NEW["default"])
    same = classifier().fit(KNOWN[COLUMNS], KNOWN["default"], groups=KNOWN["id"].to_numpy())
    assert same.scores_ == crowd.scores_


def test_with_no_groups_near_repeats_are_noticed_and_kept_together():
    with pytest.warns(UserWarning, match=r"2,000 rows look like repeats of about \d+ cases.*--group"):
        crowd = classifier().fit(KNOWN[COLUMNS], KNOWN["default"])
    assert holds(crowd, NEW, NEW["default"])


def test_a_group_is_in_one_fold_of_each_run():
    groups = pd.factorize(KNOWN["id"])[0]
    rows = folds_of(KNOWN["default"].to_numpy(bool), group_column="id", groups=groups)
    for run in (rows.holdout, rows.final):
        assert pd.Series(run.folds).groupby(groups).nunique().max() == 1
    assert rows.scored.mean() == approx(0.2, abs=0.01)


def test_rows_weigh_as_the_cases_that_they_are_worth():
    groups, random = np.arange(3000) // 10, np.random.default_rng(0)
    lasting, fresh = (random.random(300) < 0.3)[groups], random.random(3000) < 0.3
    worth = [folds_of(each, group_column="id", groups=groups).weights.sum() for each in (lasting, fresh)]
    assert worth == [approx(300), approx(3000, rel=0.15)]


def test_with_times_the_score_shows_that_a_column_has_stopped_telling():
    random = np.random.default_rng(0)
    X, months = random.normal(size=(4000, 2)), random.integers(1, 11, 4000)
    y = random.logistic(size=4000) < X[:, 0] + 3 * X[:, 1] * (months < 7)
    crowd, later = classifier().fit(X, y, times=months), random.normal(size=(4000, 2))
    real = roc_auc_score(random.logistic(size=4000) < later[:, 0], crowd.predict_proba(later)[:, 1])
    assert crowd.scores_.roc_auc == approx(real, abs=0.06)  # a little under, as the served crowd learned more
    assert classifier().fit(X, y).scores_.roc_auc_low > real + 0.06


def test_the_served_crowd_learns_the_latest_rows_however_many_there_are():
    times = np.arange(20_000.0)
    rows = folds_of(times % 2 == 0, time_column=MONTH, times=times)
    assert (rows.scored == (times >= 18_000)).all() and (rows.final.folds >= 0).all()


def test_with_groups_and_times_the_scored_rows_are_later_and_of_other_groups():
    groups, times = np.arange(2100) // 10, np.arange(2100.0) % 10
    times[2000:] = 9 + times[2000:] / 10  # of ten newcomers
    labels = np.random.default_rng(0).random(2100) < 0.3
    rows = folds_of(labels, group_column="id", groups=groups, time_column=MONTH, times=times)
    learned = rows.holdout.folds >= 0
    assert times[learned].max() < times[rows.scored].min() and not set(groups[learned]) & set(
        groups[rows.scored]
    )
    assert rows.scored[2000:].all() and len(set(groups[rows.scored])) == approx(50, abs=2)


def test_the_command_says_which_rows_were_scored_and_whether_they_came_before(tmp_path):
    by_time = fit(tmp_path, SMALL, "--id=id", "--time=month").output
    assert '60 rows that no stage of training saw (the latest by "month", from 2024-04-01)' in by_time
    assert "100% of the scored rows are of cases that earlier rows have too" in by_time
    by_group = fit(tmp_path, SMALL, "--id=id", "--group=id").output
    assert 'new groups in "id")' in by_group and "95% interval is 0." in by_group
    assert "earlier rows" not in by_group


@pytest.mark.parametrize("layout", ["%Y-%m", "%Y%m%d", "%d %b %Y", "28/%m/%Y", "%Y%m", "%m"])
def test_times_are_put_in_order_however_they_are_written(tmp_path, layout):
    fit(tmp_path, SMALL.assign(month=pd.to_datetime(SMALL["month"]).dt.strftime(layout)), "--time=month")
    assert (stored_rows(tmp_path).scored == (SMALL["month"] == "2024-04-01")).all()


@pytest.mark.parametrize(
    ("frame", "flags", "message"),
    [
        (SMALL, "--group=idd", 'no column "idd". Did you mean "id"'),
        (SMALL, "--time=moth", 'no column "moth". Did you mean "month"'),
        (SMALL, "--group=default", '"default" is the label'),
        (SMALL, "--group=income", 'No agent may read "income"'),
        (SMALL.assign(id=None), "--group=id", '"id" is blank in every row'),
        (SMALL.assign(month=None), "--time=month", '"month" is blank in every row'),
        (SMALL.assign(id=SMALL["id"].mask(SMALL.index == 6)), "--group=id", '"id" is blank in row 7\\.'),
        (SMALL.replace("2024-02-01", None), "--time=month", '"month" is blank in row 2 and 59 more'),
        (SMALL.replace("2024-02-01", "soon"), "--time=month", 'row 2 of column "month" holds "soon"'),
        (SMALL.assign(id="a"), "--group=id", '"id" has the same value in every row'),
        (SMALL.assign(month="2024-01-01"), "--time=month", '"month" is 2024-01-01 in every row'),
        (SMALL, "--group=month", '"month" has only 4 groups'),
        (SMALL.assign(default=SMALL.index < 8), "--group=id", 'is in only 2 of the groups of "id"'),
        (SMALL.assign(default=SMALL["month"] > "2024-04"), "--time=month", 'No time in "month" has 3 rows'),
        (SMALL, "--id=id", "repeats 60 ids.*--time.*--group"),
        (SMALL.iloc[[*range(240), 5]], "--id=id --time=month", '"c0-00001" more than once for 2024-02-01'),
        (SMALL.assign(n=SMALL.index), "--weight=n", 'row 1 of column "n" holds 0. A weight is above 0'),
        (SMALL, "--weight=id", 'row 1 of column "id" holds "c0-00000", which is not a number'),
    ],
)
def test_rows_that_cant_be_split_are_refused(tmp_path, frame, flags, message):
    with pytest.raises(InputError, match=message):
        fit(tmp_path, frame, *flags.split())
    assert not (tmp_path / "a.crowd").exists()


def test_groups_of_another_length_are_refused():
    with pytest.raises(ValueError, match="`groups` needs a value for each of the 240 rows"):
        classifier().fit(SMALL[COLUMNS], SMALL["default"], groups=[1, 2, 3])


def test_added_columns_find_their_rows_by_id_and_time_or_by_id_alone(tmp_path):
    fit(tmp_path, SMALL, "--id=id", "--time=month", "--group=id", "--epochs=50")
    SMALL.assign(tell=SMALL["default"] + SMALL["rent"] / 100).sample(frac=1, random_state=0).to_csv(
        tmp_path / "dated.csv"
    )
    SMALL[::4].drop(columns="month").to_csv(tmp_path / "undated.csv")
    wocbots("add", tmp_path / "a.crowd", tmp_path / "undated.csv", "--agent=age")
    report = json.loads(
        wocbots("add", tmp_path / "a.crowd", tmp_path / "dated.csv", "--agent=tell", "--json").stdout
    )
    assert report["scored_on"].startswith('the latest by "month", from 2024-04-01, of ')
    rows = stored_rows(tmp_path)
    assert roc_auc_score(rows.labels, rows.final.opinions[0, 2]) > 0.99
    assert pd.Series(rows.final.opinions[0, 1]).groupby(rows.groups).std().max() < 1e-5


def test_added_columns_that_repeat_across_a_random_split_are_refused(tmp_path):
    noise = np.random.default_rng(0).normal(size=len(KNOWN))
    fit(tmp_path, KNOWN.assign(row=KNOWN.index, income=noise), "--id=row")
    with pytest.raises(InputError, match=r"2,000 rows of .* look like repeats.*--group"):
        wocbots("add", tmp_path / "a.crowd", tmp_path / "rows.csv", "--agent=age,rent,savings,limit")


def test_forgetting_an_id_takes_all_its_rows_times(tmp_path):
    fit(tmp_path, SMALL, "--id=id", "--time=month")
    LocalCrowd(tmp_path / "a.crowd").forget("c0-00001")
    assert np.flatnonzero(np.isnan(stored_rows(tmp_path).times)).tolist() == [4, 5, 6, 7]


@cache
def graded(rows, seed):
    """Columns of few values, so that many rows are alike by chance."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"grade": random.choice(list("abcdef"), rows), "loans": random.integers(0, 8, rows)})
    risk = frame["grade"].map(dict(zip("abcdef", range(-4, 2), strict=True))) + 0.3 * frame["loans"]
    return frame.assign(default=(random.random(rows) < sigmoid(risk)).astype(int))


COUNTED = graded(2000, 0).value_counts().reset_index()


def test_counts_give_the_very_crowd_that_repeated_rows_do():
    repeated = COUNTED.loc[COUNTED.index.repeat(COUNTED["count"])]
    one = classifier(class_weight="balanced").fit(COUNTED.iloc[:, :2], COUNTED["default"], COUNTED["count"])
    other = classifier(class_weight="balanced").fit(repeated.iloc[:, :2], repeated["default"])
    assert (
        np.array_equal(one.predict_proba(COUNTED), other.predict_proba(COUNTED))
        and one.scores_ == other.scores_
    )
    assert one.scores_.base_rate == approx(graded(2000, 0)["default"].mean(), abs=0.005)


@pytest.mark.parametrize("scale", [1, 1 / 2000, 1e6], ids=["counts", "shares", "billions"])
def test_a_table_of_counts_is_scored_as_new_rows_will_be(scale, monkeypatch):
    monkeypatch.setattr("wocbots.training.repeats.MOST_REPEATED_ROWS", 20_000)
    crowd = classifier(epochs=None if scale <= 1 else 1)
    crowd.fit(COUNTED.iloc[:, :2], COUNTED["default"], scale * COUNTED["count"])
    new = graded(20_000, 1)
    assert crowd.scores_.roc_auc == approx(
        roc_auc_score(new["default"], crowd.predict_proba(new)[:, 1]), abs=0.03
    )


def test_a_surveys_large_weights_dont_put_a_row_on_both_sides():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 10, (1000, 3)), random.random(1000) < 0.5
    with warnings.catch_warnings(action="error"):
        scores = classifier().fit(X, y, random.integers(500, 3000, 1000)).scores_
    assert scores.rows == approx(200, abs=2) and scores.roc_auc_low < 0.5 < scores.roc_auc_high


def test_columns_are_added_to_a_table_of_counts_from_the_same_table(tmp_path):
    COUNTED.to_csv(table := tmp_path / "counts.csv", index=False)
    wocbots(
        "fit", table, "--target=default", "--weight=count", "--agent=loans", f"--out={tmp_path / 'a.crowd'}"
    )
    report = json.loads(wocbots("add", tmp_path / "a.crowd", table, "--agent=grade", "--json").stdout)
    assert report["rows"] == 2000 and report["scores"]["roc_auc"] > 0.8


def test_encoders_take_a_weight_for_repeated_rows():
    random = np.random.default_rng(0)
    values, counts = random.normal(size=3000), random.integers(1, 6, 3000)
    counts[values > 1] *= 5
    labels, rows = random.logistic(size=3000) < 3 * values, np.arange(3000).repeat(counts)
    names = Categories(tuple(map(str, range(400))), random.integers(-1, 400, 3000))
    for cells in (values, names):
        weighted = fit_encoder(cells, labels, True, counts.astype(float)).encode(cells)
        repeated = fit_encoder(cells[rows], labels[rows], True).encode(cells)
        np.testing.assert_allclose(weighted, repeated, atol=1e-5)
        assert not np.array_equal(fit_encoder(cells, labels, True).encode(cells), repeated)


def test_confidence_levels_are_earned_by_weight():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    y = random.logistic(size=3000) < 4 * X[:, 0]
    crowd = classifier(agents=1).fit(X, y)
    holdout = fit_trust(crowd.crowd_, crowd._out_of_fold).holdout
    wrong = (holdout.probability() >= 0.5) != holdout.labels
    assert confidence_cuts(holdout)[0] < 1 < confidence_cuts(replace(holdout, weights=0.1 + 20 * wrong))[0]
