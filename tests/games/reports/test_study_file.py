"""Reports on games that were really played, from the study file and from its export."""

import json
from contextlib import ExitStack

import pytest

from tests.games.reports.studies import words
from tests.services.game_service.room import Room

SOLO_TEAMS = """
team.groups = [1]
timers = { briefing = 1, first = 2, revise = 2, feedback = 1, bots = 1 }
bots = { treatments = ["random"], extra_seats = true }
questions = [{ text = "A?", outcome = true }, { text = "B?" }, { text = "C?" }]
"""


@pytest.fixture
def room(tmp_path):
    with ExitStack() as stack:
        yield Room(tmp_path / "study.db", SOLO_TEAMS, stack)


def test_report_on_a_team_works_before_its_first_answer(room, wocbots):
    def report_on(team):
        return wocbots("game", "report", room.path, "--team", team, "--out", "-")

    ann = room.enter()
    room.reach(1, "first")
    assert "Nobody in team-01 has answered yet" in words(report_on("team-01").out)
    room.answer(ann, 0.8)
    room.enter()
    room.wait(1)
    assert "1. A? 80%" in words(report_on("team-01").out)
    assert "Nobody in team-02 has answered yet" in words(report_on("team-02").out)
    assert 'no team "team-2". Did you mean "team-02"?' in report_on("team-2").error


def test_bot_that_never_came_and_game_that_was_ended_are_named(room, wocbots, tmp_path):
    ann = room.enter()
    room.reach(1, "first")
    room.answer(ann, 0.8)
    room.reach(1, "feedback")
    room.controller.runners[1].set_status("stopped")
    assert wocbots("game", "export", room.path, "--out", tmp_path / "records.csv").ok
    from_file, from_table = (
        json.loads(wocbots("game", "report", each, "--json").out)
        for each in (room.path, tmp_path / "records.csv")
    )
    assert from_file.pop("warnings") == [
        "The game of team-01 has only 1 of the 3 rounds.",
        *from_table.pop("warnings"),
    ]
    assert from_file == from_table
    (team,) = from_file["team_results"]
    assert (team["treatment"], team["bot_rounds"], from_file["comparison"]) == ("random", 0, None)
