import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.cluster import free_address
from wocbots.data.read.reading import read_table
from wocbots.errors import InputError, StateError
from wocbots.games.parsing import parse_records
from wocbots.games.records import COLUMNS
from wocbots.games.rules.settings import parse_settings
from wocbots.games.study_file import hosting_study
from wocbots_cli.games.demo import _keep_report
from wocbots_cli.main import app

QUESTIONS = """
team.groups = [2]
bots.treatments = ["none"]
questions = [{ text = "Known?", outcome = true }, { text = "=Later?" }]
"""
FORMULA = "=HYPERLINK(A1)"


def run(*arguments):
    return CliRunner().invoke(app, ["game", *map(str, arguments)], catch_exceptions=False)


def table(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


@pytest.fixture
def played(room_with):
    room = room_with(QUESTIONS)
    bold, shy = room.enter(name=FORMULA), room.enter(prolific_pid="abc")
    for number in (1, 2):
        room.reach(number, "first")
        room.answer(bold, 0.9)
        room.answer(shy, 0.5)
    room.finish()
    return room


def test_the_export_is_the_table_that_the_report_reads(played, tmp_path):
    run("export", played.path, "--out", tmp_path / "out.csv")
    records = parse_records(read_table(tmp_path / "out.csv"))
    assert tuple(records.columns) == COLUMNS
    assert records["first"].tolist() == [0.9, 0.5, 0.9, 0.5]
    assert records["final"].isna().all()


def test_the_report_reads_a_study_file_too(played, tmp_path):
    run("report", played.path, "--out", tmp_path / "page.html")
    assert f"1. {FORMULA}" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_names_stay_text_in_every_csv(played):
    records = table(run("export", played.path))
    assert records.loc[2, ["player", "question", "outcome"]].tolist() == [f"'{FORMULA}", "'=Later?", ""]
    assert table(run("payments", played.path)).loc[0, "name"] == f"'{FORMULA}"


def test_a_late_outcome_settles_the_ranking_and_the_bonuses(played):
    assert table(run("payments", played.path))["total"].tolist() == ["", ""]
    with pytest.raises(StateError, match="outcomes that are unknown"):
        run("payments", played.path, "--bonuses")
    assert run("outcomes", played.path, "--no", 2).stdout.split() == [
        "1",
        "yes",
        "Known?",
        "2",
        "no",
        "=Later?",
    ]
    paid = table(run("payments", played.path))
    assert paid[["score", "rank", "total"]].to_numpy().tolist() == [
        ["0.41", "2", "13.00"],
        ["0.25", "1", "18.00"],
    ]
    assert run("payments", played.path, "--bonuses").stdout.endswith("abc,10.00\n")
    assert [each.score for each in played.controller.view(played.connected[0]).closing.ranking] == [
        0.25,
        0.41,
    ]


def test_outcomes_come_from_a_table_and_can_be_taken_back(played, tmp_path):
    (tmp_path / "late.csv").write_text("question,outcome\n1,\n2,yes\n")
    run("outcomes", played.path, "--from", tmp_path / "late.csv")
    assert played.controller.entered() == {1: True, 2: True}
    run("outcomes", played.path, "--unknown", 1)
    assert played.controller.entered() == {2: True}


def test_a_table_of_outcomes_takes_the_reading_flags(played, tmp_path):
    (tmp_path / "late.txt").write_text("question:outcome\n2:no\n", encoding="utf-16-le")
    run("outcomes", played.path, "--from", tmp_path / "late.txt", "--delimiter=:", "--encoding=utf-16-le")
    assert played.controller.entered() == {1: True, 2: False}


def test_an_outcome_without_its_question_is_not_dropped_in_silence(played, tmp_path):
    (tmp_path / "late.csv").write_text("question,outcome\n1,no\n,yes\n")
    with pytest.raises(InputError, match='nothing in column "question"'):
        run("outcomes", played.path, "--from", tmp_path / "late.csv")
    assert played.controller.entered() == {1: True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("outcomes {store} --no 1 --yes 3", "no question 3"),
        ("outcomes {store} --yes 2 --no 2", "two different outcomes"),
        ("export {store} --team team-1", 'Did you mean "team-01"'),
        ("export {store} --out {store}", "is a wocbots database, and would be lost"),
        ("export {store}.missing", "There is no study file"),
        ("payments {here}", "is not a study file"),
        ("check {store}.toml", "Can't read"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(played, arguments, message):
    with pytest.raises(InputError, match=message):
        run(*(each.format(store=played.path, here=__file__) for each in arguments.split()))
    assert played.controller.entered() == {1: True}


def test_check_gives_the_cost(tmp_path):
    (tmp_path / "paper.toml").touch()
    assert "2,850.00 GBP" in run("check", tmp_path / "paper.toml").stdout


def test_one_service_runs_on_a_study_file_under_any_name(played, tmp_path):
    (tmp_path / "current.db").symlink_to(played.path)
    for path in (played.path, tmp_path / "current.db"):
        with pytest.raises(StateError, match="Another game service"), hosting_study(path, None):
            pass


def test_a_mistyped_folder_starts_no_empty_study(tmp_path):
    with pytest.raises(InputError, match="no folder"), hosting_study(tmp_path / "typo" / "study.db", None):
        pass


def test_settings_may_change_only_until_someone_has_joined(tmp_path, played):
    path, shorter = tmp_path / "study.db", parse_settings({"rounds": {"training": 9}}, "test")
    with hosting_study(path, None) as store:
        assert store.study().settings.training_rounds == 110
    with hosting_study(path, shorter) as store:
        store.save_player(played.controller.study.players["abc"])
    for same in (None, shorter):
        with hosting_study(path, same) as store:
            assert store.study().settings.training_rounds == 9
    with (
        pytest.raises(StateError, match=r"other settings \(rounds\)"),
        hosting_study(path, parse_settings({}, "test")),
    ):
        pass


def test_the_demo_makes_its_own_report_when_the_service_gives_none(played, tmp_path):
    _keep_report(f"http://{free_address()}", played.path, tmp_path / "page.html")
    assert "How the team did" in (tmp_path / "page.html").read_text(encoding="utf-8")
