"""A party's file as people really export it is read as a crowd's own table is."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.cluster import eventually
from tests.consortium import Consortium
from wocbots.data.arrays import sigmoid
from wocbots.errors import InputError

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS, PAST = 4000, 3000


def test_a_party_learns_its_codes_flags_and_hours_and_answers_alike_from_another_export(tmp_path, caplog):
    caplog.set_level("INFO", "wocbots.party")
    random = np.random.default_rng(0)
    place, owner, region = (
        random.integers(0, 30, ROWS),
        random.random(ROWS) < 0.5,
        random.integers(0, 3, ROWS),
    )
    seen = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300 * 1440, ROWS), "min")
    log_odds = random.normal(size=30)[place] + 2 * (seen.hour < 8) + owner + np.array([1, -2, -1])[region]
    rows = pd.DataFrame({"id": np.arange(1001, 1001 + ROWS), "y": random.random(ROWS) < sigmoid(log_odds)})
    held = rows[["id"]].assign(
        area=random.permutation(30)[place] * 700 + 1000,
        owner=owner,
        region=np.array(["", "NA", "EU"])[region],
    )
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        held.astype({"id": float}).assign(seen=seen).to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_aggregator()
        consortium.serve_party("bank", kinds={"area": "category"})
        client.train(rows[:PAST], target="y", id_column="id")
        asked = rows[PAST:][["id"]].astype(float).astype(str)
        before = client.predict(asked)
        assert before["id"].tolist() == asked["id"].tolist()
        auc, best = (roc_auc_score(rows.y[PAST:], each) for each in (before["probability"], log_odds[PAST:]))
        assert auc > best - 0.02

        again = held.assign(area=held.area.map("{:05}".format), owner=owner.astype(int))
        again.assign(seen=seen.strftime("%d %b %Y %I:%M %p")).to_csv(consortium.file_of("bank"), index=False)
        client.predict(asked[:1])  # at which the node notices the change
        eventually(lambda: "file read again" in caplog.messages)
        assert client.predict(asked)["probability"].equals(before["probability"])


def test_rounded_ids_are_named_as_the_cause_on_both_sides(tmp_path, caplog):
    ids = np.random.default_rng(0).integers(10**17, 10**18, 400)
    rows = pd.DataFrame({"id": ids, "y": np.arange(400) % 2})
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        rounded = pd.DataFrame({"id": ids.astype(float).astype(int), "x": np.arange(400) % 7})
        rounded.to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_aggregator()
        consortium.serve_party("bank")
        assert any(
            "last digits" in each.reason for each in caplog.records if each.message == "check the table"
        )
        with pytest.raises(InputError, match=r"396 ids differ only in .* last digits that a float has lost"):
            client.train(rows, target="y", id_column="id")
