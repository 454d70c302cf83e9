"""The seats that the game plays itself: simulated players and WoC-Bots agents.

They see what a person in the seat would see, and answer the same again after a restart.
"""

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.games.bots.learner import Learner
from wocbots.games.bots.simulated import draw_player
from wocbots.games.rules.game import Game
from wocbots.games.rules.plan import Seat


class SimulatedSeat:
    def __init__(self, game: Game, seat: Seat, indicator: str) -> None:
        self._seed = seat.seed
        self._readings = [weather.readings[indicator] for weather in game.plan.weather]
        rng = np.random.default_rng(seat.seed)
        self.player = draw_player(indicator, rng, training_rounds=game.settings.training_rounds)

    def forecast(self, round_number: int) -> float:
        rng = np.random.default_rng([self._seed, round_number])
        return self.player.forecast(round_number, self._readings[round_number - 1], rng)


class AgentSeat:
    def __init__(self, game: Game, seat: Seat, indicator: str) -> None:
        self._game, self._seat, self._indicator = game, seat, indicator
        self.player = Learner()
        self._rounds_learned = 0

    def forecast(self, round_number: int) -> float:
        while self._rounds_learned < round_number - 1:
            self._learn(self._rounds_learned + 1)
        return self.player.forecast(self._game.plan.weather[round_number - 1].readings[self._indicator])

    def _learn(self, round_number: int) -> None:
        weather = self._game.plan.weather[round_number - 1]
        alone = round_number <= self._game.settings.training_rounds
        others = None if alone else _others(self._game, self._seat, round_number)
        self.player.learn(weather.readings[self._indicator], weather.rained, others)
        self._rounds_learned = round_number


class BuiltInPlayers:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._seats: dict[Seat, AgentSeat | SimulatedSeat] = {
            seat: (AgentSeat if seat.kind == "agent" else SimulatedSeat)(game, seat, seat.indicator)
            for seat in game.players
            if seat.player is None and seat.indicator
        }

    def answers(self) -> dict[Seat, float]:
        """Return the answers that the built-in seats still owe in this stage."""
        return {seat: self._answer(seat) for seat in self._game.awaited() if seat in self._seats}

    def _answer(self, seat: Seat) -> float:
        step, program = self._game.step, self._seats[seat]
        first = program.forecast(step.round)
        if step.stage == "first":
            return first
        return program.player.revise(first, _others(self._game, seat, step.round))


def _others(game: Game, seat: Seat, round_number: int) -> Floats:
    return game.firsts(game.seen_by(seat, round_number), round_number)
