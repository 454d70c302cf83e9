"""A lender keeps its application form beside its labels, and must have its bureau for every verdict."""

import json

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.consortium import Consortium
from tests.samples import labels, loans
from wocbots import CrowdClassifier
from wocbots.crowd.crowd import Settings
from wocbots.data.arrays import logit
from wocbots.errors import InputError, StateError, VerdictWarning
from wocbots.reports.explanation.page import explanation_page
from wocbots.reports.explanation.text import explanation_text

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(3000)
HELD = np.random.default_rng(0).random(3000) > np.where(labels(ROWS), 0.4, 0.1)  # by the bureau
KNOWN, NEW, LACKED = ROWS[:2000], ROWS[2000:][HELD[2000:]], ROWS[2000:][~HELD[2000:]]
STRANGERS = loans(1000, 1)  # whom no party holds
FORM = ["age", "job", "income"]
BOOK = KNOWN[["id", *FORM, "visits", "default"]]
TRAIN = {"target": "default", "id_column": "id"}


def ask(client, rows=NEW, columns=FORM, **options):
    return client.predict(rows[["id", *columns]], **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("own")) as consortium, consortium.client() as client:
        ROWS.loc[HELD, ["id", "score", "spend"]].to_csv(consortium.file_of("bureau"), index=False)
        consortium.serve_party("bureau")
        consortium.serve_aggregator(required=["bureau"])
        consortium.report, consortium.verdicts = client.train(BOOK, **TRAIN, own=FORM), ask(client)
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path / "copy") as consortium:
        consortium.serve_party("bureau")
        consortium.serve_aggregator(required=["bureau"])
        yield consortium


@pytest.fixture
def client(consortium):
    return consortium.client()


def test_the_report_names_the_agent_its_worth_and_the_column_that_goes_unused(trained):
    report = trained.report
    assert report.trained == ("bureau", "own")
    assert {each.party: each.adds > 0.03 for each in report.parties} == {"own": True, "bureau": True}
    assert [note for note in report.notes if note.startswith('No agent learns from "visits" in')]


def test_the_cells_of_a_request_count_and_the_agent_has_second_thoughts(trained, client):
    given = trained.verdicts["probability"]
    assert (ask(client, NEW.assign(age=20))["probability"] - given).mean() > 0.1
    assert ask(client, NEW[:3])["probability"].tolist() == approx(given[:3].tolist(), abs=1e-6)
    story = client.explain(NEW[:1][["id", *FORM]])
    assert story.total == approx(logit(given.iloc[0]), abs=1e-5)
    assert {each.name: each.hears for each in story.agents} == {"own": ("bureau",), "bureau": ()}
    assert [each.stage for each in story.changes if each.agent == "own"] == [1, 2]


def test_a_brand_new_applicant_is_scored_though_a_required_party_lacks_the_id(client):
    verdicts = ask(client, STRANGERS)
    assert set(verdicts["absent"]) == {"bureau (no such id)"}
    assert roc_auc_score(labels(STRANGERS), verdicts["probability"]) > 0.65


def test_the_bureaus_having_no_record_is_news_and_its_absence_is_not(client):
    assert client.explain(LACKED[:1][["id", *FORM]]).agents[0].share > 0.5
    assert ask(client, LACKED)["probability"].mean() == approx(labels(LACKED).mean(), abs=0.07)  # of 200 rows
    with_it, without = (ask(client, ROWS[2000:], without=each)["probability"] for each in ([], ["bureau"]))
    assert without.mean() == approx(with_it.mean(), abs=0.03)


def test_a_column_of_a_request_that_no_agent_reads_gets_a_note(client):
    assert not ask(client, NEW[:1], [*FORM, "default"]).attrs["notes"]
    with pytest.warns(VerdictWarning, match='No agent reads "score" from a request'):
        ask(client, NEW[:1], [*FORM, "score"])


def test_a_batch_whose_own_column_is_in_other_units_gets_a_note(client):
    assert not any("unlike" in note for note in ask(client).attrs["notes"])
    with pytest.warns(
        VerdictWarning, match='"age" is unlike the training rows: it is about 1[23] times larger'
    ):
        ask(client, NEW.assign(age=NEW["age"] * 12.5))


def test_a_copy_of_the_crowd_file_says_that_it_lacks_the_parties(client, wocbots, tmp_path):
    client.backup(copy := tmp_path / "copy.crowd")
    with pytest.warns(VerdictWarning, match='These verdicts lack "bureau"'):
        CrowdClassifier.load(copy).predict(NEW[FORM])
    NEW.to_csv(table := tmp_path / "new.csv", index=False)
    conclusion = json.loads(wocbots("evaluate", copy, table, "--json").out)["conclusion"]
    assert conclusion["is_warning"] and "it lacks bureau" in conclusion["advice"]


def test_a_header_that_is_spelled_anew_is_no_new_column(client):
    with pytest.raises(StateError, match="No newcomer"):
        client.train(BOOK.rename(columns={"age": "Age"}), **TRAIN, own=FORM)


