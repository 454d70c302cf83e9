"""Small, seeded versions of benchmarks/privacy/monthly.py."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks.harness.tables import Split
from benchmarks.privacy.hidden_labels import roc_auc
from benchmarks.privacy.monthly import losses, retrained, with_the_same_people
from tests.consortium import seeded_noise
from wocbots.data.arrays import sigmoid


@pytest.fixture
def whole(monkeypatch):
    monkeypatch.setattr("benchmarks.privacy.hidden_labels.with_noise", seeded_noise)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(7800, 2)).round(2), columns=["a", "b"])
    labels = (random.random(len(table)) < sigmoid(table @ [1.2, -0.8] - 1.5)).astype(int)
    return Split("made up", 0, table[:4800], table[4800:], labels[:4800], labels[4800:])


@pytest.mark.parametrize("dated", [False, True])
def test_retrainings_cost_what_one_training_does_and_learn_as_much(whole, dated):
    (once,), (*_, last) = (retrained(whole, months, dated, [["a"], ["b"]]) for months in ([12], [4, 8, 12]))
    assert losses(last) == approx((4, 4))
    first, second = (roc_auc(whole.test_labels == 1, each.probability()) for each in (once, last))
    assert second > max(first - 0.01, 0.77)


def test_people_who_come_every_month_stay_under_the_ceiling_and_a_late_change_is_learned(whole):
    whole = with_the_same_people(whole)
    crowds = list(retrained(whole, dated=True, parties=[["a", "product"]]))
    assert 7 < losses(crowds[-1])[1] <= 8 and not any(each.spending.left_out for each in crowds)
    before, after = (crowds[month - 1].probability().mean() for month in (10, 12))
    assert before < whole.test_labels.mean() - 0.25 and after == approx(whole.test_labels.mean(), abs=0.15)
