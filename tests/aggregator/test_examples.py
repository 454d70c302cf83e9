"""What the manual says of its examples is true at the default epsilon.

The tests that follow its pages, and those of deployment, start processes whose noise has no seed.
"""

import runpy
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from tests.consortium import Consortium
from tests.docs.manual import blocks
from wocbots.party.data.row_index import Dating

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAIN = {"target": "default", "id_column": "customer"}


@pytest.fixture
def consortium(tmp_path):
    with Consortium(tmp_path, identities=False) as consortium:
        consortium.serve_aggregator()
        yield consortium


def read(path):
    return pd.read_csv(path, dtype={"customer": str})


def serve(consortium, party, **options):
    table = read(consortium.folder / f"{party}.csv")
    table.rename(columns={"customer": "id"}).to_csv(consortium.file_of(party), index=False)
    consortium.serve_party(party, **options)
    return table.set_index("customer")


def labels_and_outcomes(folder):
    runpy.run_path(EXAMPLES / "parties/make_files.py")["make_files"](folder)
    return read(folder / "labels.csv"), read(folder / "outcomes.csv")


def test_three_parties_are_about_as_good_as_their_pooled_columns(consortium, tmp_path):
    client, (labels, outcomes) = consortium.client(), labels_and_outcomes(tmp_path)
    tables = [serve(consortium, party) for party in ("bureau", "bank", "shop")]
    client.train(labels, **TRAIN)
    pooled = pd.get_dummies(pd.concat(tables, axis=1).drop(columns="first_order"))
    trees = HistGradientBoostingClassifier(max_depth=3).fit(pooled.loc[labels["customer"]], labels["default"])
    truth, verdicts = outcomes["default"], client.predict(outcomes[["customer"]])
    pooled_auc = roc_auc_score(truth, trees.predict_proba(pooled.loc[outcomes["customer"]])[:, 1])
    assert roc_auc_score(truth, verdicts["probability"]) > pooled_auc - 0.02


def test_a_third_party_that_joins_later_makes_a_better_release(consortium, tmp_path, command_as):
    client, (labels, outcomes) = consortium.client(), labels_and_outcomes(tmp_path)
    serve(consortium, "bureau"), serve(consortium, "bank")
    client.train(labels, **TRAIN)
    serve(consortium, "shop")
    client.train(labels, **TRAIN, candidate=True)
    printed = command_as(client, "evaluate", tmp_path / "outcomes.csv", "--release=2").out
    assert "Release 2 is better than release 1" in printed
    truth, verdicts = outcomes["default"], client.predict(outcomes[["customer"]], release=2)
    assert (verdicts["prediction"] == truth).mean() > (truth == "no").mean() + 0.05


def test_the_lenders_crowd_is_worth_using_and_gives_the_reasons_on_its_page(consortium, tmp_path, command_as):
    runpy.run_path(EXAMPLES / "lending/make_files.py")["make_files"](tmp_path)
    serve(consortium, "bureau", dating=Dating("month", None), reasons=EXAMPLES / "lending/bureau.toml")
    serve(consortium, "bank", dating=Dating("month", None))
    client, words = consortium.client(), tomllib.loads((EXAMPLES / "lending/lender.toml").read_text())
    own = {"own": ["income", "amount", "purpose"], "reasons": words, "costs": (5, 1)}
    client.train(read(tmp_path / "loans.csv"), **TRAIN, group="customer", time="month", **own)
    advice = dict(blocks("tutorials/lending.md"))["text"].strip()
    assert advice in command_as(client, "evaluate", tmp_path / "last-quarter.csv").out
    verdicts = client.predict(read(tmp_path / "applicants.csv"), reasons=1).set_index("customer")
    reasons = verdicts["reason_1"][verdicts["prediction"] == "yes"]
    assert {"Low credit score", "bureau holds no record", "bank"} <= set(reasons)
    assert reasons["C9999"] == "Loan is large for the income"