def test_a_request_must_bring_the_columns_unless_it_leaves_the_agent_out(client):
    with pytest.raises(InputError, match='no column "income"'):
        ask(client, columns=["age", "job"])
    assert set(ask(client, columns=[], without=["own"])["absent"]) == {"own (left out on request)"}


@pytest.mark.parametrize(
    ("own", "problem"),
    [(["incme"], 'Did you mean "income"'), (["default"], "is the label"), (["id"], "no agent may read it")],
)
def test_a_wrong_own_column_is_refused(client, own, problem):
    with pytest.raises(InputError, match=problem):
        client.train(BOOK, **TRAIN, own=own)


def test_a_new_column_joins_from_rows_in_any_order_and_retrains_no_one(trained, client):
    versions = {each.name: each.version for each in client.status().members}
    book = KNOWN[["id", *FORM, "default"]].assign(hint=labels(KNOWN) + KNOWN["noise"] * 2)
    report = client.train(book[::-1][:1800], **TRAIN, own=["age", "hint"])
    assert not [note for note in report.notes if note.startswith("No agent learns")]
    assert report.trained == ("own-2",) and report.scores.roc_auc > trained.report.scores.roc_auc + 0.03
    assert {each.name: each.version for each in client.status().members}.items() > versions.items()
    assert client.remove("own-2").agents == ("own-2",)
    assert ask(client)["probability"].tolist() == approx(trained.verdicts["probability"].tolist(), abs=1e-6)


def test_a_candidate_keeps_the_columns_and_a_rollback_survives_a_restart(trained, consortium, client):
    first = trained.verdicts["probability"]
    with pytest.raises(StateError, match="The crowd reads age, job, income from each request"):
        client.train(KNOWN[["id", "default"]], **TRAIN, everyone=True)
    report = client.train(BOOK[:1000], **TRAIN, candidate=True)
    assert (report.trained, report.live) == (("bureau", "own"), False)
    candidate = ask(client, release=report.release)["probability"]
    assert np.abs(candidate - first).max() > 0.01
    client.promote(report.release)
    consortium.restart("aggregator")
    assert {each.state for each in consortium.states().values()} == {"present"}
    assert ask(client)["probability"].tolist() == approx(candidate.tolist(), abs=1e-6)
    client.promote(1)
    assert ask(client)["probability"].tolist() == approx(first.tolist(), abs=1e-6)


def test_outcomes_bear_on_the_agent(client):
    ask(client)
    assert client.report_outcomes(NEW[["id", "default"]]).new == len(NEW)
    assert {each.name: each.record.outcomes == len(NEW) for each in client.status().members}["own"]


def test_a_required_party_cannot_be_removed(client):
    with pytest.raises(StateError, match="with --require bureau it would give no verdict"):
        client.remove("bureau")


def test_without_a_required_party_there_is_no_verdict_and_the_record_says_so(consortium, client):
    assert ask(client, NEW[:5], without=["bureau"])["probability"].notna().all()
    consortium.kill("bureau")
    verdicts = ask(client, NEW[:5])
    assert verdicts["probability"].isna().all() and set(verdicts["confidence"]) == {"no verdict"}
    assert verdicts["absent"].str.endswith("; bureau is required").all()
    assert "No verdict is given without bureau, which --require names." in client.status().notes
    consortium.restart("bureau")
    assert ask(client, NEW[:5])["probability"].notna().all()
    story = client.explain(decision=int(verdicts["decision"].iloc[0]))
    assert "has no verdict, because it required bureau." in explanation_text(story)
    assert "No verdict is given without bureau." in (page := explanation_page(story))
    assert "Too few agents" not in page


def test_a_misspelt_requirement_stops_the_aggregator(client, wocbots, tmp_path):
    client.backup(copy := tmp_path / "copy.crowd")
    result = wocbots("serve", "aggregator", f"--crowd={copy}", "--listen=127.0.0.1:0", "--require=burau")
    assert not result.ok and 'Did you mean "bureau"?' in result.error + result.notes


@pytest.mark.parametrize(
    ("rules", "least_auc"), [("deliberate", 0.65), ("paper", 0.55)]
)  # a lone vote is 0 or 1
def test_a_lender_can_begin_with_no_party_and_no_node(rules, least_auc, tmp_path):
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        consortium.serve_aggregator()
        report = client.train(BOOK[:500], **TRAIN, own=FORM, settings=Settings(rules, epochs=10))
        assert any(note.startswith("No party has joined") for note in report.notes)
        assert roc_auc_score(labels(STRANGERS), client.predict(STRANGERS[FORM])["probability"]) > least_auc


def test_train_says_when_its_release_lacks_a_required_party_or_loses_the_threshold(tmp_path):
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        consortium.serve_aggregator(required=["burau"])
        quickly = {"own": FORM, "settings": Settings(epochs=2), **TRAIN}
        first = client.train(BOOK[:300], **quickly, costs=(3, 1))
        assert "No verdict is given without burau, which --require names." in first.notes
        second = client.train(BOOK[:300], **quickly, candidate=True, positive="no")
        assert [note for note in second.notes if "threshold of 0.25 is not kept" in note]
