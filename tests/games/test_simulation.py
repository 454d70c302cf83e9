import pandas as pd
import pytest

from wocbots.errors import InputError
from wocbots.games.simulation import Design, simulate_study


def study(seed=0, **options):
    defaults = {"teams": 1, "treatments": ("random",), "training_rounds": 6, "interaction_rounds": 4}
    return simulate_study(Design(**defaults | options), seed)


def test_treatments_are_dealt_in_balance():
    records = study(teams=8, treatments=("random", "none")).records
    assert records.groupby("treatment")["team"].nunique().to_dict() == {"none": 4, "random": 4}
    assert set(records.query("kind == 'bot'")["treatment"]) == {"random"}


@pytest.mark.parametrize(("extra_seats", "shown"), [(False, 10), (True, 12)])
def test_bots_take_players_places_or_extra_seats(extra_seats, shown):
    records = study(bots=2, extra_seats=extra_seats).records
    assert records.groupby("round").size().tolist() == [10] * 6 + [12] * 4
    assert records.groupby("round")["shown"].sum().tolist() == [10] * 6 + [shown] * 4


def test_player_revises_toward_the_bot_and_not_the_seat_it_replaced():
    later = study(group_sizes=(2,)).records.query("phase == 'interaction'")
    player = later.query("shown and kind != 'bot'").set_index("round")
    bot = later.query("kind == 'bot'").set_index("round")
    share = (player["final"] - player["first"]) / (bot["first"] - player["first"])
    assert share.std() == pytest.approx(0, abs=1e-9)
    assert 0.2 <= share.mean() <= 0.6


def test_missed_answers_are_blank():
    records = study(missing=0.3, training_rounds=100).records
    assert records["first"].isna().mean() == pytest.approx(0.3, abs=0.04)


def test_seed_decides_the_study():
    pd.testing.assert_frame_equal(study().records, study(teams=2).records.query("team == 'team-01'"))
    assert not study().records["first"].equals(study(seed=1).records["first"])


def test_collapsed_vae_does_not_play():
    result = study(treatments=("vae",), training_rounds=2)
    assert "nothing to learn from" in result.collapsed["team-01"]
    assert set(result.records["treatment"]) == {"none"}
    assert set(result.records["kind"]) == {"simulated"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treatments": ("vea",)}, 'Did you mean "vae"'),
        ({"bots": 11}, "extra seats"),
        ({"gamma": float("nan")}, "finite"),
    ],
)
def test_impossible_design_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Design(**options)
