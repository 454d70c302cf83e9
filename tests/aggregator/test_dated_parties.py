"""A lender trains on monthly labels. Its bureau keeps dated rows for some customers, and the bank one for each."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.made_up.monthly_rows import STEADY, monthly
from wocbots.aggregator.predict.requests import Request
from wocbots.crowd.answers import Batch
from wocbots.errors import DeniedError, InputError
from wocbots.party.data.row_index import Dating
from wocbots.reports.evaluation.scores import evaluate

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_matching")]

ROWS = monthly(700, 5)
KNOWN, NEW = ROWS[:1500], ROWS[1500:]
LABELS = KNOWN[["id", "month", "default"]]
UNDATED = LABELS.drop(columns="month")
TRAIN = {"target": "default", "id_column": "id", "time": "month", "everyone": True}
BUREAU = ROWS[~ROWS["id"].str.endswith("0")][["id", "month", "arrears"]]
# Rows of a later day, which give each customer's outcome away. Those of ids ending in 0 are the bureau's first.
FUTURE = ROWS.assign(arrears=100 * ROWS["default"], month=ROWS["month"].str[:-2] + "15").query(
    "month > '2024-05'"
)


def write_files(consortium, bureau):
    bureau.to_csv(consortium.file_of("bureau"), index=False)
    ROWS.drop_duplicates("id")[["id", *STEADY]].to_csv(consortium.file_of("bank"), index=False)


def serve(consortium):
    consortium.serve_party("bureau", dating=Dating("month"))
    consortium.serve_party("bank")
    consortium.serve_aggregator()


def ask(client, rows=NEW):
    return client.predict(rows[["id", "month"]], what_if=True)["probability"]


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("dated")) as consortium, consortium.client() as client:
        write_files(consortium, BUREAU)
        serve(consortium)
        consortium.report, consortium.probability = client.train(LABELS, **TRAIN, group="id"), ask(client)
    return consortium


@pytest.fixture
def consortium(lender, tmp_path):
    with lender.copy_to(tmp_path) as consortium:
        serve(consortium)
        yield consortium


@pytest.fixture
def client(consortium):
    return consortium.client()


def test_the_score_is_from_new_customers_in_the_latest_month_and_holds_for_others(lender):
    report, probability = lender.report, lender.probability
    assert (
        report.scored_on
        == f'the latest by "month", from 2024-05-01, of {report.scores.rows} new groups in "id"'
    )
    assert report.scores.roc_auc_low < roc_auc_score(NEW["default"], probability) < report.scores.roc_auc_high


def test_each_row_is_answered_as_of_its_own_time_however_it_is_sent(lender, consortium, client):
    probability = lender.probability
    one = NEW[5:10]
    expected = probability[one.index].tolist()
    assert one["id"].nunique() == 1 and len(set(expected)) == 5
    undated = one[["id"]][:1]
    with ThreadPoolExecutor(6) as pool:
        now = pool.submit(client.predict, undated, what_if=True)
        assert list(pool.map(lambda row: ask(client, one.loc[[row]]).item(), one.index)) == approx(expected)
    assert now.result()["probability"].item() == approx(expected[-1])
    as_json = Request(Batch(len(one), what_if=True), one[["id", "month"]].to_dict("records"))
    rounds = consortium.run(consortium.aggregator.predict(as_json))
    assert [each for decided in rounds for each in decided.verdicts.probability] == approx(expected)


def test_a_request_before_a_partys_first_row_or_with_a_blank_time_gets_no_later_row(client):
    assert "bureau" in client.predict(NEW[5:6].assign(month="2023-12-31"), what_if=True)["absent"].item()
    with pytest.raises(InputError, match='"month" is blank in row 1507'):
        ask(client, NEW[5:7].assign(month=["2024-01-01", None]))


def test_only_a_client_that_may_see_opinions_names_a_time(lender, consortium, client):
    probability = lender.probability
    with (
        consortium.client("web", "client") as plain,
        consortium.client("analyst", "client", ["explain"]) as analyst,
    ):
        with pytest.raises(DeniedError, match=r"Leave the dates out.* bureau's opinions.* --grant explain"):
            ask(plain, NEW[5:10])
        assert ask(analyst, NEW[5:10]).tolist() == approx(probability[5:10].tolist())
        undated = (
            each.predict(NEW[["id"]][5:6], what_if=True)["probability"].item() for each in (plain, client)
        )
        assert next(undated) == approx(next(undated))


def test_a_partys_log_has_an_id_that_was_asked_about_before_its_first_row(consortium, client, wocbots):
    row = NEW[10:11].assign(month="2023-12-31")
    assert "bureau" in client.predict(row)["absent"].item()
    models = consortium.file_of("bureau").with_suffix(".models")
    eventually(lambda: "decision" in wocbots("asked", models, "--row", row["id"].item()).out)


def test_a_decision_keeps_the_date_that_it_was_asked_as_of(consortium, client, wocbots):
    rows = NEW[20:35:5].assign(month=["2024-02-01", "2024-03-09 14:30:00", "2024-04-01"])
    numbers = client.predict(rows)["decision"].tolist()
    undated = client.predict(rows[["id"]][:1])["decision"].item()
    client.forget(rows["id"].iloc[2])
    stored = client.decisions().set_index("decision")["as_of"]
    assert stored[[*numbers[:2], undated]].tolist() == [*rows["month"][:2], ""]
    assert "asked as of 2024-02-01." in wocbots("explain", consortium.crowd, f"--decision={numbers[0]}").out
    with closing(sqlite3.connect(consortium.crowd)) as file:
        (times,) = file.execute("SELECT times FROM rounds WHERE first_decision = ?", numbers[:1]).fetchone()
    assert times[16:] == bytes(8) != times[:8]


def test_rows_with_no_dates_are_not_evaluated_with_hindsight(client):
    with pytest.raises(InputError, match='no column "month"'):
        evaluate(client, client.labelled(NEW[["id", "default"]], None, None))


def test_a_known_customers_later_month_is_no_training_row(client):
    assert client.training_rows_in(LABELS) == len(LABELS)
    assert client.training_rows_in(LABELS.assign(month="2025-01-01")) == 0


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (UNDATED, {"time": "", "group": "", "everyone": False}, r"repeats 300 ids.* --time"),
        (LABELS.assign(month=LABELS["month"].str[6].astype(int)), {}, '"month" must hold dates'),
        (LABELS[::5], {}, '"month" is 2024-01-01 in every row'),
        (LABELS.assign(branch=1), {"group": "branch"}, '"branch" has the same value in every row'),
    ],
)
def test_a_training_that_cant_be_split_is_refused(client, labels, options, message):
    with pytest.raises(InputError, match=message):
        client.train(labels, **TRAIN | options)


def test_labels_with_no_dates_draw_a_warning_about_a_dated_party(client):
    report = client.train(UNDATED[::5], **TRAIN | {"time": ""}, candidate=True)
    assert "The live release was trained with --time, and this one without." in report.notes
    assert [note.split(" keeps")[0] for note in report.notes if "dated rows" in note] == ["Warning: bureau"]


def test_training_again_keeps_the_group_and_the_time(lender, client):
    first = lender.report
    again = client.train(LABELS, target="default", id_column="id", candidate=True)
    assert (again.scored_on, again.scores.roc_auc) == (first.scored_on, approx(first.scores.roc_auc))
    assert again.epsilon == 0


def test_weights_reach_the_parties_the_base_rate_and_the_scores(lender, client):
    plain = lender.report
    weighted = LABELS.assign(share=4 - 3 * LABELS["default"])
    report = client.train(weighted, **TRAIN, group="id", weight="share", candidate=True)
    rate = plain.scores.base_rate
    assert report.scores.base_rate == approx(rate / (4 - 3 * rate))
    story = client.explain(NEW[5:6], release=report.release)
    assert story.base == approx(client.explain(NEW[5:6]).base - 1.386, abs=0.01)


def test_future_rows_planted_in_a_partys_file_change_no_score_or_verdict(lender, tmp_path):
    report, probability = lender.report, lender.probability
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        write_files(consortium, pd.concat([FUTURE[BUREAU.columns], BUREAU]))
        serve(consortium)
        again = client.train(LABELS, **TRAIN, group="id")
        assert vars(again.scores) == approx(vars(report.scores), abs=1e-6)
        assert ask(client).tolist() == approx(probability.tolist(), abs=1e-6)
        assert ask(client, NEW.assign(month="2024-05-15")).tolist() != approx(probability.tolist(), abs=0.01)


def test_a_party_whose_rows_repeat_under_other_ids_stops_a_random_split(tmp_path):
    rows = KNOWN.assign(customer=KNOWN["id"], id=KNOWN.index)
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        rows[["id", *STEADY]].to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_party("bank")
        consortium.serve_aggregator()
        with pytest.raises(InputError, match=r"1,500 rows of bank look like repeats.* --group"):
            client.train(rows, target="default", id_column="id")
        with pytest.raises(InputError, match="1,500 rows of the --own columns look like repeats"):
            client.train(rows, target="default", id_column="id", own=STEADY)
        for group, count in (("customer", 60), ("id", 300)):
            report = client.train(rows, target="default", id_column="id", group=group, everyone=True)
            assert int(report.scored_on.split()[1]) == approx(count, abs=1)


def test_labels_from_before_a_partys_first_rows_blame_the_times_and_not_the_ids(client):
    early = LABELS.assign(month=pd.to_datetime(LABELS["month"]) - pd.DateOffset(years=10))
    with pytest.raises(InputError, match="no row for them as of the labels' times"):
        client.train(early, **TRAIN)
