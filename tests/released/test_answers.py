"""Files that a release wrote give today's code the answers that they gave the release."""

import csv
import json
import shutil
from contextlib import ExitStack, chdir
from copy import deepcopy
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from tests.cluster import eventually
from tests.processes.forking import forked_services
from tests.released.questions import (
    FIRST,
    RELEASES,
    REVOKED_SERIAL,
    SECOND,
    SHUT_OUT,
    ask_crowd,
    ask_served,
    ask_study,
    serving,
    wocbots,
)
from wocbots.crowd.rules import NOTHING_NEW
from wocbots.errors import DeniedError

PAPER_RULES = ("paper", "swarm")


def each_of(names_in):
    pairs = [(release, name) for release in RELEASES for name in names_in(release)]
    return pytest.mark.parametrize(("release", "name"), pairs, ids=lambda each: getattr(each, "commit", each))


every_crowd = each_of(lambda release: [*release.names("crowd"), "served"])


class Today:
    """Today's answers. Each file is asked once, and each release's processes start once."""

    def __init__(self, folders, stack):
        self._folders, self._stack = folders, stack
        self.served, self.answers = cache(self._serve), cache(self._ask)

    def _in_a_copy_of(self, release):
        return chdir(shutil.copytree(release.folder, self._folders.mktemp("copy"), dirs_exist_ok=True))

    def _serve(self, release):
        """Return the running cluster, and the answers that it gave."""
        with self._in_a_copy_of(release):
            cluster = self._stack.enter_context(serving(release, Path("served").absolute()))
            return cluster, ask_served(release, cluster)

    def _ask(self, release, name):
        if name == "served":
            return self.served(release)[1]
        with self._in_a_copy_of(release):
            return ask_crowd(name) if name in release.names("crowd") else ask_study(name)


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    with forked_services(), ExitStack() as stack:
        yield Today(tmp_path_factory, stack)


def assert_same(today, released, but=(), where=""):
    """An object may have gained keys. The keys in `but` are not compared."""
    if isinstance(released, dict):
        for key in released.keys() - set(but):
            assert key in today, f"{where}/{key}"
            assert_same(today[key], released[key], but, f"{where}/{key}")
    elif isinstance(released, list):
        assert len(today) == len(released), where
        for place, pair in enumerate(zip(today, released, strict=True)):
            assert_same(*pair, but, f"{where}/{place}")
    else:
        assert today == (pytest.approx(released, abs=1e-5) if isinstance(released, float) else released), (
            where
        )


def keys_that_may_differ(commit, name, question):
    if question.endswith("party away"):
        return {"absent"}  # its words depend on when the loss was noticed
    if commit != FIRST.commit and (name, question) == ("served", "new outcomes"):
        return {"several"}  # it took an id's latest verdict, where the outcome's date now names one
    if commit != FIRST.commit:
        has_threshold = name in ("default", "served")
        return {"changed_sides"} if has_threshold else set()  # it took sides at 0.5, whatever the threshold
    if name in PAPER_RULES:
        return {"log_loss"}  # it understated that of unanimous votes
    if question == "explain":
        return {"changes", "last_opinion", "path"}  # it took a walk in every round
    if (name, question) == ("served", "status after outcomes"):
        return {"verdicts"}  # it stored what-ifs too
    return {"changes", "last_opinion"}  # it told of meetings in place of second thoughts


def without_last_thoughts_of_private_parties(released, today):
    """The release sent those parties a pooled opinion, and explained from it. Replays of its decisions still do."""
    released = deepcopy(released)
    for then, now in zip(released["changes"], today["changes"], strict=False):
        if now["reason"].startswith(NOTHING_NEW):
            for key in ("after", "reason", "changed_sides"):
                then.pop(key, None)
            next(each for each in released["agents"] if each["name"] == now["agent"]).pop("last_opinion")
    return released


def assert_same_answers(today, release, name, *words):
    """Compare the answers to the questions that begin with any of these words."""
    recorded = [
        (commit, question, answer)
        for commit, answers in release.answers(name).items()
        for question, answer in answers.items()
        if question.startswith(words)
    ]
    assert all(any(question.startswith(word) for _, question, _ in recorded) for word in words)
    for commit, question, answer in recorded:
        given = today.answers(release, name)[question]
        if name == "served" and question.startswith("explain"):
            answer = without_last_thoughts_of_private_parties(answer, given)
        assert_same(given, answer, keys_that_may_differ(commit, name, question), question)


@every_crowd
def test_verdicts_reasons_and_scores_are_the_same(today, release, name):
    assert_same_answers(today, release, name, "predict", "evaluate")


