"""A party with hidden labels has more columns and categories than it can learn from."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.consortium import Consortium
from wocbots.casting import CrowdSpec, Role

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = 1000
TRAIN = {"target": "bad", "id_column": "id"}
RANDOM = np.random.default_rng(0)
NOISE = [f"x{number}" for number in range(40)]
EVERYONE = pd.DataFrame(RANDOM.normal(size=(ROWS + 500, 42)).round(2), columns=[*NOISE, "strong", "plain"])
EVERYONE["id"] = [f"c{number}" for number in EVERYONE.index]
EVERYONE["street"] = [f"road{row // 4}x" if row < 200 else "high street" for row in EVERYONE.index]
EVERYONE["bad"] = (RANDOM.logistic(size=len(EVERYONE)) < 2 * EVERYONE["strong"]).astype(int)
LABELS, NEW = EVERYONE[["id", "bad"]][:ROWS], EVERYONE[ROWS:]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Only one of the shop's two agents needs a survey."""
    with Consortium(tmp_path_factory.mktemp("wide")) as consortium:
        EVERYONE.drop(columns="bad").to_csv(consortium.file_of("shop"), index=False)
        consortium.serve_aggregator()
        consortium.serve_party("shop", CrowdSpec([Role([*NOISE, "strong"]), Role(["plain", "street"])]))
        consortium.report = consortium.client().train(LABELS, **TRAIN)
        yield consortium


def test_the_strong_column_is_found_within_the_budget_and_the_bits(trained):
    said = trained.client().predict(NEW[["id"]])["probability"]
    assert roc_auc_score(NEW["bad"], said) > roc_auc_score(NEW["bad"], NEW["strong"]) - 0.03
    assert [each.request.stage for each in trained.sent("shop", "sum_labels")][:5] == [-2, 0, 1, 2, -2]
    assert trained.report.epsilon == pytest.approx(4)


def test_the_notes_say_what_was_left_out(trained):
    notes = " ".join(trained.report.notes)
    assert "has 41 columns, and can learn from 32 with its 1,000 rows" in notes
    assert "left out the other 9." in notes
    assert "shop learned no effect of their own for 50 of its categories" in notes
    assert "road" not in notes and "street" not in notes


def test_no_model_holds_a_rare_name(trained):
    (encoder,) = [
        each.encoders["street"] for each in trained.nodes["shop"].models.values() if "street" in each.encoders
    ]
    assert (encoder.common, encoder.rare) == (("high street",), ())
    assert not any(
        b"road7x" in file.read_bytes() for file in trained.file_of("shop").parent.glob("*.models*")
    )


def test_the_same_training_again_reuses_the_survey(trained):
    client = trained.client()
    before = client.predict(NEW[["id"]])["probability"]
    assert client.train(LABELS, **TRAIN, everyone=True).epsilon == 0
    assert client.predict(NEW[["id"]])["probability"].to_numpy() == pytest.approx(before, abs=0.01)
