"""An `Aggregator` and four `Party` objects go through a crowd's whole life in one process, with no socket."""

import asyncio
import socket
from contextlib import AsyncExitStack, closing

import numpy as np
import psutil
import pytest
from sklearn.metrics import roc_auc_score

from tests.consortium import Clock, seeded_noise
from tests.samples import COLUMN_SETS, labels, loans
from wocbots.access import Identity
from wocbots.aggregator.aggregator import Aggregator, AggregatorOptions
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.predict.coordinator import RoundOptions
from wocbots.aggregator.predict.requests import Request
from wocbots.client.training import TrainOptions
from wocbots.crowd.answers import Batch, DecisionSearch, Outcome, agreed_outcomes
from wocbots.errors import DeniedError, NotFoundError
from wocbots.party.data.sources import FileSource, PartyData
from wocbots.party.party import Party
from wocbots.party.setup.start import ExternalSource, set_up_party
from wocbots.party.terms import Terms
from wocbots.store.store import Store
from wocbots.targets.reading import labelled_rows

PARTIES = dict(zip(["registry", "bank", "shop", "bureau"], COLUMN_SETS, strict=True))
EVERYONE = loans(1200)
KNOWN, NEW = EVERYONE[:900], EVERYONE[900:]
IDS = NEW["id"].tolist()
OPERATOR, WEB = Identity("olga", "operator"), Identity("web", "client")


@pytest.fixture
def no_network(monkeypatch):
    """Fail if Python makes a network socket. The result checks that no compiled library holds a new one either."""
    opened, make = [], socket.socket.__init__

    def refuse(self, family=-1, *arguments, **keywords):
        if family != socket.AF_UNIX:  # the event loop wakes itself through a pair of those
            opened.append(family)
            raise OSError("This test may open no network socket.")
        make(self, family, *arguments, **keywords)

    def held():
        return {(each.fd, each.laddr) for each in psutil.Process().net_connections("inet")}

    def check():
        assert not opened and held() <= before

    before = held()
    monkeypatch.setattr(socket.socket, "__init__", refuse)
    yield check
    check()


def party_of(name, folder):
    EVERYONE[["id", *PARTIES[name]]].to_csv(file := folder / f"{name}.csv", index=False)

    def trainer():
        pytest.fail("A party trains networks only if it is sent the labels.")

    return set_up_party(
        name, PartyData(FileSource(file), "id"), None, ExternalSource(), folder, trainer, Terms()
    )


async def train(aggregator, rows, **options):
    plan, _ = TrainOptions(**options).plan(
        labelled_rows(rows[["id", "default"]], "default", None, "id"),
        await aggregator.trainings.describe("", "default"),
    )
    *_, (_, report) = [news async for news in aggregator.trainings.start(plan, OPERATOR)]
    return report


async def decide(aggregator, caller=WEB, **terms):
    (decided,) = await aggregator.predict(Request(Batch(len(IDS), IDS, **terms)), caller)
    return decided


def test_four_parties_are_trained_asked_told_outcomes_promoted_and_erased(tmp_path, no_network):
    async def live(aggregator):
        report = await train(aggregator, KNOWN)
        budget = (await aggregator.status()).label_budget
        assert (report.trained, report.release, report.live) == (tuple(sorted(PARTIES)), 1, True)
        assert report.epsilon == budget.epsilon == pytest.approx(4)
        assert {each.party for each in budget.parties if each.sums} == PARTIES.keys()

        first = await decide(aggregator)
        assert (first.ids, first.first_decision) == (IDS, 1)
        assert roc_auc_score(labels(NEW), first.verdicts.probability) > 0.75
        story = await aggregator.replay(IDS[0], OPERATOR)
        assert (story.probability, story.caller) == (first.verdicts.probability[0], "web")
        assert {each.name for each in story.agents if not each.absent} == PARTIES.keys()

        outcomes = agreed_outcomes(IDS, [*map(Outcome, labels(NEW).tolist())], [], None)
        assert (await aggregator.report_outcomes(outcomes, OPERATOR)).new == len(IDS)
        assert (await aggregator.report_outcomes(outcomes, OPERATOR)).repeated == len(IDS)
        status = await aggregator.status()
        assert {each.name: each.record.outcomes for each in status.members} == {
            name: NEW[columns].notna().any(axis=1).sum() for name, columns in PARTIES.items()
        }

        before = (await decide(aggregator, what_if=True)).verdicts.probability
        candidate = await train(aggregator, KNOWN[:500], candidate=True)
        tried = (await decide(aggregator, OPERATOR, release=candidate.release, what_if=True)).verdicts
        assert not candidate.live and np.abs(tried.probability - before).max() > 0.01
        np.testing.assert_array_equal((await decide(aggregator, what_if=True)).verdicts.probability, before)
        with pytest.raises(DeniedError):
            await aggregator.promote(candidate.release, WEB)
        assert await aggregator.promote(candidate.release, OPERATOR) == status.trust_version
        promoted = await decide(aggregator)
        assert promoted.crowd.version == candidate.release
        np.testing.assert_array_equal(promoted.verdicts.probability, tried.probability)

        assert IDS[0].encode() in stored_bytes()
        await aggregator.forget([IDS[0]], OPERATOR)
        assert IDS[0].encode() not in stored_bytes()
        assert [await aggregator.count_decisions(DecisionSearch(0, each)) for each in IDS[:2]] == [0, 2]
        assert (await aggregator.status()).outcomes == len(IDS) - 1
        with pytest.raises(NotFoundError):
            await aggregator.replay(IDS[0], OPERATOR)

    def stored_bytes():
        return b"".join(file.read_bytes() for file in tmp_path.glob("served.crowd*"))

    async def serve():
        async with AsyncExitStack() as stack:
            store = stack.enter_context(Store.open(tmp_path / "served.crowd"))
            nodes = Nodes(store, clock=Clock())
            options = AggregatorOptions(RoundOptions(timeout=30), noise=seeded_noise)
            await (aggregator := Aggregator(store, nodes, options)).start()
            for name in PARTIES:
                party = stack.enter_context(closing(party_of(name, tmp_path)))
                assert isinstance(party, Party)
                await stack.enter_async_context(nodes.joined(party, Identity(name, "party")))
            await live(aggregator)
            no_network()

    asyncio.run(serve())
