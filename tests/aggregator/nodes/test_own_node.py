"""The node that runs inside the aggregator, for the columns that come with the labels."""

import asyncio
from dataclasses import replace

import numpy as np

from tests.samples import labels, loans
from wocbots.aggregator.aggregator import Aggregator, AggregatorOptions
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.predict.coordinator import RoundOptions
from wocbots.aggregator.predict.requests import Request
from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Settings
from wocbots.data.columns.column import Column, Labels
from wocbots.party.rounds import ROWS_WORTH_A_THREAD
from wocbots.store.store import Store

ROWS = loans(ROWS_WORTH_A_THREAD)
CELLS = {"score": ROWS["score"].to_numpy(float)}
PLAN = TrainingPlan(
    ROWS["id"].tolist(),
    labels(ROWS),
    Labels("default", "no", "yes"),
    "id",
    own_columns=[Column("score", "number")],
    own_cells=CELLS,
    settings=Settings(epochs=2),
)


def test_it_serves_every_release_as_the_file_does_and_is_never_given_up_on(tmp_path):
    async def check(store):
        impatient = AggregatorOptions(RoundOptions(timeout=0))
        served, in_file = Aggregator(store, Nodes(store), impatient), Aggregator(store)
        for plan in PLAN, replace(PLAN, values=~PLAN.values, candidate=True):
            *_, (_, report) = [each async for each in served.trainings.start(plan)]
            assert report.trained == ("own",)
        (member,) = (await served.status()).members
        assert (member.state, member.notes) == ("present", ("runs in the aggregator",))
        given = []
        for release in 1, 2:
            request = Request(Batch(len(ROWS), table=CELLS, release=release, what_if=True))
            (by_node,), (by_file,) = await served.predict(request), await in_file.predict(request)
            assert not by_node.transcript.context.absent
            np.testing.assert_allclose(by_node.verdicts.probability, by_file.verdicts.probability, atol=1e-6)
            given.append(by_node.verdicts.probability)
        assert np.nanmax(np.abs(given[0] - given[1])) > 0.1

    with Store.open(tmp_path / "own.crowd") as store:
        asyncio.run(check(store))
