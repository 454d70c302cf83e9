"""Decisions and releases with two parties under mutual TLS. Each test starts with the first release live."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count, cycle
from pathlib import Path
from unittest.mock import patch

import pytest
from pytest import approx

from tests.cluster import NO_NOISE, Cluster, eventually
from tests.samples import loans
from wocbots.client.local import LocalCrowd
from wocbots.crowd.crowd import Settings
from wocbots.errors import DeniedError, InputError, NotFoundError, StateError, UnreachableError

PARTIES = {"bank": ["score", "income"], "shop": ["age", "spend"]}
EVERYONE = loans(800).dropna()
TRAINING_ROWS, ASKED = EVERYONE[:300], EVERYONE[300:340]
UNUSED = count(340, 40)


class Lender(Cluster):
    flags = None

    def aggregator_with(self, *flags):
        if flags != self.flags:
            if self.flags is not None:
                self.kill("aggregator")
            self.serve_aggregator(*flags)
            self.flags = flags
        self.wait_for(*PARTIES)

    def models(self, party):
        return self.file_of(party).with_suffix(".models")

    def dump(self):
        with closing(sqlite3.connect(self.crowd)) as connection:
            return list(connection.iterdump())


def train(client, seed, rules="deliberate", **options):
    settings = Settings(rules, seed, epochs=30 if rules == "paper" else 2)
    return client.train(
        TRAINING_ROWS, target="default", id_column="id", settings=settings, epsilon=NO_NOISE, **options
    )


def probabilities(client, **options):
    return client.predict(ASKED, what_if=True, **options)["probability"].tolist()


def live(client):
    (release,) = (each.release for each in client.releases() if each.live)
    return release


@pytest.fixture(scope="module")
def founded(tmp_path_factory):
    """Under --approve-changes, release 1 is trained, and later promoted. Release 2 is a candidate."""
    with Lender(tmp_path_factory.mktemp("releases")) as cluster, cluster.client(timeout=120) as client:
        for party, columns in PARTIES.items():
            EVERYONE[["id", *columns]].to_csv(cluster.file_of(party), index=False)
            cluster.serve_party(party, "--listen=127.0.0.1:0")
        cluster.aggregator_with("--approve-changes")
        cluster.first_report, cluster.first_status = train(client, 0), client.status()
        cluster.first_models = shutil.copy(cluster.models("shop"), cluster.folder / "first.models")
        cluster.expected = {1: probabilities(client, release=1)}
        client.promote(1)
        cluster.expected[2] = probabilities(client, release=train(client, 1, candidate=True).release)
        assert cluster.expected[1] != approx(cluster.expected[2], abs=1e-4)
        yield cluster


@pytest.fixture
def cluster(founded, client):
    """With the first release live, which needs no flag."""
    founded.aggregator_with()
    return founded


@pytest.fixture
def client(founded):
    with founded.client(timeout=120) as client:
        eventually(founded.states)
        client.promote(1)
        yield client


@pytest.fixture
def fresh():
    """Customers whom no other test asks about."""
    return EVERYONE[(start := next(UNUSED)) : start + 40]


@pytest.fixture
def command(founded, wocbots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WOCBOTS_CERTS", str(founded.bundle("operator", "operator")))
    return lambda name, *arguments: wocbots(name, f"grpc://{founded.address}", *arguments)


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
    founded, client, command, fresh, rules
):
    in_house = [f"--in-house={party}" for party in PARTIES if rules == "paper"]
    founded.aggregator_with("--approve-changes", *in_house)
    report = train(client, 2, rules, everyone=True)
    assert not report.live and probabilities(client) == founded.expected[1]
    client.promote(trained := report.release)
    before, members = probabilities(client), client.status().members
    client.predict(fresh)
    client.report_outcomes(fresh[:20])
    fresh[20:].to_csv("outcomes.csv", index=False)
    hint = f"is held. To make it live, run `wocbots promote grpc://{founded.address}"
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


def test_what_ifs_leave_outcomes_trust_counts_and_replays_as_if_they_had_not_run(
    cluster, client, command, fresh
):
    told, row = client.predict(fresh, threshold=0.3), fresh["id"].iloc[0]
    stored, status, replay = cluster.dump(), client.status(), client.explain(row)
    with closing(sqlite3.connect(cluster.crowd)) as served, closing(sqlite3.connect("twin.crowd")) as copy:
        served.backup(copy)
    fresh.to_csv("rows.csv", index=False)
    for name, *flags in (
        ["evaluate"],
        ["evaluate", "--release=2", "--report=report.html"],
        ["predict", "--without=shop"],
        ["predict", "--what-if"],
        ["predict", "--release=2"],
        ["explain", f"--row={row}"],
    ):
        assert command(name, "rows.csv", *flags).ok
    assert (cluster.dump(), client.status(), client.explain(row)) == (stored, status, replay)
    assert (replay.probability, replay.threshold) == (told["probability"].iloc[0], 0.3)
    twin = LocalCrowd(Path("twin.crowd"))
    receipts = [source.report_outcomes(fresh[["id", "default"]]) for source in (client, twin)]
    assert receipts[0] == receipts[1] and (receipts[0].new, receipts[0].several) == (40, 0)
    assert client.roster()["trust"].tolist() == approx(twin.roster()["trust"].tolist())
    assert client.decisions(last=40)["outcome"].tolist() == fresh["default"].tolist()


def test_an_outcome_goes_to_the_decision_that_it_names_or_else_to_the_latest(cluster, client, command, fresh):
    first, _ = client.predict(fresh), client.predict(fresh)
    first.assign(default=fresh["default"])[:30].to_csv("named.csv", index=False)
    fresh[30:].to_csv("by-id.csv", index=False)
    named, by_id = command("outcomes", "named.csv", "--decision=decision"), command("outcomes", "by-id.csv")
    assert "30 new" in named.out and "several" not in named.notes
    assert "10 ids have several decisions" in by_id.notes and f"Release {live(client)} is live" in by_id.out
    happened = fresh["default"].tolist()
    assert client.decisions(last=80)["outcome"].tolist() == happened[:30] + [""] * 40 + happened[30:]


def test_a_report_that_undoes_a_rollback_says_so(cluster, client, command, fresh):
    client.predict(fresh)
    undone = client.report_outcomes(fresh[:20]).release
    client.promote(1)
    for rows, warned in ((fresh[20:30], True), (fresh[30:], False)):
        rows.to_csv("rows.csv", index=False)
        notes = command("outcomes", "rows.csv").notes
        assert (f"builds on release {undone}," in notes) == ("builds on" in notes) == warned


def test_a_table_in_parts_goes_on_through_a_promotion_unless_its_labels_would_change(cluster, client):
    swapped = train(client, 3, candidate=True, positive="no").release
    parts = client.predict_batches([ASKED] * 3)
    next(parts)
    client.promote(2)
    assert next(parts)["probability"].tolist() == cluster.expected[2]
    client.promote(swapped)
    stored = client.count_decisions()
    with pytest.raises(StateError, match="other labels"):
        next(parts)
    assert client.count_decisions() == stored


def test_callers_are_named_and_a_client_replays_by_number_only_its_own(cluster, client, command, fresh):
    with (
        cluster.client("branch", "client", ["explain", "outcomes"]) as branch,
        cluster.client("web", "client", ["explain"]) as web,
    ):
        (number,), (row,) = branch.predict(fresh[:1])["decision"], fresh["id"][:1]
        web.predict(fresh[:1])
        branch.report_outcomes(fresh[:1])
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


def test_an_unknown_decision_or_release_is_refused_and_changes_nothing(cluster, client, fresh):
    (number,) = client.predict(fresh[:1])["decision"]
    stored = cluster.dump()
    for unknown in (0, -1, 10**6, 10**30):
        with pytest.raises(NotFoundError, match=f"no decision {unknown}"):
            client.explain(decision=unknown)
        with pytest.raises(NotFoundError, match=f"no release {unknown}"):
            client.promote(unknown)
        with pytest.raises(NotFoundError, match=f"no release {unknown}"):
            client.predict(fresh, release=unknown)
    for numbers, words in (
        ([number, 10**6], "no decision 1000000"),
        ([number, number], "two ids"),
        ([number, 1], "not about"),
    ):
        with pytest.raises((NotFoundError, InputError), match=words):
            client.report_outcomes(fresh[:2].assign(decision=numbers), decision_column="decision")
    assert cluster.dump() == stored


def test_ctrl_c_leaves_the_training_running_and_says_how_to_watch_it(cluster, client, command):
    TRAINING_ROWS.to_csv("labels.csv", index=False)
    with patch("wocbots_cli.output.note", side_effect=KeyboardInterrupt):
        stopped = command("train", "labels.csv", "--id=id", "--target=default", "--candidate")
    assert not stopped.ok and "The training goes on" in stopped.notes
    assert f"`wocbots training grpc://{cluster.address}`" in stopped.notes
    assert "is held" in command("training").out


def test_a_rollback_after_six_candidates_gives_the_first_probabilities_even_after_a_restart(cluster, client):
    told = client.predict(ASKED)
    replay = client.explain(decision=told["decision"].iloc[0])
    reports = [train(client, seed, candidate=True) for seed in range(10, 16)]
    assert not any(each.live for each in reports) and probabilities(client) == cluster.expected[1]
    tried = probabilities(client, release=(chosen := reports[2].release))
    assert client.promote(chosen) == 1 and probabilities(client) == tried != cluster.expected[1]
    assert client.promote(1) == chosen and probabilities(client) == told["probability"].tolist()
    for name in ("aggregator", *PARTIES):
        cluster.restart(name)
    cluster.wait_for(*PARTIES)
    assert (probabilities(client), probabilities(client, release=chosen)) == (cluster.expected[1], tried)
    assert client.explain(decision=replay.decision) == replay


@pytest.mark.parametrize("victim", ["aggregator", "shop"])
def test_a_kill_during_promotions_leaves_one_whole_release_live(cluster, client, victim):
    done = [1]

    def promote_until_refused():
        with cluster.client(timeout=2) as hurried, suppress(UnreachableError, StateError):
            for release in cycle([2, 1]):
                hurried.promote(release)
                done.append(release)

    def promotions():
        return sum(len(each.promotions) for each in client.releases())

    before = promotions() - len(done)
    with ThreadPoolExecutor(1) as pool:
        promoting = pool.submit(promote_until_refused)
        eventually(lambda: len(done) > 5 or promoting.done())
        cluster.kill(victim)
        promoting.result()
    cluster.restart(victim)
    cluster.wait_for(*PARTIES)
    assert (unacknowledged := promotions() - before - len(done)) in (0, 1)
    assert live(client) == (3 - done[-1] if unacknowledged else done[-1])
    verdicts = client.predict(ASKED)
    assert verdicts["probability"].tolist() == cluster.expected[live(client)]
    assert (set(verdicts["release"]), set(verdicts["absent"])) == ({live(client)}, {""})


def test_a_request_whose_answer_was_lost_in_a_crash_makes_one_decision_a_row(cluster, client, fresh):
    call, lost, before = client._stub.PredictBatch, [], client.count_decisions()

    def lose_the_first_answer(request, timeout):
        if not lost:
            lost.append(call(request, timeout=timeout))
            cluster.restart("aggregator")
        return call(request, timeout=timeout)

    with patch.object(client._stub, "PredictBatch", lose_the_first_answer):
        told = client.predict(fresh)
    assert told["decision"].iloc[0] == lost[0].verdicts.first_decision
    assert client.count_decisions() == before + 40


def test_a_request_id_gets_the_same_decisions_after_a_promotion_and_no_other_rows(cluster, client, command):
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
    with cluster.client("web", "client") as other:
        assert set(other.predict(ASKED, request_id="monday")["release"]) == {2}


def test_a_release_whose_model_a_party_has_lost_is_not_promoted_and_its_scores_warn(cluster, client, command):
    cluster.kill("shop")
    whole = shutil.move(cluster.models("shop"), "whole.models")
    shutil.copy(cluster.first_models, cluster.models("shop"))
    try:
        cluster.restart("shop")
        cluster.wait_for(*PARTIES)
        stored = cluster.dump()
        assert "because of shop: its node lacks the model" in command("promote", 2).error
        ASKED.to_csv("rows.csv", index=False)
        result = json.loads(command("evaluate", "rows.csv", "--release=2", "--json").out)
        assert any(each.startswith("Release 2: Warning: the scores lack shop") for each in result["warnings"])
        assert "not a fair test" in result["comparison"]["conclusion"]
        assert cluster.dump() == stored and probabilities(client) == cluster.expected[1]
    finally:
        cluster.kill("shop")
        shutil.move(whole, cluster.models("shop"))
        cluster.restart("shop")
