"""The researcher's forms and commands."""

import html
import re
import sqlite3
import threading
from contextlib import closing
from functools import partial

import httpx
import pytest

from wocbots.games.rules.steering import Command
from wocbots.games.rules.study import Player
from wocbots.games.study_file import hosting_study, is_served, read_study

BY_HAND = """
team.groups = [2]
bots.treatments = ["none"]
recruiting = { start = "by_hand", teams = 3 }
questions = [{ text = "A?" }]
"""


@pytest.fixture
def room(served_room_with):
    """One game is running, and three players wait."""
    room = served_room_with(BY_HAND)
    for name in "abcde":
        room.do(room.enter, prolific_pid=name)
    room.do(room.controller.start_game)
    return room


@pytest.fixture
def desk(room):
    with httpx.Client(base_url=room.url, timeout=120, trust_env=False) as client:
        yield client


def form(desk, action, page="/admin"):
    """Gives a function that posts the form as the page shows it now."""
    (stamp,) = re.findall(rf'action="/admin/{action}"[^>]*>\s*<input [^>]*value="(.*?)"', desk.get(page).text)
    return lambda **fields: desk.post(f"/admin/{action}", data={"stamp": stamp, **fields})


def stored(room):
    with closing(sqlite3.connect(room.path)) as connection:
        return list(connection.iterdump())


def notice_of(room, desk, post):
    """Post a form that must change nothing, and return the notice on the page that it leads to."""
    before, page = stored(room), desk.send(post().next_request)
    assert (page.status_code, stored(room)) == (200, before)
    return html.unescape(re.search('id="notice".*?>(.*?)<', page.text)[1])


STALE = "Your form changed nothing. Its page was out of date."
STATES = {
    "games": "Teams begun: 2 of 3.",
    "games/1/paused": "The game of team-01 is paused.",
    "games/1/stopped": "The game of team-01 is stopped.",
    "questions/1/yes": "The outcome of question 1 is yes.",
    "players/c/link": "A new link has been made for c.",
    "recruit": "The number of teams is 5.",
}


@pytest.mark.parametrize("action", STATES)
def test_a_form_that_is_sent_twice_counts_once_and_says_so(room, desk, action):
    post, before = partial(form(desk, action), teams=5), stored(room)
    assert "notice" not in post().headers["location"]
    assert stored(room) != before
    assert notice_of(room, desk, post) == f"{STATES[action]} Your form was sent twice, and counted once."


@pytest.mark.parametrize("action", STATES)
def test_a_stale_form_changes_nothing_and_gives_the_present_state(room, desk, wocbots, action):
    post, controller = partial(form(desk, action), teams=0), room.controller
    {
        "games": lambda: wocbots("game", "start", room.path),
        "games/1/paused": lambda: wocbots("game", "pause", room.path, "--all"),
        "games/1/stopped": lambda: wocbots("game", "end", room.path, "--all"),
        "questions/1/yes": lambda: wocbots("game", "outcomes", room.path, "--yes=1"),
        "players/c/link": lambda: room.do(controller.new_token, "c"),
        "recruit": lambda: form(desk, "recruit")(teams=5),
    }[action]()
    assert notice_of(room, desk, post) == f"{STALE} {STATES[action]}"


def test_a_form_stays_stale_when_its_subject_has_changed_back(room, desk):
    end = form(desk, "games/1/stopped")
    form(desk, "games/1/paused")()
    form(desk, "games/1/running")()
    assert notice_of(room, desk, end) == f"{STALE} The game of team-01 is running."


@pytest.mark.parametrize("resumed_by", ["form", "command"])
def test_a_pause_from_an_old_tab_is_not_said_to_have_counted(room, desk, wocbots, resumed_by):
    pause = form(desk, "games/1/paused")
    pause()
    if resumed_by == "form":
        form(desk, "games/1/running")()
    else:
        wocbots("game", "resume", room.path, "--all")
    assert notice_of(room, desk, pause) == f"{STALE} The game of team-01 is running."


def test_a_link_for_a_guest_who_has_since_taken_a_seat_is_refused_truly(room, desk):
    guest = room.do(room.enter, name="Gus")
    post = form(desk, f"players/{room.controller.lobby.waiting[-1].id}/link")
    room.do(room.controller.take_seat, room.connected[0], guest)
    assert "Gus has taken over another player's seat" in notice_of(room, desk, post)


def test_the_command_releases_the_lobby_only_if_told_to(room, wocbots):
    room.do(room.controller.recruit, 2)
    assert "release the rest of the lobby (1)" in wocbots("game", "start", room.path).error
    assert wocbots("game", "start", room.path, "--release").out == "The game of team-02 is running.\n"


