"""The seats that the game plays itself: simulated players and WoC-Bots agents.

They see what a person in the seat would see, and answer the same again after a restart.
"""

import numpy as np

from wocbots.games.bots.learner import Learner
from wocbots.games.bots.simulated import draw_player
from wocbots.games.rules.game import Game
from wocbots.games.rules.plan import Seat
from wocbots.tables.arrays import Floats


class SimulatedSeat:
    def __init__(self, game: Game, seat: Seat, indicator: str) -> None:
        self._game, self._seat, self._indicator = game, seat, indicator
        rng = np.random.default_rng(seat.seed)
        self._player = draw_player(indicator, rng, training_rounds=game.settings.training_rounds)

    def forecast(self, round_number: int) -> float:
        reading = self._game.plan.weather[round_number - 1].readings[self._indicator]
        return self._player.forecast(
            round_number, reading, np.random.default_rng([self._seat.seed, round_number])
        )

    def revise(self, round_number: int) -> float:
        return self._player.revise(self.forecast(round_number), _others(self._game, self._seat, round_number))


class AgentSeat:
    def __init__(self, game: Game, seat: Seat, indicator: str) -> None:
        self._game, self._seat, self._indicator = game, seat, indicator
        self._learner = Learner()
        self._rounds_learned = 0

    def forecast(self, round_number: int) -> float:
        while self._rounds_learned < round_number - 1:
            self._learn(self._rounds_learned + 1)
        return self._learner.forecast(self._game.plan.weather[round_number - 1].readings[self._indicator])

    def revise(self, round_number: int) -> float:
        return self._learner.revise(
            self.forecast(round_number), _others(self._game, self._seat, round_number)
        )

    def _learn(self, round_number: int) -> None:
        weather = self._game.plan.weather[round_number - 1]
        alone = round_number <= self._game.settings.training_rounds
        others = None if alone else _others(self._game, self._seat, round_number)
        self._learner.learn(weather.readings[self._indicator], weather.rained, others)
        self._rounds_learned = round_number


class BuiltInPlayers:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._seats = {
            seat: (AgentSeat if seat.kind == "agent" else SimulatedSeat)(game, seat, seat.indicator)
            for seat in game.players
            if seat.player is None and seat.indicator
        }

    def answers(self) -> dict[Seat, float]:
        """What its seats still owe in this stage."""
        step = self._game.step
        return {
            seat: program.forecast(step.round) if step.stage == "first" else program.revise(step.round)
            for seat in self._game.awaited()
            if (program := self._seats.get(seat))
        }


def _others(game: Game, seat: Seat, round_number: int) -> Floats:
    return game.firsts((other for other in game.shown(round_number) if other != seat), round_number)
