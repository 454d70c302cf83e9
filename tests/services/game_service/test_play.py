import math

import pytest

from game_service.runner import Draft
from wocbots.errors import DeniedError, InputError, StateError
from wocbots.games.rules.game import Slot

PAIR = """
team.groups = [1, 1]
rounds = { training = 1, interaction = 3 }
bots.treatments = ["random"]
seed = 3
"""


@pytest.fixture
def pair(room_with):
    room = room_with(PAIR)
    tokens = room.enter(name="north"), room.enter(name="south")
    room.reach(1, "first")
    return room, *tokens


def test_a_stage_closes_once_all_have_answered(pair):
    room, north, south = pair
    room.answer(north, 0.2)
    assert room.turn(north).stage == "first"
    room.answer(south, 0.9)
    turn, rained = room.turn(north), room.game.plan.weather[0].rained
    assert (turn.stage, turn.outcome, turn.round_score) == ("feedback", rained, 0.64 if rained else 0.04)


@pytest.mark.parametrize(("waits", "stage"), [("false", "feedback"), ("true", "first")])
def test_a_player_who_is_away_holds_nobody_up_unless_the_study_says_so(room_with, waits, stage):
    room = room_with(f"{PAIR}timers.wait_for_absent = {waits}")
    north, south = room.enter(), room.enter()
    room.connected.remove(south)
    room.reach(1, "first")
    room.answer(north, 0.2)
    assert room.turn(north).stage == stage


def test_a_team_waits_once_for_a_player_who_falls_silent(pair):
    room, north, south = pair
    room.connected.remove(south)
    room.answer(north, 0.2)
    room.wait(9)
    assert room.turn(north).stage == "first"
    room.reach(2, "first")
    room.answer(north, 0.2)
    assert room.turn(north).stage == "collecting"


def test_a_pause_does_not_let_a_stage_close_early_on_a_players_slider(pair):
    room, north, south = pair
    room.slide(south, 0.4)
    room.connected.remove(south)
    for status in ("paused", "running"):
        room.controller.runners[1].set_status(status)
        room.wait(8)
    room.answer(north, 0.2)
    assert room.turn(north).stage == "first"


def test_the_timers_run_in_full_while_nobody_is_connected(room_with):
    room = room_with("team.simulated = 9")
    room.connected.remove(room.enter())
    room.wait(20 + 9)
    assert (room.game.step.round, room.game.step.stage) == (1, "first")


def test_a_late_answer_is_refused_and_stored_as_missing(pair):
    room, north, south = pair
    room.answer(north, 0)
    room.now += 10
    with pytest.raises(StateError, match="too late"):
        room.controller.answer(south, Slot(2, 1, "first"), 0.5)
    zero, missed = room.records()["first"]
    assert zero == 0
    assert math.isnan(missed)


@pytest.mark.parametrize(
    ("slot", "forecast", "error"),
    [
        *[(Slot(1, 1, "first"), each, InputError) for each in (-0.01, 1.01, math.nan, math.inf)],
        (Slot(2, 1, "first"), 0.5, DeniedError),
        (Slot(1, 2, "first"), 0.5, StateError),
        (Slot(1, 1, "revise"), 0.5, StateError),
    ],
)
def test_a_bad_answer_is_refused(pair, slot, forecast, error):
    room, north, _ = pair
    with pytest.raises(error):
        room.controller.answer(north, slot, forecast)
    assert room.records().empty


def test_a_repeat_counts_once_even_after_its_stage(pair):
    room, north, _ = pair
    assert [room.answer(north, 0.2), room.answer(north, 0.8)] == [0.2, 0.2]
    room.reach(2, "first")
    assert room.controller.answer(north, Slot(1, 1, "first"), 0.2) == 0.2
    assert room.records()["first"].dropna().tolist() == [0.2]


