"""What a party that never saw a label is sent as the crowd around it changes."""

import numpy as np
import pandas as pd
import pytest

from tests.consortium import Consortium
from tests.samples import loans
from wocbots.errors import InputError
from wocbots.learners.additive.messages import Sums

pytestmark = pytest.mark.slow

EVERYONE = loans(700).assign(score=lambda rows: rows["score"].fillna(0))
LABELS, NEW = EVERYONE[:600], EVERYONE[600:]
TRAIN = {"target": "default", "id_column": "id"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("later")) as consortium:
        for party, columns in {"bank": ["income", "age"], "bureau": ["score"]}.items():
            EVERYONE[["id", *columns]].to_csv(consortium.file_of(party), index=False)
        serve(consortium, "bureau", "bank")
        consortium.client().train(LABELS, **TRAIN, own=["spend"], epsilon=3)
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path) as consortium:
        serve(consortium, "bureau", "bank")
        yield consortium


@pytest.fixture
def client(consortium):
    return consortium.client()


def serve(consortium, *parties):
    consortium.serve_aggregator()
    for party in parties:
        consortium.serve_party(party)


def heard_by_the_bank(consortium, **options):
    consortium.client().predict(NEW, **options)
    call = consortium.sent("bank", "update_prediction")[-1]
    return [call.heard.tobytes(), call.next_heard.tobytes()]


def test_a_party_that_holds_only_held_back_rows_is_named(tmp_path):
    dated = LABELS.assign(day=pd.date_range("2020-01-01", periods=len(LABELS)).astype(str))
    with Consortium(tmp_path) as consortium:
        LABELS[-100:][["id", "age"]].to_csv(consortium.file_of("late"), index=False)
        serve(consortium, "late")
        with pytest.raises(InputError, match="late holds only rows that are held"):
            consortium.client().train(dated, **TRAIN, time="day")


def test_own_columns_are_trained_though_the_only_party_is_left_out(tmp_path):
    with Consortium(tmp_path) as consortium:
        LABELS[["id", "age"]].to_csv(consortium.file_of("cheat"), index=False)
        consortium.scripts["cheat"]["sum_labels"] = lambda call, honest: {"cheat": [Sums(bytes(66))]}
        serve(consortium, "cheat")
        report = consortium.client().train(LABELS, **TRAIN, own=["spend"], candidate=True)
    assert (report.trained, report.bits[0].bits) == (("own",), 0)
    assert any(note.startswith("cheat was left out") for note in report.notes)


def test_a_release_names_all_who_were_trained_with_or_without_labels(client):
    assert [each.change for each in client.releases()] == ["trained bank, bureau, own on 600 rows"]


def test_the_same_rows_in_another_order_get_the_same_answers_and_a_smaller_epsilon_is_kept(client):
    for rows in (
        LABELS.sort_values("default"),
        LABELS.iloc[np.random.default_rng(0).permutation(len(LABELS))],
    ):
        report = client.train(rows, **TRAIN, everyone=True)
        assert (report.epsilon, report.label_budget.epsilon) == (0, pytest.approx(3))


def test_a_party_that_comes_back_in_house_is_not_heard_under_its_old_name(consortium, client):
    assert heard_by_the_bank(consortium) != heard_by_the_bank(consortium, without=["bureau"])
    client.remove("bureau")
    consortium.kill("bureau")
    consortium.kill("aggregator")
    consortium.serve_aggregator(in_house=["bureau"])
    consortium.serve_party("bureau")
    assert client.train(LABELS, **TRAIN).trained == ("bureau",)
    assert heard_by_the_bank(consortium) == heard_by_the_bank(consortium, without=["bureau"])


def test_the_total_outlasts_a_kill_a_rollback_and_forgetting(consortium, client):
    client.remove("bureau")
    consortium.restart("bureau")
    client.promote(1)
    client.forget(*LABELS["id"][:5])
    consortium.restart("aggregator")
    assert client.status().label_budget.epsilon == pytest.approx(3)
