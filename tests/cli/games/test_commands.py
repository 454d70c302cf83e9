import json
import re

import pandas as pd
import pytest
from typer import Typer
from typer.testing import CliRunner

from wocbots.data.read.reading import read_table
from wocbots.errors import InputError
from wocbots.games.parsing import parse_records
from wocbots.games.records import COLUMNS
from wocbots.games.simulation import Design, simulate_study
from wocbots_cli.flags.groups import with_flag_groups
from wocbots_cli.games.panel import panel
from wocbots_cli.games.report import report
from wocbots_cli.games.simulate import simulate

HISTORY = "question,forecaster,probability,outcome\n"
RECORDS = ",".join(COLUMNS[:-2]) + "\n"  # `score` and `note` may be left out
ROW = "a,2026-01-01,none,1,interaction,,1,,person,,,,,0.2,0.3,1\n"


def run(command, *arguments):
    app = Typer()
    app.command()(with_flag_groups(command))
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return save


def test_simulated_table_reads_back_and_becomes_a_report(tmp_path):
    table, page = tmp_path / "study.csv", tmp_path / "study.html"
    run(
        simulate,
        "--teams=2",
        "--training-rounds=12",
        "--interaction-rounds=3",
        "--missing=0.1",
        "--out",
        table,
    )
    design = Design(teams=2, training_rounds=12, interaction_rounds=3, missing=0.1)
    assert table.read_text().splitlines()[0] == ",".join(COLUMNS)
    pd.testing.assert_frame_equal(parse_records(read_table(table)), simulate_study(design).records, atol=1e-4)
    run(report, table, "--out", page, "--team", "team-02")
    assert re.search("</h1>\\s*<h2[^>]*>One team: team-02", page.read_text(encoding="utf-8"))


def test_bad_group_sizes_are_refused():
    with pytest.raises(InputError, match="such as 5,3,2"):
        run(simulate, "--groups", "five")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROW.replace("0.2", "20"), 'row 1 of column "first" holds "20", which is no probability'),
        (ROW.replace("interaction", "interact"), 'Did you mean "interaction"'),
        (ROW.replace(",1,,person", ",1.5,,person"), "whole number"),
        (ROW.replace("none", ""), 'row 1 has nothing in column "treatment"'),
        (ROW + ROW, "row 2 repeats a team, round and seat"),
        (
            ROW + ROW.replace("1,,person", "2,,person").replace("0.3,1", "0.3,0"),
            "row 2 gives another outcome",
        ),
    ],
)
def test_bad_records_are_named_by_row(saved, tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        run(report, saved(RECORDS + rows), "--out", tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()


def test_report_does_not_replace_its_own_records(saved):
    table = saved(RECORDS + ROW)
    with pytest.raises(InputError, match="would be lost"):
        run(report, table, "--out", table)


def test_panel_reads_a_spreadsheet_as_people_fill_it_in(saved):
    rows = "Q;Who;P;Result\nrain;Ann;0,1;\nrain;Bo;80%;Yes\nRain; ann.;0,6;\nsnow;Ann;90%;\nsnow;Bo;;\n"
    result = run(
        panel,
        saved(rows),
        "--json",
        "--question=q",
        "--forecaster=who",
        "--probability=p",
        "--outcome=result",
    )
    (found,) = json.loads(result.stdout)["panels"]
    assert {each["forecaster"]: each["brier"] for each in found["forecasters"]} == {"Ann": 0.16, "Bo": 0.04}
    assert found["open_questions"] == [{"question": "snow", "answers": 1, "mean": 0.9, "pooled": 0.9}]
    assert "1 replaced" in result.stderr


def long_names():
    names = "<script>alert(1)</script>", "Maria-Magdalena Featherstonehaugh of the Forecasting Unit"
    rows = [
        f"Will the {'very ' * 9}long question {at},{name},0.6{at},{1 if at < 6 else ''}"
        for at in range(7)
        for name in names
    ]
    return HISTORY + "\n".join(rows)


@pytest.mark.parametrize("width", [20, 40, 50, 60, 66, 80])
def test_panel_cuts_no_figure_short_in_a_narrow_terminal(saved, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    text = run(panel, saved(long_names())).stdout
    assert "\N{HORIZONTAL ELLIPSIS}" not in text and max(map(len, text.splitlines())) <= width
    assert text.split().count("0.141") == 3 and "0.66" in text.split()


def test_panel_writes_a_page_in_which_names_stay_text(saved, tmp_path):
    history = saved(long_names())
    assert "Cross-validated" in run(panel, history, "--html", tmp_path / "panel.html").stdout
    page = (tmp_path / "panel.html").read_text()
    assert "&lt;script&gt;alert" in page and "<script>alert" not in page
    assert all(each in page for each in ("<svg", "0.141 for the plain mean", "long question 6", ">0.66<"))
    with pytest.raises(InputError, match="would be lost"):
        run(panel, history, "--html", history)


def test_panel_prints_names_as_they_are(saved):
    rows = [
        f"q{number},{name},{60 + number},{'' if number == 6 else 1}"
        for number in range(7)
        for name in ("[/b]", "Bo")
    ]
    text = run(panel, saved(HISTORY + "\n".join(rows)), "--percent").stdout
    assert "[/b]" in text
    assert "0.141 for the plain mean" in text
    assert text.split("q6")[1].split()[:2] == ["2", "0.66"]


@pytest.mark.parametrize("width", [20, 100])
def test_a_name_in_a_panel_cannot_control_the_terminal(saved, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    rows = [
        f"q{number}\x1b[2J,{name},{20 + 3 * number}%,{'' if number == 19 else number % 2}"
        for number in range(20)
        for name in ("Ann\x1b[31m", "Bo")
    ]
    text = " ".join(run(panel, saved(HISTORY + "\n".join(rows))).stdout.split())
    assert "Ann [31m, Bo" in text and "q19 [2J" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("q,Ann,70,1\n", "or pass --percent"),
        ("q,Ann,likely,1\n", "not a number"),
        ("q,Ann,0.7,maybe\n", "Leave it empty if unknown"),
        ("q,Ann,0.7,1\nq,Bo,0.7,0\n", "row 2 gives another outcome than an earlier row of its question"),
        ("q,Ann,0.7,1\nq,,0.7,1\n", 'row 2 has nothing in column "forecaster"'),
        ("q,Ann,,1\n", "has no forecasts"),
    ],
)
def test_bad_history_is_named_by_row(saved, rows, message):
    with pytest.raises(InputError, match=message):
        run(panel, saved(HISTORY + rows))