def test_a_stored_number_of_teams_below_those_begun_is_read_as_those_begun(room, wocbots):
    room.do(room.store.set_teams, 0)
    assert "Teams begun: 1 of 1." in wocbots("game", "status", room.path).out


def test_the_lobby_is_released_only_after_asking_about_all_who_wait(room, desk):
    lower, before = form(desk, "recruit"), stored(room)
    assert "3 players are waiting" in lower(teams=1).text
    assert stored(room) == before
    room.do(room.enter, prolific_pid="f")
    assert "4 players are waiting" in lower(teams=1, release=3).text
    assert lower(teams=1, release=4).status_code == 303
    room.do(room.controller.tick)
    assert room.payments()["ending"].tolist() == 4 * ["full"]


def test_the_payments_come_with_the_commands_warnings(room, desk, wocbots):
    room.do(room.controller.start_game)
    room.do(room.reach, 1, "first")
    room.do(room.answer, room.connected[0], 0.5)
    room.do(room.reach, 1, "feedback")
    room.do(room.controller.runners[1].set_status, "stopped")
    command, download = wocbots("game", "payments", room.path), desk.get("/admin/payments.csv")
    assert re.findall('"warning">(.*?)<', desk.get("/admin/payments").text) == command.notes.splitlines()
    assert len(command.notes.splitlines()) == 3
    assert download.text == command.out
    assert "payments-incomplete.csv" in download.headers["content-disposition"]


def test_a_bad_prolific_id_is_refused_before_consent(desk):
    response = desk.get("/?PROLIFIC_PID={{%PROLIFIC_PID%}}", headers={"Accept": "text/html"})
    assert (response.status_code, "damaged" in response.text, "I agree" in response.text) == (
        400,
        True,
        False,
    )


def test_commands_steer_a_running_service(room, wocbots):
    def game(command, *words):
        result = wocbots("game", command, room.path, *words)
        return result.error or result.out

    assert game("start") == "The game of team-02 is running.\n"
    assert game("pause", "team-01") == "The game of team-01 is paused.\n"
    assert game("pause", "--all") == "The game of team-02 is paused.\n"
    assert game("resume", "team-02") == "The game of team-02 is running.\n"
    assert game("end", "team-01") == "The game of team-01 is stopped.\n"
    assert room.do(room.controller.view, room.connected[0]).closing.ending == "stopped"
    assert game("status").splitlines() == [
        "Teams begun: 2 of 3. In the lobby: 1.",
        "team-01  stopped   round 1 of 1",
        "team-02  running   round 1 of 1",
    ]
    game("start")
    assert "has all its teams" in game("start")
    assert "team-01 is over already" in game("end", "team-02", "team-01")
    assert 'Did you mean "team-0' in game("end", "team-2")
    assert "Either name the teams or give --all" in game("end")
    assert "no game to resume" in game("resume", "--all")
    assert [each.status for each in read_study(room.path).games.values()] == ["stopped", "running", "running"]


def test_games_can_be_ended_but_not_started_without_a_service(room, wocbots, tmp_path):
    with closing(sqlite3.connect(room.path)) as live, closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        live.backup(copy)
    path = tmp_path / "copy.db"
    assert (is_served(room.path), is_served(path)) == (True, False)
    assert "No service is running" in wocbots("game", "start", path).error
    assert wocbots("game", "end", path, "--all").ok
    assert read_study(path).games[1].status == "stopped"


def test_a_command_that_gets_no_reply_is_taken_back(room, wocbots, monkeypatch):
    monkeypatch.setattr("wocbots_cli.games.steering.REPLY_SECONDS", 0)
    room.go_down()  # but it holds the file, as a frozen service would
    assert "did not reply" in wocbots("game", "end", room.path, "--all").error
    room.controller.tick()
    assert room.game.status == "running"


def test_a_service_obeys_no_command_that_was_left_for_an_earlier_one(tmp_path):
    with hosting_study(tmp_path / "study.db", None) as store:
        store.leave_command(Command("start"))
    with hosting_study(tmp_path / "study.db", None) as store:
        assert store.open_commands() == {}


def test_a_write_waits_for_another_writer(room_with):
    room = room_with(BY_HAND)
    with closing(sqlite3.connect(room.path, check_same_thread=False)) as other:
        other.execute("UPDATE study SET teams = 7")
        (finish := threading.Timer(0.3, other.commit)).start()
        try:
            room.store.save_player(Player("abc", "hash", 0))
        finally:
            finish.join()
    assert (read_study(room.path).teams, list(read_study(room.path).players)) == (7, ["abc"])
