"""The commands on decisions and releases, with a crowd file."""

import json
import shutil
import sqlite3
from contextlib import chdir, closing
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from tests.released.test_answers import wocbots as run
from tests.samples import loans
from wocbots.crowd.answers import Promotion, Release
from wocbots.reports.records import releases_text

FIT = "fit", "loans.csv", "--target=default", "--id=id", "--out=a.crowd", "--epochs=2"
ODD_IDS = ["=1+1", "007", "\x1b[31mred", "x" * 200]
DAYS = "2030-01-30 23:59:59", "2030-01-31 00:00:00", "2030-01-31 23:59:59", "2030-02-01 00:00:00"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Release 1 reads the telling columns and 2 only noise. Four reports, on ten rows each, make 3 to 6."""
    with chdir(folder := tmp_path_factory.mktemp("records")):
        loans(600).to_csv("loans.csv", index=False)
        loans(400, 1).to_csv("new.csv", index=False)
        run(*FIT, "--agent=score,age", "--agent=income,spend")
        run(*FIT, "--agent=noise,visits")
        decided = loans(40, 2)
        decided.loc[:3, "id"] = ODD_IDS
        for start in range(0, 40, 10):
            decided[start : start + 10].to_csv("decided.csv", index=False)
            run("outcomes", "a.crowd", "decided.csv")
        with closing(sqlite3.connect("a.crowd")) as connection, connection:
            connection.executemany("UPDATE rounds SET held_at = ?2 WHERE id = ?1", enumerate(DAYS, 1))
    return folder


@pytest.fixture(autouse=True)
def folder(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path, dirs_exist_ok=True))


def numbers(wocbots, *flags):
    return [each["decision"] for each in json.loads(wocbots("decisions", "a.crowd", "--json", *flags).out)]


def test_the_table_shows_the_newest_decisions_and_counts_the_rest(wocbots):
    _, first, *rest, last = wocbots("decisions", "a.crowd").out.splitlines()
    assert (first.split()[:2], len(rest)) == (["40", "c2-000039"], 19) and last.startswith("20 more.")
    assert (
        "\n17 more."
        in wocbots("decisions", "a.crowd", "--since=2030-01-31", "--until=2030-01-31", "--last=3").out
    )
    everything = wocbots("decisions", "a.crowd", "--last=40").out
    assert "more" not in everything and "\x1b" not in everything and "x" * 41 not in everything
    assert "No stored decision matches" in wocbots("decisions", "a.crowd", "--row=7").out


def test_a_bare_date_is_that_whole_day_and_a_time_may_have_a_zone(wocbots):
    assert numbers(wocbots, "--since=2030-01-31", "--until=2030-01-31") == list(range(30, 10, -1))
    assert numbers(wocbots, "--until=2030-01-31T01:00+01:00") == list(range(10, 0, -1))
    assert (numbers(wocbots, "--row=007", "--until=9999-12-31"), numbers(wocbots, "--since=2031-01-01")) == (
        [2],
        [],
    )
    assert "Write it as 2030-01-31" in wocbots("decisions", "a.crowd", "--since=01/02/2030").error
    assert "Swap" in wocbots("decisions", "a.crowd", "--since=2030-02-01", "--until=2030-01-01").error


def test_an_export_has_every_page_keeps_text_as_text_and_can_carry_corrections(wocbots, monkeypatch):
    monkeypatch.setattr("wocbots_cli.records.decisions.ROWS_AT_A_TIME", 7)
    assert wocbots("decisions", "a.crowd", "--out=all.csv").ok
    table = pd.read_csv("all.csv", dtype=str)
    assert table["decision"].tolist() == list(map(str, numbers(wocbots))) == list(map(str, range(40, 0, -1)))
    assert table["id"].tolist()[-2:] == ["007", "'=1+1"]
    table.assign(default=table["outcome"].map({"yes": "no", "no": "yes"})).to_csv("all.csv", index=False)
    assert "0 new, 40 corrected" in wocbots("outcomes", "a.crowd", "all.csv", "--decision=decision").out
    assert "would be lost" in wocbots("decisions", "a.crowd", "--out=a.crowd").error


def test_outcomes_need_no_ids_if_they_name_their_decisions(wocbots):
    Path("late.csv").write_text("Number,default\n1.0,yes\n2,no\n")
    receipt = json.loads(wocbots("outcomes", "a.crowd", "late.csv", "--decision=number", "--json").out)
    assert receipt["repeated"] + receipt["corrected"] == 2
    assert pd.read_json(StringIO(wocbots("decisions", "a.crowd", "--json").out))["outcome"].tolist()[-2:] == [
        "no",
        "yes",
    ]
    for cell, words in (("1.23457E+06", "plain digits"), ("", "blank id")):
        Path("late.csv").write_text(f"number,default\n{cell},yes\n2,no\n")
        assert words in wocbots("outcomes", "a.crowd", "late.csv", "--decision=number").error


def test_a_forgotten_id_is_neither_listed_nor_counted(wocbots):
    assert wocbots("forget", "a.crowd", "007").ok and 2 not in numbers(wocbots)
    for flags in ([], ["--since=2030-01-01"]):
        assert "\n19 more." in wocbots("decisions", "a.crowd", *flags).out


def test_promotion_brings_back_a_releases_verdicts_and_is_on_the_record(wocbots):
    asked = wocbots("predict", "a.crowd", "new.csv", "--release=1").out
    assert (
        wocbots("promote", "a.crowd", 1).out
        == "Release 1 is live. To go back, run `wocbots promote a.crowd 6`.\n"
    )
    assert wocbots("predict", "a.crowd", "new.csv").out == asked
    assert "live already" in wocbots("promote", "a.crowd", 1).out
    listed = json.loads(wocbots("releases", "a.crowd", "--json").out)
    assert [(each["release"], each["live"], len(each["promotions"])) for each in listed] == [
        (1, True, 2),
        *((number, False, 1) for number in range(2, 7)),
    ]
    assert "Release 1 is live." in (status := wocbots("status", "a.crowd").out) and "6 is newer" in status


def test_thousands_of_reweightings_share_lines_but_one_that_was_chosen_stands_alone():
    def release(number, live=False, again=()):
        change = "trained bank on 9 rows" if number == 1 else "reweighted by 1 outcome"
        return Release(number, live, DAYS[0], "ann", change, (Promotion(DAYS[0], "ann"), *again))

    releases = [release(number) for number in range(1, 5001)]
    releases[1999] = release(2000, True, [Promotion(DAYS[1], "bob")])
    lines = releases_text(releases, "a.crowd").splitlines()[1:-1]
    assert [line.split()[0] for line in lines] == ["1", "2-1999", "2000", "2030-01-31", "2001-4999", "5000"]
    assert "1,998 reweightings" in lines[1] and "live" in lines[2] and lines[3].endswith("by bob")
    assert len(releases_text(releases, "a.crowd", in_full=True).splitlines()) == 5002


def test_a_release_that_reads_other_columns_is_compared_with_the_live_one(wocbots):
    def evaluate(*flags):
        return json.loads(wocbots("evaluate", "a.crowd", "new.csv", "--json", *flags).out)

    live, first = evaluate(), evaluate("--release=1", "--report=report.html")
    assert (live["release"], live["comparison"], first["comparison"]["live_scores"]) == (
        6,
        None,
        live["scores"],
    )
    for measure, found in first["comparison"]["differences"].items():
        assert found["difference"] == approx(first["scores"][measure] - live["scores"][measure])
        assert found["low"] < found["difference"] < found["high"]
    page = Path("report.html").read_text()
    assert (
        "Release 1 is better than release 6 in log loss." in page and "income" in page and "noise" not in page
    )
    wocbots("promote", "a.crowd", 1)
    assert "Release 6 is worse than release 1" in wocbots("evaluate", "a.crowd", "new.csv", "--release=6").out
    assert "none is compared" in wocbots("evaluate", "a.crowd", "new.csv", "--release=1").notes


def test_a_comparison_warns_of_either_releases_training_rows_and_refuses_another_question(wocbots):
    assert "Release 7 is live." in wocbots("fit", "new.csv", *FIT[2:], "--agent=score").out
    for rows, flattered in (("loans.csv", 1), ("new.csv", 7)):
        result = wocbots("evaluate", "a.crowd", rows, "--release=1")
        assert f"Release {flattered}: Warning: the crowd was trained on" in result.notes
        assert result.notes.count("trained on") == 1 and "not a fair test" in result.out
    wocbots(*FIT, "--agent=score", "--positive=no")
    assert "can't be compared" in wocbots("evaluate", "a.crowd", "new.csv", "--release=1").error


def test_an_explanation_says_whether_it_is_a_decision_or_a_what_if(wocbots):
    assert f"at {DAYS[1]} UTC, with release 3 and" in wocbots("explain", "a.crowd", "--decision=11").out
    fresh = wocbots("explain", "a.crowd", "new.csv", "--threshold=0.01", "--release=1").out
    assert 'is "yes"' in fresh and "a what-if, with release 1 and a threshold of 0.01" in fresh
    for flags, words in (
        (["--decision=41"], "no decision 41"),
        (["--decision=1", "--threshold=0.3"], "as it was made"),
        (["--decision=1", "new.csv"], "takes no table"),
        (["new.csv", "--release=0"], "no release 0"),
        ([], "Give a table"),
    ):
        assert words in wocbots("explain", "a.crowd", *flags).error


def test_status_prints_no_control_code_from_the_targets_name(wocbots):
    loans(200).rename(columns={"default": "de\x1b[31mfault"}).to_csv("odd.csv", index=False)
    wocbots("fit", "odd.csv", "--target=de\x1b[31mfault", "--agent=score", "--epochs=2", "--out=odd.crowd")
    assert 'It predicts "de [31mfault"' in wocbots("status", "odd.crowd").out
