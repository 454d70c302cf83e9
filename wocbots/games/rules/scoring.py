"""A game's scores and ranks, and how much of it each player answered."""

from collections.abc import Mapping

from wocbots.games.brier import brier_score, mean_score
from wocbots.games.records import Phase
from wocbots.games.rules.game import Game, Outcomes
from wocbots.games.rules.plan import Seat

MISSES_OF_A_LEAVER = 3  # rounds in a row


def round_score(game: Game, seat: Seat, round_number: int, outcome: bool) -> float:
    first, final = game.first(seat, round_number), game.final(seat, round_number)
    return brier_score(first, final, outcome, game.settings.scoring.missed)


def score(game: Game, seat: Seat, phase: Phase, outcomes: Outcomes) -> float | None:
    """Return a seat's mean score over the phase's rounds that are in `outcomes`, or None if there are none."""
    training = game.settings.training_rounds
    scores = [
        round_score(game, seat, number, outcome)
        for number, outcome in outcomes.items()
        if (number <= training) == (phase == "training")
    ]
    return mean_score(scores)


def final_scores(game: Game, seats: list[Seat], outcomes: Outcomes) -> dict[Seat, float]:
    """Return each seat's score in the interaction phase. Empty until one of its rounds has an outcome."""
    scores = {seat: score(game, seat, "interaction", outcomes) for seat in seats}
    return {seat: value for seat, value in scores.items() if value is not None}


def ranks(scores: Mapping[Seat, float]) -> dict[Seat, int]:
    """Rank the scores from the lowest. Equal scores share the better rank: 1, 1, 3."""
    return {seat: 1 + sum(other < own for other in scores.values()) for seat, own in scores.items()}


def share_answered(game: Game, seat: Seat) -> float:
    answered = _attendance(game, seat)
    return sum(answered) / len(answered) if answered else 1.0


def is_active(game: Game, seat: Seat) -> bool:
    """Say whether a player answered often enough."""
    # If the game was ended early, a player who had not left is credited with the rounds that never came.
    answered, rounds = _attendance(game, seat), game.settings.all_rounds
    had_left = answered[-MISSES_OF_A_LEAVER:].count(False) == MISSES_OF_A_LEAVER
    share = share_answered(game, seat) if had_left else (rounds - answered.count(False)) / rounds
    return share >= game.settings.scoring.least_answered


def _attendance(game: Game, seat: Seat) -> list[bool]:
    """Return whether the player gave any forecast in each round. An unclosed round counts only if they did."""
    answered = [
        game.first(seat, number) is not None or game.final(seat, number) is not None
        for number in range(1, game.step.round + 1)
    ]
    return answered if answered[-1] else answered[: game.rounds_played]
