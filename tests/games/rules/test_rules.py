import tomllib
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from wocbots.errors import InputError
from wocbots.games.rules.game import Game, Slot
from wocbots.games.rules.payments import pay_team
from wocbots.games.rules.plan import assign, draw_plan
from wocbots.games.rules.settings import StudySettings, parse_settings
from wocbots.games.rules.stages import longest_minutes, schedule
from wocbots_cli.games.flags import read_settings

EXAMPLES = Path(__file__).parents[3] / "examples" / "games"
TWO_QUESTIONS = 'bots.treatments = ["none"]\nquestions = [{ text = "A?" }, { text = "B?" }]\n'


def settings_of(toml):
    return parse_settings(tomllib.loads(toml), "test")


def lineup_of(toml, people, treatment="vae", seed=0):
    players = {f"p{number}": "person" for number in range(people)}
    return draw_plan(settings_of(toml), treatment, players, np.random.default_rng(seed))


def finished_game(answers, toml=""):
    """`answers` holds, for each player, a (first, final) pair for each of the two questions."""
    settings = settings_of(TWO_QUESTIONS + toml)
    game = Game(1, settings, lineup_of(TWO_QUESTIONS, len(answers), "none"), 0, "key", status="finished")
    game.position = len(game.steps) - 1
    game.answers = {
        Slot(seat, number, stage): forecast
        for seat, rounds in enumerate(answers, 1)
        for number, pair in enumerate(rounds, 1)
        for stage, forecast in zip(("first", "revise"), pair, strict=True)
        if forecast is not None
    }
    return game


def test_the_default_is_the_papers_game():
    stages = Counter((step.phase, step.stage, step.seconds) for step in schedule(StudySettings()))
    assert stages["training", "first", 10] == stages["training", "feedback", 5] == 110
    assert stages["interaction", "first", 10] == stages["interaction", "revise", 10] == 50
    assert longest_minutes(StudySettings()) == 49


def test_indicators_are_split_five_three_two_at_random():
    majorities = set()
    for seed in range(20):
        sizes = Counter(seat.indicator for seat in lineup_of("", 10, seed=seed).seats if seat.kind != "bot")
        assert sorted(sizes.values()) == [2, 3, 5]
        majorities.add(sizes.most_common()[0][0])
    assert majorities == {"humidity", "temperature", "wind"}


@pytest.mark.parametrize(("extra", "places"), [("false", 10), ("true", 13)])
def test_bots_take_players_places_or_extra_seats(extra, places):
    seats = lineup_of(f"bots = {{ count = 3, extra_seats = {extra} }}", 10).seats
    assert len({seat.place for seat in seats if seat.kind == "bot"}) == 3
    assert {seat.place for seat in seats} == set(range(1, places + 1))


def test_treatments_are_dealt_at_random_and_in_balance():
    orders = set()
    for seed in range(10):
        rng, assigned = np.random.default_rng(seed), []
        for _ in range(30):
            assigned.append(assign(("vae", "vae", "random"), assigned, rng))
        assert all(assigned[start : start + 3].count("random") == 1 for start in range(0, 30, 3))
        orders.add(tuple(assigned))
    assert len(orders) == 10


def test_a_tie_shares_the_bonuses_of_the_ranks_it_fills():
    game = finished_game([[(0, 0.7), (0, 0.0)], [(0, 1.0), (0, 0.3)], [(1, 0.5), (0, 0.5)]])
    paid = list(pay_team(game, {1: True, 2: False}).values())
    assert [(each.rank, each.score, each.bonus) for each in paid] == [
        (1, 0.045, 7.5),
        (1, 0.045, 7.5),
        (3, 0.25, 0),
    ]


def test_a_tie_for_the_last_bonus_is_rounded_up_to_a_cent():
    game = finished_game([[(1, 1), (0, 0)], *[[(0.5, 0.5)] * 2] * 3])
    assert [each.bonus for each in pay_team(game, {1: True, 2: False}).values()] == [
        10,
        *[Decimal("1.67")] * 3,
    ]


def test_a_missed_final_falls_back_on_the_first_and_a_missed_round_scores_worst():
    game = finished_game([[(0.9, None), (0.1, None)], [(1, 1), (None, None)], [(None, None)] * 2])
    paid = list(pay_team(game, {1: True, 2: False}).values())
    assert [(each.ending, each.score, each.base, each.bonus) for each in paid] == [
        ("completed", 0.01, 8, 10),
        ("completed", 0.5, 8, 5),
        ("inactive", 1, 0, 0),
    ]


def test_no_bonus_is_settled_before_every_outcome_is_known():
    (paid,) = pay_team(finished_game([[(0.9, 0.9)] * 2]), {1: True}).values()
    assert (paid.base, paid.bonus, paid.score) == (8, None, 0.01)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[timers]\nfrist = 3", 'at timers: there is no setting "frist". Did you mean "first"?'),
        ("[timer]", 'Did you mean "timers"?'),
        ("timers.first = 0", "at timers.first: Input should be greater than 0"),
        ("timers.first = nan", "at timers.first"),
        ("rounds.training = 2.5", "valid integer"),
        ("rounds.training = 2", "a VAE needs at least 5 training rounds"),
        ('bots.treatments = ["vea"]', "'vae', 'random', 'sources' or 'none'"),
        ("bots.count = 11", "more bots than players' places"),
        ("team.simulated = 11", "than its 10 seats"),
        ("team.groups = [1, 1, 1, 1]", "at most 3"),
        ("payments.base = -1", "at payments.base"),
        ('codes = { completed = "A", full = "A" }', "its own code"),
        ("share_report = true\nrecruiting.prolific = true", "each other's Prolific ids"),
        (TWO_QUESTIONS + "team.agents = 1", "need people in every seat"),
        ('questions = [{ txt = "A?" }]', 'at questions.1: there is no setting "txt"'),
        ("title = ", "is not TOML"),
    ],
)
def test_a_wrong_setting_is_named(toml, message, tmp_path):
    (tmp_path / "study.toml").write_text(toml)
    with pytest.raises(InputError, match=r"study\.toml") as caught:
        read_settings(tmp_path / "study.toml")
    assert message in str(caught.value)


@pytest.mark.parametrize(("name", "rounds"), [("prolific.toml", 160), ("questions.toml", 3)])
def test_the_examples_are_valid(name, rounds):
    assert read_settings(EXAMPLES / name).all_rounds == rounds
