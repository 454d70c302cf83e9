"""Every command in the manual runs, and prints what its page shows."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.deploy import guides
from tests.docs.manual import ROOT, blocks, has_commands
from tests.docs.reader import Reader
from tests.postgres import PASSWORD, running_postgres
from wocbots.client.local import LocalCrowd
from wocbots.rpc.security.tls import load_bundle

pytestmark = pytest.mark.slow

FIRST_TUTORIAL = "tutorials/parties.md"
PAGES = [
    name
    for path in sorted((ROOT / "docs").rglob("*.md"))
    if path.parent.name != "reference"
    and has_commands(name := str(path.relative_to(ROOT / "docs")))
    and name not in guides.PAGES
]
SETTINGS = {"tutorials/insurance.md": {"labelled": 450}, "tutorials/monthly.md": {"with_noise": True}}
CHECKS = {}


def checks(page):
    """Give a page a check of what its commands left behind."""
    return lambda check: CHECKS.setdefault(page, check)


@pytest.fixture(scope="module")
def after_the_first_tutorial(tmp_path_factory):
    with Reader(tmp_path_factory.mktemp("tutorial"), None, labelled=1500) as reader:
        for language, block in blocks(FIRST_TUTORIAL):
            if language == "sh":
                reader.run(block)
    return reader.folder


@pytest.fixture
def postgres(tmp_path, monkeypatch):
    (passwords := tmp_path / "superuser").touch(0o600)
    passwords.write_text(f"*:*:*:owner:{PASSWORD}\n")
    with running_postgres() as server:
        host, port = server.address.split(":")
        for name, value in {
            "PGHOST": host,
            "PGPORT": port,
            "PGUSER": "owner",
            "PGPASSFILE": passwords,
        }.items():
            monkeypatch.setenv(name, str(value))
        yield


@pytest.mark.parametrize("page", PAGES)
def test_a_reader_can_follow_the_page(page, tmp_path, capfd, request):
    text = (ROOT / "docs" / page).read_text()
    for program in set(re.findall(r"^(curl|grpcurl) ", text, re.MULTILINE)):
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")
    if "\npsql " in text:
        request.getfixturevalue("postgres")
    if goes_on := "with its crowd running" in text:
        shutil.copytree(request.getfixturevalue("after_the_first_tutorial"), tmp_path, dirs_exist_ok=True)
    with Reader(tmp_path, capfd, **SETTINGS.get(page, {"labelled": 1500})) as reader:
        if goes_on:
            tutorial = "".join(block for language, block in blocks(FIRST_TUTORIAL) if language == "sh")
            reader.run("".join(re.findall(r"^(?:export .*|.*&)\n", tutorial, re.MULTILINE)))
        reader.follow(page)
        if page in CHECKS:
            CHECKS[page](reader)


def auc(verdicts, outcomes, target="default"):
    return roc_auc_score(pd.read_csv(outcomes)[target], pd.read_csv(verdicts)["probability"])


@checks(FIRST_TUTORIAL)
def two_parties_beat_guessing(reader):
    verdicts, truth = (pd.read_csv(name, dtype=str) for name in ("verdicts.csv", "outcomes.csv"))
    assert verdicts["customer"].equals(truth["customer"]) and auc("verdicts.csv", "outcomes.csv") > 0.65


@checks("tutorials/one-table.md")
def the_served_crowd_beats_guessing(reader):
    assert auc("verdicts.csv", "last-quarter.csv") > 0.75 and Path("why.html").exists()


@checks("tutorials/monthly.md")
def twelve_trainings_end_with_the_very_statement_that_is_shown(reader):
    assert reader.printed.count("This training spent ε = 4.00.") == 12
    assert blocks("tutorials/monthly.md")[-1][1] in reader.printed


@checks("tutorials/lending.md")
def each_refusal_has_its_reasons(reader):
    verdicts = pd.read_csv("verdicts.csv", index_col="customer")
    assert re.findall(r"^  (\d{4}-\d\d) ", reader.printed, re.MULTILINE)[:3] == [
        "2030-04",
        "2030-05",
        "2030-06",
    ]
    refused = verdicts[verdicts["prediction"] == "yes"]
    assert refused.index.equals(verdicts.index[verdicts["probability"] >= 1 / 6])
    assert refused["reason_1"].notna().all()
    assert {"Low credit score", "bureau holds no record", "bank"} <= set(refused["reason_1"])
    assert refused["reason_1"]["C9999"] == "Loan is large for the income"
    assert "1. Loan is large for the income" in reader.printed


@checks("tutorials/insurance.md")
def prices_follow_the_parties_columns(reader):
    prices = pd.read_csv("prices.csv", index_col="customer")
    assert reader.printed.count("No party outside this organisation was sent a label") == 4
    assert 'No agent reads "queue" from' in reader.printed  # and not the weights, which are read
    assert prices["price"].to_numpy() == pytest.approx(
        prices["frequency"] * prices["severity"], rel=0.01, abs=5
    )
    for figure, party in (("frequency", "telematics"), ("severity", "registry")):
        assert (
            prices[figure].corr(pd.read_csv(f"{party}.csv", index_col="customer").squeeze(), "spearman") > 0.4
        )


@checks("guides/calling/http.md")
def the_answer_has_the_fields_that_are_shown(reader):
    shown = json.loads(dict(blocks("guides/calling/http.md"))["json"])
    answer, _ = json.JSONDecoder().raw_decode(reader.printed[reader.printed.index('{"verdicts"') :])
    (verdict,) = answer["verdicts"]
    assert (list(answer), list(verdict)) == (list(shown), list(shown["verdicts"][0]))
    assert reader.printed.count(f'"probability":{verdict["probability"]}') == 2  # its explanation has it too
    assert '"new":1' in reader.printed


@checks("guides/training/schedule.md")
def the_job_made_a_release_under_its_own_name(reader):
    assert LocalCrowd(Path("lending.crowd")).releases()[-1].made_by == "monthly-job"


@checks("guides/deploying/machines.md")
def the_authority_never_had_the_partys_key(reader):
    assert load_bundle(Path("keys/bureau")).identity.host == "bureau.party.wocbots"
    assert not Path("certs/bureau/key.pem").exists()


@checks("guides/training/questions.md")
def the_second_question_has_its_own_model_and_threshold(reader):
    leavers = pd.read_csv("leavers.csv")
    assert auc("leavers.csv", "churn-outcomes.csv", "left") > 0.65
    assert leavers["prediction"].eq("yes").equals(leavers["probability"] >= 0.3)
    assert list(leavers["decision"]) == list(range(1001, 2001))


@checks("guides/parties/refresh.md")
def a_bad_export_changes_no_verdict(reader):
    before, after = (pd.read_csv(f"{name}.csv")["probability"] for name in ("verdicts", "after"))
    assert before.equals(after) and before.nunique() > 100


@checks("guides/parties/postgresql.md")
def the_database_gives_verdicts_and_no_password_is_printed(reader):
    assert pd.read_csv("verdicts.csv")["absent"].isna().all() and auc("verdicts.csv", "outcomes.csv") > 0.6
    assert "change-me" not in reader.printed


@checks("guides/records/backup.md")
def the_restored_crowd_replays_its_decisions(reader):
    restored, replaced = (LocalCrowd(Path(f"lending.crowd{end}")) for end in ("", ".replaced-1"))
    assert restored.releases() == replaced.releases()
    assert restored.explain(decision=2).probability == pytest.approx(
        pd.read_csv("verdicts.csv")["probability"][1]
    )


@checks("guides/calling/python.md")
def the_estimator_and_both_clients_answer(reader):
    names = reader.names
    assert names["crowd"].score(names["X_test"], names["y_test"]) > 0.9 and names["receipt"].new == 1000
    assert names["verdicts"]["probability"][0] == pytest.approx(names["story"].probability)
    assert [each["decision"].item() > 2000 for each in names["answers"]] == [True, True]
