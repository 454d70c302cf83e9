"""Brier scores and ranks. A score is the mean of (forecast - outcome)^2, so lower is better."""

from collections.abc import Mapping
from statistics import fmean
from typing import TypeVar

from wocbots.games.records import Phase
from wocbots.games.rules.game import Game, Outcomes
from wocbots.games.rules.plan import Seat

K = TypeVar("K")

TIE_DECIMALS = 9  # or 0.3 against no and 0.7 against yes would differ in their last bit


def counted_forecast(game: Game, seat: Seat, round_number: int) -> float | None:
    """The final forecast or, where there is none, the first."""
    final = game.final(seat, round_number)
    return game.first(seat, round_number) if final is None else final


def round_score(game: Game, seat: Seat, round_number: int, outcome: bool) -> float:
    forecast = counted_forecast(game, seat, round_number)
    return game.settings.scoring.missed if forecast is None else (forecast - outcome) ** 2


def score(game: Game, seat: Seat, phase: Phase, outcomes: Outcomes) -> float | None:
    """Over the phase's rounds that are in `outcomes`, or None if there are none."""
    training = game.settings.training_rounds
    scores = [
        round_score(game, seat, number, outcome)
        for number, outcome in outcomes.items()
        if (number <= training) == (phase == "training")
    ]
    return round(fmean(scores), TIE_DECIMALS) if scores else None


def final_scores(game: Game, seats: list[Seat], outcomes: Outcomes) -> dict[Seat, float]:
    """Empty until an interaction round has an outcome."""
    scores = {seat: score(game, seat, "interaction", outcomes) for seat in seats}
    return {seat: value for seat, value in scores.items() if value is not None}


def ranks(scores: Mapping[K, float]) -> dict[K, int]:
    """Equal scores share the better rank: 1, 1, 3."""
    return {key: 1 + sum(other < own for other in scores.values()) for key, own in scores.items()}


def share_answered(game: Game, seat: Seat) -> float:
    """Of the rounds played, those with any forecast from this player."""
    rounds = range(1, game.rounds_played + 1)
    return fmean(counted_forecast(game, seat, number) is not None for number in rounds) if rounds else 1.0