def test_a_slider_counts_where_it_was_last_left_once_time_is_up(pair):
    room, north, south = pair
    assert [room.slide(north, 0.9, number=2), room.slide(north, 0.36, number=1)] == [0.9, 0.9]
    room.slide(south, 0.36)
    room.answer(south, 0.1)
    assert (room.turn(north).asked, room.turn(north).draft) == (True, 0.9)
    assert room.records()["first"].dropna().tolist() == [0.1]
    room.now += 10
    assert room.controller.keep_draft(north, Slot(1, 1, "first"), Draft(3, 0.2)) == 0.9
    assert room.records()["first"].tolist() == [0.9, 0.1]
    room.reach(2, "feedback")
    assert room.records()["first"].count() == 2


def test_a_slider_outlasts_a_pause_but_is_no_answer_to_a_game_that_is_ended(pair):
    room, north, _ = pair
    room.slide(north, 0.9)
    for status in ("paused", "running"):
        room.controller.runners[1].set_status(status)
        assert room.turn(north).draft == 0.9
    room.controller.runners[1].set_status("stopped")
    room.wait(20)
    assert room.records().empty


def test_a_restart_is_news_to_a_page_whose_countdown_has_run_out(pair):
    room, north, _ = pair
    before = room.controller.view(north)
    room.wait(3)
    assert room.controller.view(north).version == before.version
    room.restart()
    assert room.controller.view(north).version != before.version


@pytest.mark.parametrize(("blind", "rows"), [("true", [2, 2, 2]), ("false", [2, 2, 3])])
def test_in_a_blind_study_a_replaced_player_sees_as_many_rows_as_the_rest(room_with, blind, rows):
    room = room_with(f"{PAIR.replace('[1, 1]', '[2, 1]')}bots.blind = {blind}")
    tokens = [room.enter() for _ in range(3)]
    room.reach(2, "revise")
    assert sorted(len(room.turn(token).others) for token in tokens) == rows


@pytest.mark.parametrize("namesake", ["Ann", "An\u200bn"])
def test_namesakes_can_be_told_apart(room_with, namesake):
    room = room_with(PAIR)
    token, _ = room.enter(name="Ann"), room.enter(name=namesake)
    room.finish()
    names = {each.name for each in room.controller.view(token).closing.ranking if each.kind == "person"}
    assert names == {"Ann (1)", f"{namesake} (2)"}


def test_nothing_is_shown_before_it_is_due(room_with):
    room = room_with(PAIR + "bots.extra_seats = true")
    north, south = room.enter(), room.enter(name="south")
    told = {}
    while not room.game.is_over:
        if room.turn(south).asked:
            room.answer(south, 0.37)
        turn, theirs = room.turn(north), room.turn(south)
        assert theirs.indicator not in str(turn)
        assert turn.stage == "briefing" or str(theirs.reading) not in str(turn)
        fields = {field.name for field, _ in turn.ListFields()} & {
            "reading",
            "others",
            "outcome",
            "training",
            "firsts",
        }
        told.setdefault((turn.phase, turn.stage), set()).update(fields)
        if turn.stage == "revise":
            assert [each.forecast for each in turn.others if each.name == "south"] == [0.37]
        room.wait(1)
    assert told == {
        ("training", "briefing"): set(),
        ("training", "first"): {"reading"},
        ("training", "feedback"): {"reading", "outcome"},
        ("interaction", "briefing"): set(),
        ("interaction", "first"): {"reading"},
        ("interaction", "collecting"): {"reading"},
        ("interaction", "revise"): {"reading", "others"},
        ("interaction", "feedback"): {"reading", "others", "outcome"},
    }


def test_the_bot_sees_forecasts_once_they_close_and_never_an_indicator(pair):
    room, north, south = pair
    room.answer(north, 0.1)
    room.reach(2, "first")
    room.answer(north, 0.2)
    assert not room.turn(room.bot).HasField("firsts")
    room.answer(south, 0.3)
    turn = room.turn(room.bot)
    assert list(turn.firsts.values) == [0.2, 0.3]
    assert list(turn.training[0].values) == pytest.approx([0.1, math.nan], nan_ok=True)
    assert {field.name for field, _ in turn.ListFields()} == {
        "seat",
        "round",
        "phase",
        "stage",
        "asked",
        "training",
        "firsts",
    }


