"""Parties of every kind: real files, outside models, and a party beside the agents of a crowd file."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from tests.consortium import Consortium
from tests.samples import labels, loans
from wocbots.casting import CrowdSpec, Role
from wocbots.crowd.crowd import Settings
from wocbots.data.arrays import sigmoid
from wocbots.errors import InputError
from wocbots.store.location import database_at
from wocbots.store.models import read_models
from wocbots.store.schema import MODEL_FILE

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_matching")]

EVERYONE = loans(3000)
TRAINING_ROWS, NEW = EVERYONE[:2000], EVERYONE[2000:]
TRAIN = {"target": "default", "id_column": "id"}


def auc(client, **options):
    return roc_auc_score(labels(NEW), client.predict(NEW, **options)["probability"].fillna(0.5))


def test_the_two_cancer_parties_with_their_rows_shuffled(data, tmp_path):
    guest, host = (pd.read_csv(data / f"parties/breast_hetero_{name}.csv") for name in ("guest", "host"))
    training, held_out = train_test_split(
        guest[["id", "y"]], test_size=0.25, stratify=guest["y"], random_state=0
    )
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        for seed, (name, table) in enumerate({"guest": guest, "host": host}.items()):
            table.sample(frac=1, random_state=seed).to_csv(consortium.file_of(name), index=False)
        consortium.serve_party("guest")
        consortium.serve_party("host")
        consortium.serve_aggregator()
        report = client.train(training, target="y", id_column="id")
        assert 'guest has a column called "y"' in report.notes[0] and "y" not in client.roster()["columns"][0]
        assert (
            "y"
            not in read_models(
                database_at(tmp_path / "guest/guest.models").open_to_read(MODEL_FILE), ["guest"]
            )
            .popitem()[1]
            .encoders
        )
        assert roc_auc_score(held_out["y"], client.predict(held_out[["id"]])["probability"]) >= 0.98


@pytest.fixture
def mixed(tmp_path):
    """A forest, a file of probabilities, and a node with two agents."""
    with Consortium(tmp_path) as consortium:
        EVERYONE[["id", "age", "job"]].to_csv(consortium.file_of("forest"), index=False)
        EVERYONE[["id"]].assign(p=sigmoid(EVERYONE["score"])).to_csv(
            consortium.file_of("vendor"), index=False
        )
        EVERYONE[["id", "income", "visits"]].to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_party("forest", model="sklearn.ensemble:HistGradientBoostingClassifier")
        consortium.serve_party("vendor", probability="p")
        consortium.serve_party("bank", CrowdSpec([Role(["income"]), Role(["visits"])]))
        consortium.serve_aggregator(in_house=["forest", "vendor", "bank"])
        yield consortium


def test_an_outside_model_is_the_same_after_a_restart(mixed):
    client = mixed.client()
    client.train(TRAINING_ROWS[:500], **TRAIN, everyone=True, settings=Settings(epochs=2))
    before = client.predict(NEW)
    for name in ("forest", "vendor"):
        mixed.restart(name)
    assert client.predict(NEW).drop(columns="decision").equals(before.drop(columns="decision"))


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ("x" + TRAINING_ROWS["id"], "has no ids in common with the training rows. Check"),
        ("00" + TRAINING_ROWS["id"], r"no ids in common .* \(007 and 7\)"),
    ],
)
def test_no_ids_in_common_is_said_with_a_hint_where_zeros_are_the_cause(mixed, ids, message):
    with pytest.raises(InputError, match=message):
        mixed.client().train(TRAINING_ROWS.assign(id=ids), **TRAIN, everyone=True)


def test_a_party_joins_a_crowd_that_was_fitted_from_one_table(tmp_path, wocbots):
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        TRAINING_ROWS.to_csv(tmp_path / "own.csv", index=False)
        assert wocbots(
            "fit",
            tmp_path / "own.csv",
            "--target=default",
            "--id=id",
            "--agent=age,job",
            f"--out={consortium.crowd}",
        ).ok
        EVERYONE[["id", "score"]].to_csv(consortium.file_of("bureau"), index=False)
        consortium.serve_agent("agent-01")
        consortium.serve_party("bureau")
        consortium.serve_aggregator()
        alone = auc(client)
        client.train(TRAINING_ROWS, **TRAIN)
        assert auc(client) > alone + 0.03
