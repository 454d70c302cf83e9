"""Two questions, asked of the same parties through one aggregator."""

import asyncio
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans
from wocbots.aggregator.predict.requests import Request
from wocbots.aggregator.records.upkeep import UpkeepOptions
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import Batch
from wocbots.errors import DeniedError, InputError, NotFoundError, StateError
from wocbots.party.data import training_drift
from wocbots.privacy.budget import rho_of
from wocbots.store.operations.history_export import export_history
from wocbots.store.operations.retention import Retention
from wocbots.store.restoring import restore

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(700).dropna()
ROWS = ROWS.assign(default=np.where(ROWS["score"] > 0, "yes", "no"), fraud=(ROWS["spend"] > 0.5).astype(int))
KNOWN, NEW = ROWS[:450], ROWS[450:]
IDS = NEW[["id"]]
COLUMNS = {"bank": ["score", "age"], "shop": ["spend"], "telco": ["income"]}


def train(consortium, target, question="", **options):
    client = consortium.client(question=question)
    return client.train(KNOWN[["id", target]], target=target, id_column="id", **options)


def serve(consortium, *parties, **options):
    consortium.serve_aggregator(**options)
    for name in parties:
        join(consortium, name)


def join(consortium, name):
    if not consortium.file_of(name).exists():
        ROWS[["id", *COLUMNS[name]]].to_csv(consortium.file_of(name), index=False)
    consortium.serve_party(name)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("questions")) as consortium:
        serve(consortium, "bank", "shop")
        return consortium, train(consortium, "default"), train(consortium, "fraud", "fraud", threshold=0.3)


@pytest.fixture
def consortium(trained, tmp_path):
    with trained[0].copy_to(tmp_path) as consortium:
        serve(consortium, "bank", "shop")
        yield consortium


@pytest.fixture
def clients(consortium):
    return consortium.client(), consortium.client(question="fraud")


def live_releases(client):
    return {each.name: each.release for each in client.status().questions}


def test_a_new_name_starts_a_question_and_the_first_is_named_for_its_target(trained):
    _, first, second = trained
    assert [(each.question, each.release, each.live) for each in (first, second)] == [
        ("default", 1, True),
        ("fraud", 2, True),
    ]
    assert 'This training started the question "fraud", beside "default".' in second.notes
    assert not [note for note in first.notes if "question" in note]


def test_each_question_has_its_own_verdicts_threshold_and_decisions(consortium, clients):
    first, fraud = clients
    answers = [each.predict(IDS) for each in (first, fraud, consortium.client(question="DEFAULT"))]
    assert roc_auc_score(NEW["default"], answers[0]["probability"]) > 0.9
    assert roc_auc_score(NEW["fraud"], answers[1]["probability"]) > 0.9
    assert answers[2]["probability"].equals(answers[0]["probability"])
    assert [each.describe().threshold for each in clients] == [0.5, 0.3]
    assert [number for each in answers for number in each["decision"]] == list(range(1, 3 * len(IDS) + 1))

    row = IDS["id"].iloc[0]
    assert fraud.decisions()["decision"].tolist() == answers[1]["decision"].tolist()
    assert first.decisions(row)["decision"].tolist() == [1, 2 * len(IDS) + 1]
    assert fraud.explain(row).decision == len(IDS) + 1
    assert [each.count_decisions(since="2020-01-01") for each in clients] == [2 * len(IDS), len(IDS)]
    assert [[release.release for release in each.releases()] for each in clients] == [[1], [2]]
    assert [(each.name, each.decisions) for each in fraud.status().questions] == [
        ("default", 2 * len(IDS)),
        ("fraud", len(IDS)),
    ]


def test_an_unknown_question_is_refused_with_the_known_ones(consortium):
    client = consortium.client(question="frad")
    for call in (client.status, client.releases, client.decisions, lambda: client.predict(IDS)):
        with pytest.raises(NotFoundError, match=r'Did you mean "fraud"\? It has "default", "fraud"\.'):
            call()


@pytest.mark.parametrize(
    ("target", "question", "message"),
    [
        ("fraud", "frad", '"fraud" already predicts "fraud", so "frad" was not started'),
        ("fraud", "", 'To train that question, give --question "fraud"'),
        ("default", "fraud", 'give --question "default"'),
        ("fraud", "two\nlines", "one line"),
    ],
)
def test_a_mistyped_or_forgotten_question_trains_nothing(consortium, target, question, message):
    with pytest.raises(InputError, match=message):
        train(consortium, target, question, candidate=True)
    assert live_releases(consortium.client()) == {"default": 1, "fraud": 2}


