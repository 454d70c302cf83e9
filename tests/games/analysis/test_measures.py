from statistics import stdev

import numpy as np
import pytest

from wocbots.games.analysis.measures import round_measures, seat_measures
from wocbots.games.records import SeatRecord, records_frame

Z_SCORES = {"humidity": 0.0, "wind": np.log(3), "temperature": -np.log(9)}
SEATS = [
    ("humidity", 0.1, 0.3),
    ("humidity", 0.2, 0.4),
    ("humidity", 0.3, 0.2),
    ("wind", 0.5, 0.6),
    ("wind", None, 0.7),
    ("temperature", 0.9, 0.8),
]


def game(seats=SEATS, outcome=1):
    """Sixty training rounds, then one in which a bot that says 1 takes the first seat's place."""
    team = {"team": "a", "date": "2026-01-01", "treatment": "vae"}
    later = team | {"round": 61, "phase": "interaction", "outcome": outcome}
    records = [SeatRecord(**later, seat=99, kind="bot", first=1, final=1)]
    for seat, (indicator, first, final) in enumerate(seats, start=1):
        player = {"seat": seat, "kind": "person", "indicator": indicator, "z_score": Z_SCORES.get(indicator)}
        records += [
            SeatRecord(
                **team,
                **player,
                round=number,
                phase="training",
                first=seat / 10 if number > 5 else 1,
                outcome=0,
            )
            for number in range(1, 61)
        ]
        records.append(SeatRecord(**later, **player, first=first, final=final, shown=seat > 1))
    return records_frame(records)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("final_error", [0.7, 0.6, 0.8, 0.4, 0.3, 0.2]),
        ("improvement", [0.2, 0.2, -0.1, 0.1, np.nan, -0.1]),
        ("improved", [1, 1, 0, 1, np.nan, 0]),
        ("difficulty", [1, 1, 1, 0.5, 0.5, 0.2]),
        ("collective_error", [2.1 / 4, 2.2 / 4, 2.3 / 4, 2.5 / 4, 3 / 5, 2.9 / 4]),
        ("training_error", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
    ],
)
def test_players_measures_match_a_hand_calculation(measure, expected):
    assert seat_measures(game())[measure].tolist() == pytest.approx(expected, nan_ok=True)


def test_rounds_measures_match_a_hand_calculation():
    expected = {
        "sd_change": stdev([0.3, 0.4, 0.2, 0.6, 0.7, 0.8]) - stdev([0.1, 0.2, 0.3, 0.5, 0.9]),
        "z_range": np.log(27),
        "minority_to_majority": 0.9 - 0.3,
        "minority_to_middle": 0.9 - 0.65,
        "majority_to_minority": 0.8 - 0.2,
        "majority_to_middle": 0.65 - 0.2,
        "difficulty": (3 * 1 + 2 * 0.5 + 0.2) / 6,
        "middle_difficulty": 0.5,
        "training_error": 0.35,
        "median_error": 0.5,
        "median_improvement": 0.2,
        "median_error_with_bot": 0.35,
        "median_improvement_with_bot": 0.15,
        "minority_indicator": "temperature",
    }
    assert round_measures(game()).iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_unknown_outcome_leaves_errors_missing_but_not_spread():
    measures = round_measures(game(outcome=None)).iloc[0]
    assert measures[["median_error", "median_improvement", "collective_error"]].isna().all()
    assert measures["minority_to_majority"] == pytest.approx(0.6)


@pytest.mark.parametrize("indicators", [[None] * 4, ["wind", "wind", "humidity", "humidity"], ["wind"] * 4])
def test_no_minority_means_no_distances(indicators):
    measures = round_measures(game([(each, 0.2, 0.4) for each in indicators])).iloc[0]
    assert measures.filter(like="_to_").isna().tolist() == [True] * 4
    assert measures["median_improvement"] == pytest.approx(0.2)
