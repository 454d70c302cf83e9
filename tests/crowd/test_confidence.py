"""Confidence says how sure a verdict is of its side of the threshold."""

from dataclasses import replace

import numpy as np
import pytest

from tests.consortium import Consortium
from tests.samples import labels, loans, round_of, runner_of, trained
from wocbots.crowd.pooling.confidence import ACCURACY_OF_LEVELS, levels
from wocbots.crowd.tally import LEVELS, tally

NEW = loans(6000, seed=3)


def test_levels_rise_with_the_odds_against_those_of_the_threshold():
    odds = np.array([20, 6, 2.4, 1.01, 1 / 2.4, 1 / 6, 1 / 20]) / 8
    assert levels(odds / (1 + odds), ACCURACY_OF_LEVELS, 1 / 9).tolist() == [0, 1, 2, 3, 2, 1, 0]


@pytest.mark.parametrize("without", [(), ("score",)])
@pytest.mark.parametrize("miss", [8, 1 / 4])
def test_each_level_has_its_accuracy_when_cases_are_weighed_by_their_costs(miss, without):
    runner, threshold = runner_of(trained()), 1 / (1 + miss)
    verdicts = tally(runner.crowd, round_of(runner, NEW, without)[0], threshold=threshold).verdicts
    yes, costs = verdicts.probability >= threshold, np.where(labels(NEW), miss, 1)
    for level, accuracy in enumerate(ACCURACY_OF_LEVELS):
        if (rows := verdicts.level == level).sum() >= 200:
            assert np.average((yes == labels(NEW))[rows], weights=costs[rows]) > accuracy - 0.02
    overturned = yes != (verdicts.probability >= 0.5)
    assert np.mean(verdicts.level[overturned] < LEVELS.index("low")) > 0.2


def test_a_release_that_measures_from_one_half_gives_low_to_what_the_threshold_overturns():
    runner = runner_of(trained())
    transcript, even = round_of(runner, NEW[:500])
    scale = replace(runner.crowd.confidence, measured_from=0.5)
    earlier = tally(replace(runner.crowd, confidence=scale), transcript, threshold=0.1).verdicts
    overturned = (earlier.probability >= 0.1) & (earlier.probability < 0.5)
    assert np.array_equal(earlier.level, np.where(overturned, LEVELS.index("low"), even.verdicts.level))


def test_a_decision_keeps_the_confidence_at_its_requests_threshold(tmp_path):
    with Consortium(tmp_path) as consortium:
        trained().save(consortium.crowd)
        consortium.serve_aggregator()
        consortium.serve_agent("all", *(each.name for each in trained().crowd_.agents))
        client, rows = consortium.client(), NEW[:100]
        given, retried = (client.predict(rows, threshold=0.1, request_id="a")["confidence"] for _ in range(2))
        assert given.tolist() == retried.tolist() == client.decisions()["confidence"].tolist()
        assert not given.equals(client.predict(rows, what_if=True)["confidence"])
        assert [client.explain(decision=row + 1).confidence for row in range(10)] == given[:10].tolist()