def test_outcomes_reweight_only_their_own_question(clients):
    first, fraud = clients
    before, numbers = first.predict(IDS), fraud.predict(IDS)["decision"]
    first.predict(IDS[:5])
    receipt = fraud.report_outcomes(NEW[["id", "fraud"]])
    assert (receipt.new, receipt.several, receipt.release) == (len(NEW), 0, 3)
    assert live_releases(first) == {"default": 1, "fraud": 3}
    assert first.predict(IDS, what_if=True)["probability"].equals(before["probability"])
    with pytest.raises(NotFoundError, match='belongs to the question "fraud", and not to "default"'):
        first.report_outcomes(NEW[["default"]].assign(n=numbers), decision_column="n")

    assert first.report_outcomes(NEW[["id", "default"]][:100]).new == 100
    assert [each.outcomes for each in first.status().questions] == [100, len(NEW)]
    assert [each.status().members[0].record.outcomes for each in clients] == [100, len(NEW)]


def test_another_questions_decisions_are_not_taken_for_missing_outcomes(clients):
    """So a real change of the rate counts, once every decision on this question has its outcome."""
    first, fraud = clients
    fraud.predict(IDS[:100])
    first.predict(IDS)
    fraud.predict(IDS[100:])
    surge = NEW[["id"]].assign(fraud=(NEW["spend"] > -0.7).astype(int))
    assert fraud.report_outcomes(surge[surge["fraud"] == 1]).held
    assert [note for note in first.status().notes if note.startswith("fraud: The latest outcomes")]
    assert fraud.report_outcomes(surge).live


def test_a_number_needs_no_question_and_must_fit_one_that_is_named(consortium, clients):
    first, fraud = clients
    candidate = train(consortium, "fraud", "fraud", candidate=True).release
    assert first.status().newest_release == 1 and fraud.status().newest_release == candidate
    assert first.promote(candidate) == 2
    assert live_releases(first) == {"default": 1, "fraud": candidate}
    number = fraud.predict(IDS[:1])["decision"].iloc[0]
    assert first.explain(decision=number).trust_version == candidate

    named = consortium.client(question="default")
    for call in (lambda: named.promote(2), lambda: named.explain(decision=number)):
        with pytest.raises(NotFoundError, match='belongs to the question "fraud", and not to "default"'):
            call()
    web = consortium.client("web", "client", question="fraud")
    assert len(web.predict(IDS, release=candidate)) == len(IDS)
    with pytest.raises(DeniedError, match="Release 2 is not live"):
        web.predict(IDS, release=2)


def test_one_request_id_may_be_put_to_each_question(clients):
    numbers = [each.predict(IDS[:2], request_id="a-1")["decision"].tolist() for each in (*clients, *clients)]
    assert numbers == [[1, 2], [3, 4], [1, 2], [3, 4]]


def test_requests_that_alternate_share_a_round_for_each_question(consortium, clients):
    alone = [each.predict(IDS[:1])["probability"].iloc[0] for each in clients]

    async def ask():
        request = Request(Batch(1, IDS["id"][:1].tolist()))
        views = [consortium.aggregator.about(name) for name in ("", "fraud") * 3]
        return await asyncio.gather(*(each.predict(request) for each in views))

    answers = [decided for (decided,) in consortium.run(ask())]
    assert [each.verdicts.probability[0] for each in answers] == pytest.approx(alone * 3)
    assert len({each.log_id for each in answers}) == 2


def test_a_second_question_looks_no_id_up_again(consortium, clients):
    clients[0].predict(IDS)
    looked_up = len(consortium.sent("bank", "look_up"))
    clients[1].predict(IDS)
    assert len(consortium.sent("bank", "look_up")) == looked_up > 0


