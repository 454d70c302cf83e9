"""A task that the source has never heard of needs only its class and a place in the registry."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import d2_tweedie_score

from tests.consortium import Consortium
from wocbots.targets.numbers import LARGEST_LOG, Amounts
from wocbots.targets.registry import TASKS
from wocbots.targets.target import NUMPY

pytestmark = pytest.mark.usefixtures("quick_cryptography")


class Gamma(Amounts):
    """An amount whose standard deviation grows as its mean does."""

    task = "gamma"

    def loss(self, scores, encoded):
        return (scores + encoded / self.mean(scores)) / self.dispersion

    def gradient(self, scores, encoded, functions=NUMPY):
        return (1 - encoded / functions.exp(scores.clip(-LARGEST_LOG, LARGEST_LOG))) / self.dispersion

    def curvature(self, scores):
        return np.ones_like(scores) / self.dispersion

    def deviance(self, figure, details, values):
        return 2 * (np.log(figure / values) + values / figure - 1)


def repairs(rows):
    random = np.random.default_rng(0)
    age, power = random.normal(size=(2, rows))
    cost = random.gamma(8, 100 * np.exp(0.4 * age + 0.3 * power))
    return pd.DataFrame({"id": np.arange(rows).astype(str), "age": age, "power": power, "cost": cost})


def test_a_new_task_is_learned_by_both_kinds_of_party_and_then_explained_and_monitored(tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, Gamma.task, Gamma)
    everyone = repairs(1300)
    known, new = everyone[["id", "cost"]][:1000], everyone[["id", "cost"]][1000:]
    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator(in_house=["garage"])
        for party, column in {"driver": "age", "garage": "power"}.items():
            everyone[["id", column]].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        client = consortium.client()
        report = client.train(known, target="cost", id_column="id", task="gamma")
        verdicts = client.predict(new[["id"]])
        explanation = client.explain(new["id"].iloc[0])
        client.report_outcomes(new)
        (month,) = client.monitor().periods

    explained = d2_tweedie_score(new["cost"], verdicts["prediction"], power=2)
    assert explained > 0.55 and [each.adds > 0 for each in report.parties] == [True, True]
    assert explanation.value == approx(verdicts["prediction"].iloc[0])
    assert (month.outcomes, month.d2) == (300, approx(explained))
