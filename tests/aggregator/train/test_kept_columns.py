"""A later training reuses the live release's --group, --time, --weight and --own."""

import pytest

from tests.consortium import Consortium
from tests.made_up.monthly_rows import STEADY, monthly
from wocbots.errors import InputError

pytestmark = pytest.mark.usefixtures("quick_matching")

ROWS = monthly(200, 4)
LABELS = ROWS[["id", "month", "default"]].assign(share=1 + ROWS["default"])
TRAIN = {"target": "default", "id_column": "id"}


def serve(consortium, name, column):
    ROWS.drop_duplicates("id")[["id", column]].to_csv(consortium.file_of(name), index=False)
    consortium.serve_party(name)


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("kept")) as consortium:
        consortium.serve_aggregator()
        serve(consortium, "bank", STEADY[0])
        first = consortium.client().train(LABELS, **TRAIN, group="id", time="month", weight="share")
        yield consortium, consortium.client("monthly-job", "service", ["train"]), first


def test_a_caller_who_may_only_train_needs_no_flag_again(lender):
    _, job, first = lender
    again = job.train(LABELS.rename(columns=str.upper), **TRAIN, candidate=True)
    assert again.scored_on.lower() == first.scored_on.lower() != ""
    assert again.scores.base_rate == first.scores.base_rate
    assert not [note for note in again.notes if "without" in note or "No agent learns" in note]


@pytest.mark.parametrize(("flag", "column"), [("--time", "month"), ("--weight", "share")])
def test_a_table_that_lacks_a_kept_column_is_refused(lender, flag, column):
    with pytest.raises(InputError, match=f'trained with {flag} "{column}", and the table has no such column'):
        lender[1].train(LABELS.drop(columns=column), **TRAIN, everyone=True)


def test_a_column_is_dropped_by_giving_it_empty(lender):
    _, job, first = lender
    plain = job.train(LABELS, **TRAIN, weight="", candidate=True)
    assert plain.scores.base_rate < first.scores.base_rate
    assert "The live release was trained with --weight, and this one without." in plain.notes


def test_a_new_question_takes_the_group_that_says_who_each_person_is(lender):
    consortium, _, _ = lender
    client, late = (
        consortium.client(question="late"),
        LABELS.rename(columns={"default": "late", "id": "loan"}),
    )
    with pytest.raises(InputError, match='trained with --group "id", and the table has no such column'):
        client.train(late.drop_duplicates("loan"), target="late", id_column="loan")
    report = client.train(late.assign(id=late["loan"]), target="late", id_column="loan", epsilon=2)
    assert 'new groups in "id"' in report.scored_on


def test_a_newcomer_takes_the_crowds_columns(lender):
    consortium, job, first = lender
    serve(consortium, "shop", STEADY[1])
    with pytest.raises(InputError, match="A newcomer takes the crowd's groups, times and weights"):
        job.train(LABELS.assign(other=LABELS["share"] ** 2), **TRAIN, weight="other")
    joined = job.train(LABELS.drop(columns="share"), **TRAIN)
    assert (joined.trained, joined.scored_on) == (("shop",), first.scored_on)
