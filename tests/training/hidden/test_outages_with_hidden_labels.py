"""With hidden labels, a party's outage leaves the mean probability where it was, whichever ids the party holds."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks.harness.tables import Split
from benchmarks.privacy.hidden_labels import HiddenCrowd
from tests.consortium import seeded_noise
from wocbots.data.arrays import logit
from wocbots.privacy.budget import EPSILON
from wocbots.training.hidden_labels.imagined_labels import imagined_labels

COLUMNS = [["score", "debts"], ["spend", "visits"]]
BUREAU, SHOP = "agent-01", "agent-02"
LEARNED, ROWS = 6000, 16_000
# The share of the ids that the shop holds, and the log-odds that are added to those it holds and those it lacks.
COVERAGE = {
    "lacks the risky": (0.5, 0, 2),
    "lacks the safe": (0.5, 0, -2),
    "lacks a risky few": (0.9, 0, 3),
    "is a watch list": (0.15, 5, -1),
    "is a short watch list": (0.02, 5, -1),
}


@cache
def trained(shop):
    """The crowd, with its new rows' labels and which of them the shop holds."""
    share, if_held, if_lacked = COVERAGE[shop]
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, 4)), columns=np.ravel(COLUMNS))
    held = random.random(ROWS) < share
    risk = -1 - 1.4 * frame.score + 0.5 * frame.debts + frame.spend + np.where(held, if_held, if_lacked)
    labels = (random.logistic(size=ROWS) < risk).to_numpy(int)
    frame.loc[~held, COLUMNS[1]] = np.nan
    split = Split("made up", 0, frame[:LEARNED], frame[LEARNED:], labels[:LEARNED], labels[LEARNED:])
    return HiddenCrowd(split, EPSILON, COLUMNS, noise=seeded_noise), labels[LEARNED:], held[LEARNED:]


@pytest.mark.parametrize("shop", COVERAGE)
def test_the_outage_of_a_party_that_lacks_ids_leaves_the_mean_probability(shop):
    crowd, _, _ = trained(shop)
    assert crowd.probability(SHOP).mean() == approx(crowd.probability().mean(), abs=0.01)


@pytest.mark.parametrize("shop", ["lacks the risky", "lacks the safe", "lacks a risky few"])
def test_the_outage_of_the_other_party_leaves_the_mean_probability_of_the_rows_still_decided(shop):
    crowd, _, held = trained(shop)
    assert crowd.probability(BUREAU)[held].mean() == approx(crowd.probability()[held].mean(), abs=0.01)


@pytest.mark.parametrize("shop", COVERAGE)
def test_the_mean_probability_is_the_true_rate_among_those_whom_a_party_lacks(shop):
    crowd, labels, held = trained(shop)
    assert crowd.probability()[~held].mean() == approx(labels[~held].mean(), abs=0.03)


def test_imagined_labels_give_each_agent_its_own_rate_on_the_rows_that_it_holds():
    """40% of all rows are positive, and 20% of the half that the second agent holds. So 60% of the rest are."""
    random, held = np.random.default_rng(0), np.arange(4000) % 2 == 0
    first = logit(np.array([[0.4], [0.2]])) + random.normal(0, 0.1, (2, 4000))
    first[1, ~held] = np.nan
    labels = imagined_labels(first[None])
    assert [labels[held].mean(), labels[~held].mean()] == approx([0.2, 0.6], abs=0.015)
