"""A client gets verdicts. Agents' opinions, and whatever gives them away, need a grant."""

from functools import partial

import pytest

from tests.consortium import Consortium
from tests.samples import loans
from wocbots.errors import DeniedError

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(500)
PARTIES = {"bureau": ["score"], "bank": ["income", "job"]}
TRAINED, ASKED = ROWS[["id", "default"]][:400], ROWS[["id", "default"]][400:]
TRAIN = {"target": "default", "id_column": "id"}
NEEDS_GRANT = "needs a certificate signed with --grant explain"


@pytest.fixture(scope="module")
def consortium(tmp_path_factory):
    """Release 1 is live, and release 2 is a candidate."""
    with Consortium(tmp_path_factory.mktemp("grant")) as consortium, consortium.client() as operator:
        for party, columns in PARTIES.items():
            ROWS[["id", *columns]].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        consortium.serve_aggregator()
        operator.train(TRAINED, **TRAIN)
        operator.train(TRAINED[:300], candidate=True, **TRAIN)
        yield consortium


@pytest.fixture
def plain(consortium):
    consortium.client().promote(1)  # an outcome makes a new release
    return consortium.client("web", "client", ["outcomes", "train"])


@pytest.fixture
def analyst(consortium):
    return consortium.client("analyst", "client", ["explain", "train"])


def test_a_client_gets_the_same_verdicts_without_the_grant(plain, analyst):
    assert plain.predict(ASKED, what_if=True).equals(analyst.predict(ASKED, what_if=True))
    assert plain.predict(ASKED, release=1)["probability"].notna().all()


@pytest.mark.parametrize(
    "ask",
    [
        lambda client: client.explain(ASKED[:1]).agents[0].first_opinion,
        lambda client: client.explain(client.predict(ASKED[:1])["id"].iloc[0]).agents[0].first_opinion,
        lambda client: client.explain(decision=client.predict(ASKED[:1])["decision"].iloc[0]).agents[0].share,
        lambda client: client.predict(ASKED, without=["bank"])["probability"].mean(),
        lambda client: client.predict(ASKED, release=2)["probability"].mean(),
        lambda client: client.correlations().loc["bank", "bureau"],
    ],
    ids=["a row", "an id", "its own decision", "without", "another release", "correlations"],
)
def test_each_way_to_an_opinion_needs_the_grant(plain, analyst, ask):
    with pytest.raises(DeniedError, match=NEEDS_GRANT):
        ask(plain)
    assert abs(ask(analyst)) > 0


def test_only_the_grant_shows_how_many_ids_a_party_has(plain, analyst):
    assert [each.ids_listed for each in plain.status().members] == [None, None]
    assert [each.ids_listed for each in analyst.status().members] == [len(ROWS)] * 2


def test_a_training_report_keeps_the_overlaps_and_not_what_each_party_adds(plain, analyst):
    whole, cut = analyst.watch_training(), plain.watch_training()
    assert (len(whole.parties), cut.parties, cut.scores) == (2, (), whole.scores)
    assert all(f"{each.party} {each.rows}" in cut.notes[-1] for each in whole.parties)


def test_the_commands_serve_a_client_without_the_grant_or_name_it(plain, command_as, tmp_path):
    run = partial(command_as, plain)
    ASKED.to_csv(table := tmp_path / "asked.csv", index=False)
    assert "present" in run("status").out and "trust" not in run("status").out
    assert "ROC AUC" in run("evaluate", table).out
    for flag in ("--without=bank", "--release=2", f"--report={tmp_path / 'report.html'}"):
        assert NEEDS_GRANT in run("evaluate", table, flag).error
    assert not (tmp_path / "report.html").exists()


def test_an_outcome_shows_its_reporter_no_agents_record(plain, analyst):
    plain.predict(ASKED[:1])
    plain.report_outcomes(ASKED[:1])
    assert [each.record.outcomes for each in analyst.status().members] == [1, 1]
    assert [each.record for each in plain.status().members] == [None, None]
    assert plain.roster()["state"].tolist() == ["present", "present"]