@every_crowd
def test_trust_and_the_label_budget_are_the_same_before_and_after_more_outcomes(today, release, name):
    assert_same_answers(today, release, name, "status", "repeated outcomes", "new outcomes")


@every_crowd
def test_explanations_are_the_same(today, release, name):
    assert_same_answers(today, release, name, "explain")


@every_crowd
def test_stored_decisions_and_releases_are_the_same(today, release, name):
    assert_same_answers(today, release, name, "replay", "history", "decisions", "releases")


@each_of(lambda release: ["served"])
def test_only_what_is_asked_in_earnest_is_stored_and_a_stopped_party_is_named(today, release, name):
    answers = today.answers(release, name)
    stored = answers["status after outcomes"]["verdicts"] - answers["status"]["verdicts"]
    assert stored == len(answers["predict"])
    assert all(f"{release.absentee} (" in row["absent"] for row in answers["predict with a party away"])


@pytest.mark.parametrize("name", ["default", "small", "served"])
def test_a_replay_from_the_first_release_shows_second_thoughts_in_place_of_meetings(today, name):
    stories = [story for question, story in today.answers(FIRST, name).items() if "replay" in question]
    assert stories
    for story in stories:
        # Only a party's own file said what it hears, and the telco was removed before the upgrade.
        spoke = [each["name"] for each in story["agents"] if not each["absent"] and each["name"] != "telco"]
        assert [change["agent"] for change in story["changes"]] == 2 * spoke


def test_a_last_good_copy_still_makes_a_node_refuse_a_bad_file(today):
    """The bank's file has incomes 1,000 times too large, so its recorded answers all come from the copy."""
    cluster, answers = today.served(SECOND)
    assert cluster.entries("bank", "file refused")
    assert [note.split(":")[0] for note in answers["explain"]["data_notes"]] == ["bank"]


def test_ids_that_were_looked_up_are_not_looked_up_again(today, tmp_path):
    """Six of the ids in new.csv had been decided before, and six had not."""

    def look_ups(models):
        return sum(json.loads(wocbots("asked", str(models), "--json"))["look_ups"].values())

    cluster, _ = today.served(SECOND)
    before = look_ups(shutil.copy(SECOND.folder / "served/bureau/bureau.models", tmp_path))
    assert eventually(lambda: look_ups(cluster.folder / "bureau/bureau.models") - before) == 6


def sign_again(bundle, serial):
    """Give a bundle's certificate this serial number. No authority's key is kept with the files."""
    old = x509.load_pem_x509_certificate((bundle / "cert.pem").read_bytes())
    key = serialization.load_pem_private_key((bundle.parent / "ca.key").read_bytes(), None)
    times = old.not_valid_before_utc, old.not_valid_after_utc
    new = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), serial, *times, [*old.extensions]
    )
    (bundle / "cert.pem").write_bytes(new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


def test_a_revoked_certificate_and_a_name_that_was_shut_out_are_still_refused(today):
    def predict(name):
        with cluster.client(name, "client") as client:
            return client.predict(pd.read_csv(SECOND.folder / "new.csv")[["id", "age"]], what_if=True)

    cluster, _ = today.served(SECOND)
    sign_again(cluster.bundle("old-app", "client"), int(REVOKED_SERIAL, 16))
    sign_again(cluster.bundle("new-app", "client"), int(REVOKED_SERIAL, 16) + 1)
    assert predict("new-app")["probability"].notna().all()
    with pytest.raises(DeniedError, match="revoked"):
        predict("old-app")
    with pytest.raises(DeniedError, match="shut out"):
        predict(SHUT_OUT)


@each_of(lambda release: release.names("study"))
def test_a_studys_export_and_payments_are_the_same(today, release, name):
    for command in ("export", "payments"):
        now, then = (
            list(csv.DictReader(answers[command]))
            for answers in (today.answers(release, name), release.answers(name)[release.commit])
        )
        assert_same(now, then)
        assert list(now[0])[: len(then[0])] == list(then[0])


@each_of(lambda release: ["default", "paper"])
def test_a_released_crowd_takes_a_newcomer_and_retrains_nobody(tmp_path, release, name):
    def first_opinions():
        story = json.loads(wocbots("explain", f"{name}.crowd", "new.csv", "--json"))
        return {agent["name"]: agent["first_opinion"] for agent in story["agents"]}

    with chdir(shutil.copytree(release.folder, tmp_path, dirs_exist_ok=True)):
        before = first_opinions()
        wocbots("add", f"{name}.crowd", "train.csv", "--agent=age,income")
        after = first_opinions()
    assert len(after) == len(before) + 1
    assert_same(after, before)
