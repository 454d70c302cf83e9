"""A party changes its columns, and is never absent."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans
from wocbots.casting import CrowdSpec
from wocbots.errors import StateError, VerdictWarning
from wocbots.party.data.retired_columns import ROLLBACK_DAYS
from wocbots.party.data.row_index import Dating

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(700).dropna()
TABLE, LABELS, ASKED = ROWS[["id", "score", "job", "age"]], ROWS[["id", "default"]][:600], ROWS[["id"]][600:]
TRAIN = {"target": "default", "id_column": "id"}
BANDS = TABLE.assign(score=np.where(TABLE.score > 0, "high", "low"))
CHANGES = {
    "dropped": (TABLE.drop(columns="score"), {}),
    "all replaced": (ROWS[["id", "income", "spend"]], {}),
    "ignored": (TABLE, {"spec": CrowdSpec(ignore=["score"])}),
    "numbers to text": (BANDS, {"accept_change": True}),
    "text to numbers": (TABLE.assign(job=ROWS.income), {"accept_change": True}),
}


def train(consortium, **options):
    return consortium.client().train(LABELS, **TRAIN, everyone=True, epsilon=100, **options)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("columns")) as first:
        TABLE.to_csv(first.file_of("bank"), index=False)
        first.serve_aggregator(max_epsilon=1e9)
        first.serve_party("bank")
        train(first)
        first.before = probabilities(first)
    return first


@pytest.fixture
def consortium(first, tmp_path):
    with first.copy_to(tmp_path) as consortium:
        consortium.serve_aggregator(max_epsilon=1e9)
        consortium.serve_party("bank")
        consortium.before = first.before
        yield consortium


def probabilities(consortium, asked=ASKED):
    verdicts = consortium.client().predict(asked)
    assert not verdicts["absent"].any()
    return verdicts["probability"].tolist()


def write(consortium, table):
    table.to_csv(draft := consortium.folder / "draft", index=False)
    draft.replace(consortium.file_of("bank"))
    for node in consortium.nodes.values():
        node.file.newest()


def restart(consortium, name="bank", **options):
    consortium.nodes[name].file.newest()  # so that nothing is still being written
    consortium.stop(name)
    consortium.serve_party(name, **options)


def stored_copy(consortium):
    consortium.beat()
    consortium.nodes["bank"].file.newest()
    return pq.read_table(consortium.folder / "bank/bank.last-good")


@pytest.mark.parametrize("change", CHANGES)
def test_the_old_columns_answer_until_the_new_ones_are_live_and_after_a_rollback(consortium, change):
    (table, options), client = CHANGES[change], consortium.client()
    write(consortium, table)
    assert probabilities(consortium) == consortium.before
    restart(consortium, **options)
    with pytest.warns(VerdictWarning, match="bank: its model reads columns that it has retired"):
        assert probabilities(consortium) == consortium.before
    restart(consortium, spec=options.get("spec"))
    report = train(consortium, candidate=True)
    assert (report.epsilon == 0) == (change in ("dropped", "ignored"))  # a new type must be learned afresh
    assert probabilities(consortium) == consortium.before
    client.promote(report.release)
    after = probabilities(consortium)
    assert after != consortium.before and not consortium.states()["bank"].notes
    restart(consortium, spec=options.get("spec"))
    assert probabilities(consortium) == after
    client.promote(1)
    assert probabilities(consortium) == consortium.before


def test_an_added_column_is_read_only_by_the_next_release(consortium):
    write(consortium, TABLE.assign(income=ROWS.income))
    restart(consortium)
    assert probabilities(consortium) == consortium.before and not consortium.states()["bank"].notes
    train(consortium)
    assert "income" in consortium.states()["bank"].columns
    consortium.client().promote(1)
    assert probabilities(consortium) == consortium.before


def test_a_column_that_is_only_read_in_another_way_needs_no_retiring(consortium):
    restart(consortium, kinds={"age": "category"})
    assert probabilities(consortium) == consortium.before and not consortium.states()["bank"].notes


def test_the_other_columns_stay_fresh_and_a_row_that_leaves_takes_its_retired_cells(consortium):
    write(consortium, left := TABLE.drop(columns="score"))
    restart(consortium)
    gone, older = ASKED.id.iloc[:2]
    left = left.assign(age=left.age.where(left.id != older, 97 - left.age))[::-1]
    write(consortium, pd.concat([left[left.id != gone], left[:1].assign(id="new")]))
    for _ in range(2):
        assert probabilities(consortium, ASKED[2:]) == consortium.before[2:]
        assert probabilities(consortium, ASKED[1:2]) != consortium.before[1:2]
        assert probabilities(consortium, pd.DataFrame({"id": ["new"]}))
        assert "no such id" in consortium.client().predict(ASKED[:1])["absent"].iloc[0]
        restart(consortium)
    retired = stored_copy(consortium).columns[-1].to_numpy()
    np.testing.assert_array_equal(retired, [*TABLE.score[TABLE.id != gone][::-1], np.nan])


def test_a_retired_column_is_deleted_a_week_after_the_last_release_that_read_it(consortium):
    def wait(days):
        consortium.clock.advance(days * 86_400)
        restart(consortium, spec=spec)
        return stored_copy(consortium).num_columns > len(TABLE.columns)

    restart(consortium, spec=(spec := CrowdSpec(ignore=["score"])))
    assert wait(2 * ROLLBACK_DAYS)
    train(consortium)
    assert wait(0) and wait(ROLLBACK_DAYS - 1)
    assert not wait(2) and stored_copy(consortium)["score"].null_count == len(TABLE)
    for _ in range(2):
        with pytest.raises(StateError, match="its node lacks the model of that release"):
            consortium.client().promote(1)
        wait(0)
    restart(consortium)
    consortium.client().promote(1)
    assert probabilities(consortium) == consortium.before


@pytest.mark.parametrize("change", ["ignored", "numbers to text"])
def test_an_owner_may_withdraw_a_column_at_once(consortium, change):
    table, options = CHANGES[change]
    write(consortium, table)
    restart(consortium, **options)
    restart(consortium, **options, withdraw_columns=True)
    assert consortium.states()["bank"].notes == ("its node lacks the model of that release",)
    assert stored_copy(consortium).num_columns == len(TABLE.columns)


@pytest.mark.parametrize("change", ["dropped", "numbers to text"])
def test_a_rolling_restart_may_have_a_training_in_its_middle(consortium, change):
    table, options = CHANGES[change]
    consortium.serve_party("bank#2")
    write(consortium, table)
    restart(consortium, "bank#2", **options)
    eventually(lambda: consortium.beat() or not consortium.replies["bank#2"].unready)
    assert probabilities(consortium) == probabilities(consortium) == consortium.before
    train(consortium)
    assert consortium.sent("bank#2", "match_ids") and not consortium.sent("bank", "match_ids")
    after = probabilities(consortium)
    restart(consortium, **options)
    consortium.stop("bank#2")
    assert probabilities(consortium) == after != consortium.before
    consortium.client().promote(1)
    assert probabilities(consortium) == consortium.before


def test_dated_rows_keep_the_retired_value_of_each_date(tmp_path):
    def ask():
        return [probabilities(consortium, ASKED.assign(asked=day)) for day in ("2024-02-01", "2024-07-01")]

    table = pd.concat([TABLE.assign(day="2024-01-01"), TABLE.assign(day="2024-06-01", score=-TABLE.score)])
    with Consortium(tmp_path) as consortium:
        table.to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_aggregator(max_epsilon=1e9)
        consortium.serve_party("bank", dating=Dating("day"))
        days = pd.Timestamp("2024-01-02") + pd.to_timedelta(np.arange(len(LABELS)) % 100, "D")
        consortium.client().train(LABELS.assign(asked=days.astype(str)), **TRAIN, time="asked", epsilon=100)
        before = ask()
        write(consortium, table.drop(columns="score")[::-1])
        restart(consortium, dating=Dating("day"))
        assert ask() == before and before[0] != before[1]