def test_a_newcomer_joins_each_question_in_turn_and_a_party_leaves_them_all(consortium, clients):
    first, fraud = clients
    join(consortium, "telco")
    assert train(consortium, "fraud", "fraud").trained == ("telco",)
    assert [each.status().members[-1].state for each in clients] == ["untrained", "present"]

    with pytest.raises(InputError, match="it leaves them all together"):
        fraud.remove("shop")
    assert first.remove("shop").releases == {"default": 4, "fraud": 5} == live_releases(first)
    assert "removed from the crowd" in str(consortium.refusals["shop"])
    with pytest.raises(InputError, match='the question "default" with no agents'):
        first.remove("bank")
    assert first.remove("telco").releases == {"fraud": 6}


def test_status_says_whom_each_question_awaits(consortium):
    join(consortium, "telco")
    train(consortium, "fraud", "fraud")
    consortium.stop("telco")
    assert [each.awaited for each in consortium.client().status().questions] == [(), ("telco",)]


def test_forgetting_and_restoring_cover_every_question(consortium, clients, tmp_path):
    first, fraud = clients
    for each in clients:
        each.predict(IDS[:10])
    fraud.report_outcomes(NEW[["id", "fraud"]][:10])
    first.backup(tmp_path / "backup.crowd")
    forgotten = first.forget(gone := IDS["id"].iloc[0], KNOWN["id"].iloc[0])
    assert (forgotten.decisions, forgotten.outcomes, forgotten.trainings) == (2, 1, 2)
    fraud.predict(IDS[1:6])
    consortium.kill("aggregator")

    assert restore(tmp_path / "backup.crowd", consortium.crowd).next_decision == 26
    restored = LocalCrowd(consortium.crowd, "fraud")
    assert [(each.decisions, each.outcomes) for each in restored.status().questions] == [(9, 0), (9, 9)]
    assert gone.encode() not in consortium.crowd.read_bytes()
    out = tmp_path / "history.db"
    assert export_history(consortium.crowd, out, [], 99, question="fraud").written == 9
    with closing(sqlite3.connect(out)) as history:
        assert history.execute("SELECT min(decision), max(decision) FROM verdicts").fetchone() == (12, 20)


def test_a_retention_counts_the_decisions_of_all_questions(consortium, clients):
    for each in clients:
        each.predict(IDS[:10])
    consortium.kill("aggregator")
    consortium.serve_aggregator(upkeep=UpkeepOptions(retention=Retention(newest=13), retention_delay=0))
    eventually(lambda: [each.count_decisions() for each in clients] == [3, 10])


def test_a_required_party_is_required_by_every_question(consortium):
    join(consortium, "telco")
    train(consortium, "default")
    consortium.kill("aggregator")
    with pytest.raises(StateError, match='The live release of "fraud" has no party "telco"'):
        consortium.serve_aggregator(required=["telco"])


def test_a_node_guards_a_column_that_only_an_earlier_question_reads(consortium, monkeypatch):
    """The bank does not read "age" for a question of that name, which is trained last and more than once."""
    monkeypatch.setattr(training_drift, "TRAININGS_KEPT", 1)
    older = KNOWN[["id"]].assign(age=(KNOWN["age"] > 50).astype(int))
    for _ in range(2):
        consortium.client(question="age").train(older, target="age", id_column="id", everyone=True)
    consortium.restart("bank")
    draft = consortium.folder / "draft.csv"
    ROWS[["id", "score"]].assign(age=ROWS["age"] * 1000).to_csv(draft, index=False)
    draft.replace(consortium.file_of("bank"))
    eventually(lambda: consortium.nodes["bank"].heartbeat().data.stale, seconds=20)


def test_questions_keep_separate_answers_and_share_each_persons_ceiling(trained, consortium):
    _, first, second = trained
    assert [first.epsilon, second.epsilon] == pytest.approx([4, 4], abs=0.01)
    assert rho_of(second.label_budget.epsilon) == pytest.approx(2 * rho_of(4), rel=0.01)
    again = [train(consortium, name, name, everyone=True).epsilon for name in ("default", "fraud")]
    assert again == [0, 0]

    def start(name):
        labels = KNOWN[["id"]].assign(**{name: (KNOWN["score"] > 0).astype(int)})
        return consortium.client(question=name).train(labels, target=name, id_column="id")

    assert rho_of(start("third").label_budget.epsilon) == pytest.approx(3 * rho_of(4), rel=0.01)
    with pytest.raises(StateError, match="would pass the ceiling of ε = 8"):
        start("fourth")
    assert list(live_releases(consortium.client())) == ["default", "fraud", "third"]
