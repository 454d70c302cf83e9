from collections import Counter

import pytest

from game_service.signup import Signup
from wocbots.errors import DeniedError, InputError, StateError

PAIRS = "team.groups = [1, 1]\ntimers.lobby = 30\n"


def test_whoever_waits_too_long_is_released_with_a_code_and_a_fee(room_with):
    room = room_with(PAIRS)
    token = room.enter(prolific_pid="abc", study_id="s", session_id="v")
    room.wait(29)
    view = room.controller.view(token)
    assert (view.lobby.players_needed, view.seconds_left) == (1, 1)
    room.wait(1)
    code = room.controller.view(token).closing.code
    paid = room.payments().loc["abc", ["study_id", "session_id", "ending", "code", "total"]]
    assert paid.tolist() == ["s", "v", "no_team", code, "1.50"]


@pytest.mark.parametrize(("limit", "left"), [(30, 30), (600, 60)])
def test_a_restart_across_the_limit_leaves_time_to_form_a_team(room_with, limit, left):
    room = room_with(f"team.groups = [1, 1]\ntimers.lobby = {limit}")
    token = room.enter()
    room.now += limit + 5
    room.restart()
    room.controller.tick()
    assert room.controller.view(token).seconds_left == left
    room.wait(left - 1)
    room.enter()
    assert room.turn(token).seat == 1


def test_an_empty_lobby_starts_no_game_of_people(room_with):
    room = room_with(PAIRS)
    room.connected.remove(room.enter())
    room.wait(10)
    with pytest.raises(StateError, match="Nobody is waiting"):
        room.controller.start_game()
    assert room.controller.study.games == {}


def test_each_ending_has_its_own_code(room_with):
    codes = room_with('codes.completed = "DONE"').controller.study.codes
    assert (codes["completed"], len(set(codes.values()))) == ("DONE", 6)


def test_simulated_players_may_fill_a_team_when_the_wait_is_over(room_with):
    room = room_with("timers.lobby = 30\nrecruiting.fill_with_simulated = true")
    room.enter()
    room.wait(30)
    assert Counter(seat.kind for seat in room.game.players) == {"person": 1, "simulated": 9}


def test_a_player_who_has_left_the_lobby_gets_no_seat(room_with):
    room = room_with(PAIRS)
    room.connected.remove(room.enter(prolific_pid="gone"))
    room.wait(10)
    room.enter(prolific_pid="second")
    room.enter(prolific_pid="third")
    assert [seat.player for seat in room.game.players] == ["second", "third"]


def test_recruiting_stops_at_the_set_number_of_teams_in_balance(room_with):
    room = room_with(PAIRS + "recruiting.teams = 4")
    for _ in range(8):
        room.enter()
    assert Counter(game.plan.treatment for game in room.controller.study.games.values()) == {
        "vae": 2,
        "random": 2,
    }
    with pytest.raises(StateError, match="all the teams"):
        room.enter()


def test_closing_the_lobby_releases_those_who_wait(room_with):
    room = room_with(PAIRS)
    token = room.enter()
    room.controller.recruit(0)
    room.restart()
    room.wait(1)
    assert room.controller.view(token).closing.ending == "full"


def test_the_team_after_a_stopped_one_restores_the_balance(room_with):
    room = room_with(PAIRS + "recruiting.teams = 2")
    for _ in range(4):
        room.enter()
    room.controller.runners[1].set_status("stopped")
    room.controller.recruit(3)
    room.enter()
    room.controller.start_game()
    assert room.controller.study.games[3].plan.treatment == room.game.plan.treatment


def test_a_prolific_id_gets_one_seat_and_entering_again_counts_once(room_with):
    room = room_with(PAIRS)
    token = room.enter(prolific_pid="abc")
    room.controller.enter(token, Signup(prolific_pid="abc"), "person")
    with pytest.raises(StateError, match="joined already"):
        room.enter(prolific_pid="ABC")
    assert list(room.controller.study.players) == ["abc"]


def test_a_new_link_moves_a_seat_for_good(room_with):
    room = room_with(PAIRS)
    room.enter()
    old = room.enter(prolific_pid="abc")
    new = room.controller.new_token("abc")
    room.restart()
    assert room.turn(new).seat == 2
    with pytest.raises(DeniedError):
        room.turn(old)
    assert new.encode() not in b"".join(file.read_bytes() for file in room.path.parent.iterdir())


@pytest.mark.parametrize(
    ("toml", "signup", "message"),
    [
        ("recruiting.prolific = true", {}, "no Prolific id"),
        ("", {"prolific_pid": "{{%PROLIFIC_PID%}}"}, "damaged"),
        ("share_report = true", {"prolific_pid": "abc"}, "would show your Prolific id"),
        ("", {"name": "x" * 41}, "at most 40"),
        *[("", {"name": name}, "control codes") for name in ("a\x00b", "\u202euoY")],
        *[("", {"name": name}, "could not see") for name in ("\u200b", "\u3164 \u2800", "\u2060\u0301")],
        *[
            ("", {"name": name}, "Choose another name")
            for name in (
                "You",
                " (YOU) ",
                "Y\u200bou",
                "\uff39ou",
                "You\u3164",
                "player 2",
            )
        ],
        ('recruiting.passphrase = "plum"', {"passphrase": "pear"}, "passphrase"),
    ],
)
def test_a_bad_application_is_refused(room_with, toml, signup, message):
    room = room_with(toml)
    with pytest.raises((InputError, DeniedError), match=message):
        room.enter(**signup)
    assert room.controller.study.players == {}
