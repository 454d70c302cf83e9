"""Customers are decided every month, and each month's outcome must reach that month's decision."""

import pytest

from tests.consortium import Consortium
from tests.http_api.fronts import Fronts, after
from tests.made_up.monthly_rows import monthly
from wocbots import Client
from wocbots.access import Identity
from wocbots.client.local import LocalCrowd
from wocbots.client.records import read_as_of
from wocbots.errors import InputError
from wocbots.launch.certificates import issue

pytestmark = pytest.mark.usefixtures("quick_matching")

ROWS = monthly(60, 5)
CUSTOMERS = (rows for _, rows in ROWS[["id", "month", "income"]].groupby("id"))


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("dated")) as lender:
        ROWS.drop_duplicates("id")[["id", "age"]].to_csv(lender.file_of("bank"), index=False)
        lender.serve_aggregator(in_house=["bank"])
        lender.serve_party("bank")
        labels = ROWS[["id", "month", "income", "default"]]
        lender.client().train(labels, target="default", id_column="id", time="month", own=["income"])
        yield lender


@pytest.fixture
def months():
    """Three months of a customer that no other test has, with both labels."""
    return next(CUSTOMERS)[:3].assign(default=[0, 1, 0])


def outcomes_of(client, months):
    stored = client.decisions(months["id"].iloc[0])
    return list(zip(stored["as_of"], stored["outcome"], strict=True))


def test_each_outcome_goes_to_the_decision_as_of_its_date_and_counts_once(lender, months):
    client = lender.client()
    client.predict(months)
    receipt = client.report_outcomes(months[::-1])
    assert (receipt.new, receipt.several, receipt.unknown) == (3, 0, ())
    assert outcomes_of(client, months) == list(zip(months["month"], "010", strict=True))
    client.predict(months[:1])
    again = client.report_outcomes(months.assign(default=[0, 1, 1]))
    assert (again.new, again.repeated, again.corrected) == (0, 2, 1)


def test_an_outcome_does_not_go_to_another_months_decision(lender, months):
    client = lender.client()
    client.predict(months[2:])
    receipt = client.report_outcomes(months[:2])
    assert (receipt.new, receipt.unknown) == (0, tuple(months["id"][:2]))


def test_decisions_with_no_date_go_by_id_and_a_conflict_names_the_way_out(lender, months):
    client = lender.client()
    numbers = client.predict(months.drop(columns="month"))["decision"]
    with pytest.raises(InputError, match=r"two outcomes\. .* --decision COL"):
        client.report_outcomes(months)
    assert client.report_outcomes(months[2:]).new == 1
    assert client.report_outcomes(months.assign(number=numbers), decision_column="number").new == 2
    assert outcomes_of(client, months) == [("", "0"), ("", "1"), ("", "0")]


def test_both_labels_for_one_date_are_refused(lender, months):
    with pytest.raises(InputError, match="two outcomes as of 2024-02-01"):
        lender.client().report_outcomes(months.assign(month="2024-02-01"))


def test_a_crowd_file_matches_by_date_too(lender, months, tmp_path):
    lender.client().predict(months[:2])
    lender.client().backup(tmp_path / "copy.crowd")
    file = LocalCrowd(tmp_path / "copy.crowd")
    assert file.report_outcomes(months[["id", "month", "default"]]).new == 2
    assert outcomes_of(file, months) == list(zip(months["month"][:2], "01", strict=True))
    assert file.report_outcomes(months).new == 1  # the third month brings its columns, and so is decided now


def test_a_replay_gives_its_outcome_only_to_an_operator(lender, months):
    analyst = lender.client("analyst", "client", ["explain"])
    number = analyst.predict(months[1:2])["decision"].item()
    lender.client().report_outcomes(months[1:2])
    assert [each.explain(decision=number).outcome for each in (lender.client(), analyst)] == ["1", ""]


def test_each_outcomes_date_travels_over_grpc(lender, months, tmp_path):
    with Fronts(lender) as fronts:
        issue(fronts.authority, Identity("operator", "operator"), tmp_path / "certs", after(1))
        with Client(str(fronts.address), certs=tmp_path / "certs") as client:
            client.predict(months)
            receipt = client.report_outcomes(months[["id", "month", "default"]][::-1])
            assert (receipt.new, receipt.several, receipt.unknown) == (3, 0, ())
            assert outcomes_of(client, months) == list(zip(months["month"], "010", strict=True))


def test_a_date_from_the_wire_is_spelled_as_decisions_spell_it():
    given = "", "2024-02-01", "2024-02-01T00:00:00Z", "2024-02-01T09:30+01:00"
    assert list(map(read_as_of, given)) == ["", "2024-02-01", "2024-02-01", "2024-02-01 08:30:00"]
    with pytest.raises(InputError, match="is not a time"):
        read_as_of("February")
