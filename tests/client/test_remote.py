"""Over gRPC, a client gets what the aggregator gives in its own process. The parties are on real streams too."""

import asyncio
import json
from contextlib import suppress

import pandas as pd
import pytest

from agent_node.main import NodeSetup, serve_node
from tests.cluster import eventually
from tests.consortium import Consortium, trainer
from tests.http_api.fronts import Fronts, after
from tests.samples import loans
from wocbots import Client
from wocbots.access import Identity
from wocbots.client.local import LocalCrowd
from wocbots.errors import DeniedError, StateError
from wocbots.launch.certificates import issue
from wocbots.party.data.sources import FileSource, PartyData
from wocbots.party.setup.start import ExternalSource, set_up_party
from wocbots.party.terms import Terms
from wocbots.rpc.security.tls import Bundle

ROWS = loans(400)[["id", "score", "spend", "age", "default"]].dropna()
KNOWN, NEW = ROWS[:300], ROWS[300:]
ASKED = NEW[["id", "age"]]
COLUMNS = {"bureau": "score", "branch": "spend"}  # the branch is in-house


class Served:
    """An aggregator behind its gRPC front, with a node of each party in the same process."""

    def __init__(self, fronts):
        self.consortium, self.address, self._fronts = fronts.consortium, str(fronts.address), fronts
        self.direct, self._nodes = self.consortium.client(), []

    def certs(self, name="operator", role="operator"):
        if not (folder := self.consortium.folder / "certs" / name).exists():
            issue(self._fronts.authority, Identity(name, role), folder, after(1))
        return folder

    def are_ready(self):
        members = self.consortium.states()
        return all(name in members and not members[name].notes for name in COLUMNS)

    def client(self, *identity):
        return Client(self.address, certs=self.certs(*identity))

    async def join(self, name):
        ROWS[["id", COLUMNS[name]]].to_csv(file := self.consortium.file_of(name), index=False)
        data = PartyData(FileSource(file), "id")
        party = set_up_party(name, data, None, ExternalSource(), file.parent, trainer, Terms())
        setup = NodeSetup(party, [self._fronts.address], None, None, None, None)
        self._nodes.append(asyncio.create_task(serve_node(setup, Bundle(self.certs(name, "party")))))

    async def end_nodes(self):
        for node in self._nodes:
            node.cancel()
        for node in self._nodes:
            with suppress(asyncio.CancelledError):
                await node


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Both parties and an own column were trained over the network. NEW is decided, with its outcomes."""
    with Consortium(tmp_path_factory.mktemp("remote")) as consortium:
        consortium.serve_aggregator(in_house=["branch"])
        with Fronts(consortium) as fronts:
            served = Served(fronts)
            for name in COLUMNS:
                consortium.run(served.join(name))
            eventually(served.are_ready)
            with served.client() as client:
                served.report = client.train(KNOWN, target="default", id_column="id", own=["age"])
                served.verdicts = client.predict(ASKED)
                served.receipt = client.report_outcomes(NEW)
            yield served
            consortium.run(served.end_nodes())


@pytest.fixture
def remote(trained):
    with trained.client() as client:
        yield client


@pytest.fixture
def copied(trained, tmp_path):
    """An aggregator on a backup that came over the network, for the tests that change the crowd."""
    with Consortium(tmp_path) as consortium:
        with trained.client() as client:
            client.backup(consortium.crowd)
        consortium.serve_aggregator(in_house=["branch"])
        with Fronts(consortium) as fronts:
            yield Served(fronts)


def test_a_training_reaches_parties_with_and_without_labels(trained, remote):
    assert set(trained.report.trained) >= COLUMNS.keys() and trained.report.epsilon == pytest.approx(4)
    assert trained.verdicts["absent"].eq("").all() and trained.receipt.new == len(NEW)
    steps = []
    assert remote.watch_training(progress=steps.append) == trained.direct.watch_training() and steps
    with pytest.raises(StateError):
        remote.cancel_training()


@pytest.mark.parametrize(
    "ask",
    [
        lambda client: client.effects(),
        lambda client: client.releases(),
        lambda client: client.monitor(),
        lambda client: client.count_decisions(),
        lambda client: client.explain(decision=3),
        lambda client: client.correlations().round(5).to_dict(),
        lambda client: client.training_rows_in(ROWS),
    ],
    ids=["effects", "releases", "monitor", "count", "replay", "correlations", "training rows"],
)
def test_an_answer_crosses_the_wire_whole(trained, remote, ask):
    assert ask(remote) and ask(remote) == ask(trained.direct)


def test_verdicts_cross_the_wire_whole(trained, remote):
    pd.testing.assert_frame_equal(*(each.predict(ASKED, what_if=True) for each in (remote, trained.direct)))


def test_the_command_shows_the_latest_training(trained, wocbots):
    shown = wocbots("training", f"grpc://{trained.address}", f"--certs={trained.certs()}", "--json")
    assert json.loads(shown.out)["trained"] == list(trained.report.trained)


def test_a_party_sees_its_own_standing_and_may_leave(copied, wocbots):
    shown = wocbots("status", f"grpc://{copied.address}", f"--certs={copied.certs('bureau', 'party')}")
    assert "bureau" in shown.out and "branch" not in shown.out
    with copied.client("bureau", "party") as party:
        assert party.leave()
    assert "bureau" not in copied.consortium.states()


def test_a_removal_is_not_rolled_back_while_the_party_is_away(copied):
    with copied.client() as client:
        before = client.status().trust_version
        removal = client.remove("branch")
        assert removal.agents == ("branch",) and "branch" not in copied.consortium.states()
        with pytest.raises(StateError, match="branch: not connected"):
            client.promote(before)
        assert client.status().trust_version == removal.release


def test_an_id_is_forgotten_and_its_receipt_is_listed(copied):
    with copied.client() as client:
        forgotten = client.forget(gone := NEW["id"].iloc[0])
        assert (forgotten.decisions, forgotten.outcomes) == (1, 1)
        (receipt,) = client.erasures(gone)
        assert [receipt] == copied.direct.erasures() and client.prune() == 0
    assert LocalCrowd(copied.consortium.crowd).count_decisions() == len(NEW) - 1


def test_a_name_is_shut_out_until_that_is_lifted(copied):
    with copied.client() as operator, copied.client("web", "client") as web:
        assert operator.shut_out("web") == ["web"]
        with pytest.raises(DeniedError, match="shut out"):
            web.describe()
        assert operator.shut_out("web", lift=True) == [] and web.describe().id_column == "id"
