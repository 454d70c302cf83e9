"""Decisions and releases with two parties. Each test has its own copy of them, with the first release live."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from pytest import approx

from tests.two_releases import ASKED, PARTIES, TRAINING_ROWS, dump, found, live, probabilities, train
from wocbots.client.local import LocalCrowd
from wocbots.errors import DeniedError, InputError, NotFoundError, StateError

pytestmark = pytest.mark.usefixtures("quick_cryptography")


@pytest.fixture(scope="module")
def founded(tmp_path_factory):
    return found(tmp_path_factory.mktemp("releases"))


@pytest.fixture
def consortium(founded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with founded.copy_to(tmp_path / "served") as consortium:
        consortium.serve_aggregator()
        for party in PARTIES:
            consortium.serve_party(party)
        yield consortium


@pytest.fixture
def client(consortium):
    return consortium.client()


@pytest.fixture
def command(command_as, client):
    return partial(command_as, client)


@pytest.mark.parametrize("change", [{"target": "renews"}, {"target": "default", "positive": "no"}])
def test_only_a_candidate_may_change_the_question_and_each_record_names_its_target(client, change):
    rows, before = TRAINING_ROWS.assign(renews=TRAINING_ROWS["default"]), probabilities(client)
    with pytest.raises(StateError, match=r'predicts whether "default" is "yes" or "no".*give --candidate'):
        client.train(rows, id_column="id", everyone=True, **change)
    assert probabilities(client) == before
    client.predict(ASKED[:1])
    assert (
        client.status().target
        == client.releases()[0].target
        == client.decisions(last=1).target[0]
        == "default"
    )


def test_with_approval_even_the_first_training_is_held(founded):
    assert (founded.first_report.release, founded.first_report.live) == (1, False)
    assert (founded.first_status.trust_version, founded.first_status.newest_release) == (0, 1)


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_with_approval_training_removal_and_reweighting_wait_to_be_promoted(
    founded, consortium, client, command, rules
):
    consortium.kill("aggregator")
    consortium.serve_aggregator(in_house=PARTIES if rules == "paper" else (), approve_changes=True)
    report = train(client, 2, rules, everyone=True)
    assert not report.live and probabilities(client) == founded.expected[1]
    client.promote(trained := report.release)
    before, members = probabilities(client), client.status().members
    client.predict(ASKED)
    client.report_outcomes(ASKED[:20])
    ASKED[20:].to_csv("outcomes.csv", index=False)
    hint = "is held. To make it live, run `wocbots promote grpc://127.0.0.1:1"
    assert f"{hint} {trained + 2}`" in command("outcomes", "outcomes.csv").out
    assert f"{hint} {trained + 3}`" in command("remove", "shop").out
    assert (
        f"Release {trained} is live." in (status := command("status").out)
        and f"{trained + 3} is newer" in status
    )
    assert (probabilities(client), client.status().members) == (before, members)
    client.promote(trained + 2)
    assert [each.record.outcomes for each in client.status().members] == [40, 40]
    client.promote(trained + 3)
    assert [each.name for each in client.status().members if each.state == "present"] == ["bank"]


def test_what_ifs_leave_outcomes_trust_counts_and_replays_as_if_they_had_not_run(consortium, client, command):
    told, row = client.predict(ASKED, threshold=0.3), ASKED["id"].iloc[0]
    stored, status, replay = dump(consortium.crowd), client.status(), client.explain(row)
    with closing(sqlite3.connect(consortium.crowd)) as served, closing(sqlite3.connect("twin.crowd")) as copy:
        served.backup(copy)
    ASKED.to_csv("rows.csv", index=False)
    for name, *flags in (
        ["evaluate"],
        ["evaluate", "--release=2", "--report=report.html"],
        ["predict", "--without=shop"],
        ["predict", "--what-if"],
        ["predict", "--release=2"],
        ["explain", f"--row={row}"],
    ):
        assert command(name, "rows.csv", *flags).ok
    assert (dump(consortium.crowd), client.status(), client.explain(row)) == (stored, status, replay)
    assert (replay.probability, replay.threshold) == (told["probability"].iloc[0], 0.3)
    twin = LocalCrowd(Path("twin.crowd"))
    receipts = [source.report_outcomes(ASKED[["id", "default"]]) for source in (client, twin)]
    assert receipts[0] == receipts[1] and (receipts[0].new, receipts[0].several) == (40, 0)
    assert client.roster()["trust"].tolist() == approx(twin.roster()["trust"].tolist())
    assert client.decisions(last=40)["outcome"].tolist() == ASKED["default"].tolist()


def test_an_outcome_goes_to_the_decision_that_it_names_or_else_to_the_latest(client, command):
    first, _ = client.predict(ASKED), client.predict(ASKED)
    first.assign(default=ASKED["default"])[:30].to_csv("named.csv", index=False)
    ASKED[30:].to_csv("by-id.csv", index=False)
    named, by_id = command("outcomes", "named.csv", "--decision=decision"), command("outcomes", "by-id.csv")
    assert "30 new" in named.out and "several" not in named.notes
    assert "10 ids have several decisions" in by_id.notes and f"Release {live(client)} is live" in by_id.out
    happened = ASKED["default"].tolist()
    assert client.decisions(last=80)["outcome"].tolist() == happened[:30] + [""] * 40 + happened[30:]


def test_a_report_that_undoes_a_rollback_says_so(client, command):
    client.predict(ASKED)
    undone = client.report_outcomes(ASKED[:20]).release
    client.promote(1)
    for rows, warned in ((ASKED[20:30], True), (ASKED[30:], False)):
        rows.to_csv("rows.csv", index=False)
        notes = command("outcomes", "rows.csv").notes
        assert (f"builds on release {undone}," in notes) == ("builds on" in notes) == warned


def test_callers_are_named_and_a_client_replays_by_number_only_its_own(consortium, client, command):
    with (
        consortium.client("branch", "client", ["explain", "outcomes"]) as branch,
        consortium.client("web", "client", ["explain"]) as web,
    ):
        (number,), (row,) = branch.predict(ASKED[:1])["decision"], ASKED["id"][:1]
        web.predict(ASKED[:1])
        branch.report_outcomes(ASKED[:1])
        assert (web.explain(row).caller, branch.explain(row).caller) == ("web", "")
        assert branch.explain(decision=number) == client.explain(decision=number)
        for forbidden in (lambda: web.explain(decision=number), web.decisions, lambda: web.promote(2)):
            with pytest.raises(DeniedError):
                forbidden()
    assert client.decisions(row)["caller"].tolist() == ["branch", "web"]
    first, *_, last = client.releases()
    assert (first.made_by, first.promotions[0].by, last.made_by) == ("operator", "operator", "branch")
    text = command("explain", f"--row={row}", "--html=why.html").out
    for told in (text, Path("why.html").read_text()):
        assert f"decision {number + 1}, made for web at" in told and "has 1 other decision." in told


def test_an_unknown_decision_or_release_is_refused_and_changes_nothing(consortium, client):
    client.predict(TRAINING_ROWS[:1])
    (number,) = client.predict(ASKED[:1])["decision"]
    stored = dump(consortium.crowd)
    for unknown in (0, -1, 10**6, 10**30):
        with pytest.raises(NotFoundError, match=f"no decision {unknown}"):
            client.explain(decision=unknown)
        with pytest.raises(NotFoundError, match=f"no release {unknown}"):
            client.promote(unknown)
        with pytest.raises(NotFoundError, match=f"no release {unknown}"):
            client.predict(ASKED, release=unknown)
    for numbers, words in (
        ([number, 10**6], "no decision 1000000"),
        ([number, number], "two ids"),
        ([number, 1], "not about"),
    ):
        with pytest.raises((NotFoundError, InputError), match=words):
            client.report_outcomes(ASKED[:2].assign(decision=numbers), decision_column="decision")
    assert dump(consortium.crowd) == stored


def test_a_rollback_after_six_candidates_gives_the_first_probabilities_even_after_a_restart(
    founded, consortium, client
):
    told = client.predict(ASKED)
    replay = client.explain(decision=told["decision"].iloc[0])
    reports = [train(client, seed, candidate=True) for seed in range(10, 16)]
    assert not any(each.live for each in reports) and probabilities(client) == founded.expected[1]
    tried = probabilities(client, release=(chosen := reports[2].release))
    assert client.promote(chosen) == 1 and probabilities(client) == tried != founded.expected[1]
    assert client.promote(1) == chosen and probabilities(client) == told["probability"].tolist()
    for name in ("aggregator", *PARTIES):
        consortium.restart(name)
    assert (probabilities(client), probabilities(client, release=chosen)) == (founded.expected[1], tried)
    assert client.explain(decision=replay.decision) == replay


def test_a_request_id_gets_the_same_decisions_after_a_promotion_and_no_other_rows(
    consortium, client, command
):
    ASKED.to_csv("rows.csv", index=False)
    told, stored = command("predict", "rows.csv", "--request-id=monday").out, client.count_decisions()
    client.promote(2)
    assert command("predict", "rows.csv", "--request-id=monday").out == told
    for rows, threshold in ((ASKED[1:], 0.5), (ASKED[::-1], 0.5), (ASKED, 0.4)):
        with pytest.raises(InputError, match="given before"):
            client.predict(rows, request_id="monday", threshold=threshold)
    assert "blank" in command("predict", "rows.csv", "--request-id=").error
    assert "at most 180" in command("predict", "rows.csv", f"--request-id={'x' * 181}").error
    assert command("predict", "rows.csv", f"--request-id={'x' * 180}", "--what-if").ok
    assert client.count_decisions() == stored
    with consortium.client("web", "client") as other:
        assert set(other.predict(ASKED, request_id="monday")["release"]) == {2}


def test_a_release_whose_model_a_party_has_lost_is_not_promoted_and_its_scores_warn(
    founded, consortium, client, command
):
    consortium.kill("shop")
    shutil.copy(founded.first_models, consortium.file_of("shop").with_suffix(".models"))
    consortium.restart("shop")
    stored = dump(consortium.crowd)
    assert "because of shop: its node lacks the model" in command("promote", 2).error
    ASKED.to_csv("rows.csv", index=False)
    result = json.loads(command("evaluate", "rows.csv", "--release=2", "--json").out)
    assert any(each.startswith("Release 2: Warning: the scores lack shop") for each in result["warnings"])
    assert "not a fair test" in result["comparison"]["conclusion"]
    assert dump(consortium.crowd) == stored and probabilities(client) == founded.expected[1]