@pytest.mark.parametrize(("blind", "kinds"), [("false", {"bot", "person"}), ("true", {""})])
def test_a_bot_is_labelled_or_else_disclosed_at_the_end(room_with, blind, kinds):
    room = room_with(f"{PAIR}bots.extra_seats = true\nbots.blind = {blind}")
    north, _ = room.enter(), room.enter(name="south")
    room.reach(2, "collecting")
    room.answer(room.bot, 0.123456)
    others = room.turn(north).others
    assert {each.kind for each in others} == kinds
    assert 0.12 in [each.forecast for each in others]
    assert ("south" in str(others)) == (blind == "false")
    room.finish()
    assert sorted(each.kind for each in room.controller.view(north).closing.ranking) == [
        "bot",
        "person",
        "person",
    ]


def test_a_team_waits_only_once_for_a_bot_that_is_away(pair):
    room, north, south = pair
    stages = []
    for number in (2, 3):
        room.reach(number, "first")
        room.answer(north, 0.2)
        room.answer(south, 0.2)
        stages.append(room.turn(north).stage)
    assert stages == ["collecting", "revise"]


def test_a_bot_that_withdraws_gives_the_player_their_place_back(pair):
    room, north, _ = pair
    assert sorted(seat.kind for seat in room.game.shown(2)) == ["bot", "person"]
    with pytest.raises(DeniedError):
        room.controller.withdraw(north, "I am no bot")
    room.reach(2, "briefing")
    room.controller.withdraw(room.bot, "The VAE collapsed.")
    room.finish()
    records = room.records()
    assert (set(records["kind"]), set(records["treatment"]), records["shown"].all()) == (
        {"person"},
        {"none"},
        True,
    )


@pytest.mark.parametrize(("answers", "treatment"), [(True, "random"), (False, "none")])
def test_a_team_whose_bot_never_answered_does_not_count_as_having_had_one(pair, answers, treatment):
    room, *_ = pair
    room.reach(2, "collecting")
    if answers:
        room.answer(room.bot, 0.4)
    room.finish()
    assert set(room.records()["treatment"]) == {treatment}


def test_a_pause_stops_the_clock_and_outlasts_a_restart(pair):
    room, north, _ = pair
    room.wait(8)
    room.controller.runners[1].set_status("paused")
    room.restart()
    room.wait(100)
    with pytest.raises(StateError, match="paused"):
        room.answer(north, 0.5)
    room.controller.runners[1].set_status("running")
    view = room.controller.view(north)
    assert (view.turn.round, view.turn.asked, view.seconds_left) == (1, True, 10)


def test_a_game_that_is_ended_pays_the_base_fee(pair):
    room, north, _ = pair
    room.controller.runners[1].set_status("stopped")
    assert room.controller.view(north).closing.code == room.controller.study.codes["stopped"]
    assert room.payments()[["ending", "total"]].to_numpy().tolist() == [["stopped", "8.00"]] * 2
    with pytest.raises(StateError, match="over already"):
        room.controller.runners[1].set_status("running")


def test_programs_answer_the_same_after_a_restart(room_with):
    toml = """
    team = { simulated = 6, agents = 4 }
    rounds = { training = 5, interaction = 8 }
    bots.treatments = ["none"]
    seed = 1
    """
    steady, restarted = room_with(toml), room_with(toml)
    for room in (steady, restarted):
        room.controller.start_game()
        room.reach(11, "feedback")
    restarted.restart()
    steady.finish()
    restarted.finish()
    assert steady.records()["final"].count() == 80
    assert steady.records().equals(restarted.records())


def test_an_agent_learns_its_indicator_from_feedback(room_with):
    room = room_with(
        'team = { groups = [1, 1, 1], agents = 3 }\ntimers.feedback = 1\nbots.treatments = ["none"]\nseed = 1'
    )
    room.controller.start_game()
    room.finish()
    late = room.records().query("phase == 'interaction'").set_index("indicator")
    humidity, temperature = (late.loc[name] for name in ("humidity", "temperature"))
    assert humidity["first"].corr(humidity["reading"]) > 0.8
    assert temperature["first"].corr(temperature["reading"]) < -0.8
