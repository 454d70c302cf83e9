"""The manual is true: its commands run, its links lead somewhere, and every command is in it."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from typer.main import get_command

from tests.cluster import NO_CEILING, NO_NOISE, eventually, free_address
from tests.monthly_rows import monthly
from tests.samples import loans
from wocbots import Client
from wocbots.client.local import LocalCrowd
from wocbots.errors import UnreachableError
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.rpc.security.tls import load_bundle
from wocbots_cli.main import app, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def commands(group=None, words=("wocbots",)):
    for name, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


def test_every_command_is_in_the_manual_and_has_an_example_in_its_help():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [name for name, _ in commands() if f"`{name}" not in manual] == []
    assert [
        name
        for name, command in commands()
        if not re.search(rf"Examples?:\n.*{name}", command.help, re.DOTALL)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def run_here(command, folder):
    """Run a `wocbots` command in this process, which has loaded the libraries that a new one takes seconds to load."""
    with (
        chdir(folder),
        patch("sys.argv", shlex.split(command, comments=True)),
        pytest.raises(SystemExit) as ending,
    ):
        run()
    assert not ending.value.code, command


def unrolled(block, folder):
    """Write out each `for NAME in PATTERN` loop, so that its commands can run in this process."""

    def each_turn(loop):
        name, pattern, body = loop.groups()
        paths = (str(path.relative_to(folder)) for path in sorted(folder.glob(pattern)))
        return "\n".join(body.replace(f"${name}", path) for path in paths)

    return re.sub(r"for (\w+) in (\S+); do\n +(.*)\ndone", each_turn, block)


def follow(page, folder, present, labelled=None, all_in_shell=False, with_noise=False):
    """Run a page's `sh` blocks as a user would. `present` counts the agents to await after each job.

    Jobs are real processes. A `wocbots` command that needs no shell runs in this process, unless `all_in_shell`.
    Unless `with_noise`, trainings get the least noise, since it has no seed, and the aggregator has no ceiling.
    tests/aggregator/test_examples.py has the default's accuracy.
    Where accuracy is not the point, `labelled` saves time by training on only so many labelled rows.
    """
    address = free_address()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = {"shell": True, "cwd": folder, "env": environment}

    def agents():
        try:
            with Client(address) as client:
                return sum(
                    member.state in ("present", "untrained") and not member.notes
                    for member in client.status().members
                )
        except UnreachableError:
            return 0

    started = []
    with ExitStack() as jobs:
        for block in blocks(page, "sh"):
            block = block.replace("\\\n", "").replace(
                "serve aggregator", "serve aggregator --listen 127.0.0.1:50051"
            )
            block = block.replace("50051", address.partition(":")[2]).replace(
                "examples/", f"{ROOT}/examples/"
            )
            if not with_noise:
                block = block.replace("serve aggregator", f"serve aggregator {NO_CEILING}")
                block = re.sub(r" --epsilon \S+", "", block).replace(
                    "wocbots train ", f"wocbots train --epsilon {NO_NOISE} "
                )
            block = unrolled(block, folder)
            if labelled:
                block = re.sub(r"(?<=make_files.py \. )\d+", str(labelled), block)
                block = block.replace(
                    "make_files.py .\n",
                    f"make_files.py .\nhead -{labelled + 1} labels.csv > few; mv few labels.csv\n",
                )
            for command in re.findall(r'(?:[^\n"]|"[^"]*")+', block):
                if command.endswith("&"):
                    job = jobs.enter_context(subprocess.Popen(f"exec {command[:-1]}", **shell))
                    jobs.callback(job.send_signal, signal.SIGTERM)
                    started.append(job)
                elif stopping := re.fullmatch(r"kill %(\d); wait %\1", command):
                    (job := started[int(stopping[1]) - 1]).terminate()
                    job.wait()
                elif re.fullmatch(r"wocbots [^<>|;&$*]*", command) and not all_in_shell:
                    run_here(command, folder)
                else:
                    subprocess.run(command, check=True, **shell)
            if block.endswith("&\n"):
                count = present.pop(0)
                eventually(lambda count=count: agents() == count)


@pytest.mark.slow
def test_the_readmes_commands_run(tmp_path):
    for name, rows in (("loans.csv", loans(300)), ("applicants.csv", loans(20, 1))):
        rows[["id", "score", "income", "default"]].to_csv(tmp_path / name, index=False)
    follow("README.md", tmp_path, [2], all_in_shell=True)
    assert len(pd.read_csv(tmp_path / "verdicts.csv")) == 20 and (tmp_path / "why.html").exists()


@pytest.mark.slow
def test_the_tutorials_commands_run(tmp_path):
    follow("docs/tutorial.md", tmp_path, [5])
    verdicts, truth = (pd.read_csv(tmp_path / name) for name in ("verdicts.csv", "new.csv"))
    assert (verdicts["prediction"] == truth["diagnosis"]).mean() > 0.9


@pytest.mark.slow
def test_the_parties_page_leads_from_three_files_to_joint_predictions(tmp_path):
    follow("docs/parties.md", tmp_path, [2, 3], labelled=1500)
    verdicts, truth = (pd.read_csv(tmp_path / name, dtype=str) for name in ("verdicts.csv", "outcomes.csv"))
    assert verdicts["customer"].equals(truth["customer"]) and verdicts["absent"].str.contains("shop").any()
    assert (verdicts["prediction"] == truth["default"]).mean() > (truth["default"] == "no").mean() + 0.05


@pytest.mark.slow
def test_the_lending_page_ends_with_a_report_and_reasons_for_each_refusal(tmp_path, capfd):
    follow("docs/lending.md", tmp_path, [2])
    printed, verdicts = capfd.readouterr().out, pd.read_csv(tmp_path / "verdicts.csv", index_col="customer")
    advice = blocks("docs/lending.md", "text")[1].splitlines()[0]
    assert advice in printed and advice in (tmp_path / "report.html").read_text()
    assert re.findall(r"^  (\d{4}-\d\d) ", printed, re.MULTILINE) == ["2030-04", "2030-05", "2030-06"]
    refused = verdicts[verdicts["prediction"] == "yes"]
    assert refused.index.equals(verdicts.index[verdicts["probability"] >= 1 / 6])
    assert refused["reason_1"].notna().all()
    assert {"Low credit score", "bureau holds no record", "bank"} <= set(refused["reason_1"])
    assert refused["reason_1"]["C9999"] == "Loan is large for the income"
    assert "1. Loan is large for the income" in printed


@pytest.mark.slow
def test_the_insurance_page_answers_four_questions_and_ends_with_prices(tmp_path, capfd):
    follow("docs/insurance.md", tmp_path, [3], labelled=450)
    printed, prices = capfd.readouterr(), pd.read_csv(tmp_path / "prices.csv", index_col="customer")
    assert blocks("docs/insurance.md", "text")[0].partition("...")[0] in printed.out
    assert printed.out.count("No party outside this organisation was sent a label") == 4
    assert 'No agent reads "queue" from' in printed.err  # and not the weights, which are read
    assert prices["price"].to_numpy() == pytest.approx(
        prices["frequency"] * prices["severity"], rel=0.01, abs=5
    )  # rounded
    for figure, party in (("frequency", "telematics"), ("severity", "registry")):
        cells = pd.read_csv(tmp_path / f"{party}.csv", index_col="customer").squeeze()
        assert prices[figure].corr(cells, "spearman") > 0.4


def test_the_insurance_pages_four_trainings_fit_under_the_ceiling_as_it_says():
    page = (ROOT / "docs/insurance.md").read_text()
    spent = re.findall(r"--epsilon ([\d.]+)", "".join(blocks("docs/insurance.md", "sh")))
    assert len(spent) == 4 and epsilon_of(sum(rho_of(float(each)) for each in spent)) < 8
    for each in (4, float(spent[0])):
        assert " | ".join(f"{epsilon_of(count * rho_of(each)):.2f}" for count in range(1, 5)) in page


@pytest.mark.slow
def test_the_releases_page_goes_through_a_models_life(tmp_path, capfd):
    follow("docs/releases.md", tmp_path, [2, 3, 3], labelled=1500)
    printed = capfd.readouterr().out
    first, second = (pd.read_csv(tmp_path / f"{day}-day.csv") for day in ("first", "second"))
    assert (set(first["release"]), set(second["release"])) == ({1}, {2})
    assert "Release 2 is better than release 1" in printed
    assert f"is {first['probability'][0]:.1%}.\nThis is decision 1," in printed
    restored, replaced = (LocalCrowd(tmp_path / f"lending.crowd{end}") for end in ("", ".replaced-1"))
    assert restored.releases() == replaced.releases() and restored.status().trust_version == 1
    assert (restored.count_decisions(), replaced.count_decisions()) == (1998, 2000)
    assert restored.explain(decision=2).probability == pytest.approx(first["probability"][1])
    assert b"005753" not in re.sub(
        rb"\.\d{9,}", b"", (tmp_path / "lending.crowd").read_bytes()
    )  # less floats


@pytest.mark.slow
def test_the_keeping_page_backs_up_forgets_and_restores(tmp_path, capfd):
    applicants = loans(20, 1).assign(id=[f"C-{1030 + row}" for row in range(20)])
    for name, rows in (("loans.csv", loans(300)), ("applicants.csv", applicants)):
        rows[["id", "score", "income", "default"]].to_csv(tmp_path / name, index=False)
    follow("docs/keeping.md", tmp_path, [2, 2])
    printed, (forgotten, restored, *_) = capfd.readouterr().out, blocks("docs/keeping.md", "text")
    assert forgotten.splitlines()[1] in printed and restored in printed
    assert len(LocalCrowd(tmp_path / "loans.crowd").decisions()) == 19


@pytest.mark.slow
def test_the_budget_page_retrains_for_a_year_and_ends_with_the_statement_of_privacy_loss(tmp_path, capfd):
    follow("docs/budget.md", tmp_path, [2], with_noise=True)
    printed = capfd.readouterr().out
    assert printed.count("This training spent ε = 4.00.") == 12
    assert blocks("docs/budget.md", "text")[-1] in printed


def test_the_certificates_page_leads_to_a_bundle_whose_key_the_authority_never_had(tmp_path):
    follow("docs/certificates.md", tmp_path, [])
    assert load_bundle(tmp_path / "certs/bureau").identity.host == "bureau.party.wocbots"
    assert list(tmp_path.glob("**/key.pem")) == [tmp_path / "certs/bureau/key.pem"]


@pytest.mark.slow
def test_the_scores_page_scores_new_customers_in_the_latest_months(tmp_path, capfd):
    monthly().rename(columns={"id": "customer"}).to_csv(tmp_path / "monthly.csv", index=False)
    follow("docs/scores.md", tmp_path, [])
    assert blocks("docs/scores.md", "text")[0].splitlines()[0] in capfd.readouterr().out


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(*blocks("docs/python.md", "python"), names)
    assert names["same"].score(names["X_test"], names["y_test"]) > 0.9
